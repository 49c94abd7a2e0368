//! Moves a Deployment's pods between revisions by resizing its ReplicaSets.
//!
//! During a hold, Kubernetes leaves two active ReplicaSets alone, but scales a sole active one to full size.
//! So a ReplicaSet that grows is written before one that shrinks. Even with `maxSurge: 0`, the first new pod is
//! requested before an old one is removed: 10 old pods become 10 old and 1 new, and only then 9 and 1.

use crate::decision::action::{Action, Resize};
use crate::view::history::ReplicaSet;

pub(super) struct Goal<'a> {
    /// The hashes of the new and the stable revision.
    pub target: &'a str,
    pub stable: Option<&'a str>,
    pub total: usize,
    /// How many of the `total` replicas should be new.
    pub new: usize,
    /// Whether old pods stay even where new ones could replace them, because the new revision has failed.
    pub keep_old: bool,
    /// Whether the new pods are added on top of `total`. If so, `surge` includes them.
    pub adds_pods: bool,
    /// Whether pods of an abandoned revision are replaced by stable ones, so that every old pod is stable.
    pub only_stable: bool,
    /// How many ready pods of abandoned revisions stay even so, on top of `total`. They stand in for stable pods that
    /// are failing, and that the step adds no new pod for.
    pub stand_ins: usize,
    pub surge: usize,
    pub unavailable: usize,
    /// How many of the ready pods the PodDisruptionBudgets allow to be removed. `None` means any number.
    pub disruptions: Option<usize>,
}

/// One ReplicaSet's counts, and its size as planned so far.
struct Member<'s, 'a> {
    set: &'s ReplicaSet<'a>,
    size: usize,
    wanted: usize,
    ready: usize,
    available: usize,
}

impl Member<'_, '_> {
    /// How many pods are sure to stay available at this size. A ReplicaSet removes its unready pods first, and then
    /// any pod. With 5 ready pods, 4 of them available, a size of 3 may remove 2 available ones and leave 2.
    fn dependable(&self) -> usize {
        self.available
            .saturating_sub(self.ready.saturating_sub(self.size))
    }
}

fn ready(set: &ReplicaSet<'_>) -> usize {
    let pods = set.pods.iter();
    pods.filter(|pod| pod.ready_since.is_some()).count()
}

impl Goal<'_> {
    /// The size that each ReplicaSet should end up with, which is called its share. Unready old pods are removed
    /// first, and then those of abandoned revisions. If more old pods are needed, the stable ReplicaSet gets them.
    fn shares(&self, sets: &[&ReplicaSet<'_>]) -> Vec<usize> {
        let is_new = |set: &ReplicaSet<'_>| set.revision.hash == self.target;
        let old: usize = sets
            .iter()
            .filter(|set| !is_new(set))
            .map(|set| set.size.replicas)
            .sum();
        let kept = match (self.adds_pods, self.keep_old) {
            (true, _) => self.total,
            (false, true) => old.min(self.total),
            (false, false) => 0,
        };
        let is_stable =
            |set: &ReplicaSet<'_>| !is_new(set) && Some(set.revision.hash.as_str()) == self.stable;
        let drops_abandoned = self.only_stable
            && sets.iter().any(|set| {
                is_stable(set) && set.size.replicas.min(ready(set)).min(set.size.available) > 0
            });
        let stays = |set: &ReplicaSet<'_>| is_stable(set) || !is_new(set) && !drops_abandoned;
        let new = self.new.min(self.total + self.surge.max(1) - kept);
        let mut left = (self.total - new).max(kept);
        let mut shares: Vec<_> = sets
            .iter()
            .map(|set| if is_new(set) { new } else { 0 })
            .collect();
        let mut old: Vec<_> = sets
            .iter()
            .zip(&mut shares)
            .filter(|(set, _)| stays(set))
            .collect();
        // Requests follow the revision that stays, so that must not change as an unready pod comes and goes.
        if self.only_stable {
            old.sort_by_key(|(set, _)| (is_stable(set), set.revision.number));
        }
        // Ready pods are kept first. An unready pod that stayed could use up the budget for removing a ready one.
        for only_ready in [true, false] {
            for (set, share) in old.iter_mut().rev() {
                let claim = match only_ready {
                    true => ready(set).min(set.size.replicas),
                    false => set.size.replicas - **share,
                };
                let granted = claim.min(left);
                **share += granted;
                left -= granted;
            }
        }
        // With no stable revision, not even a guess, every old one that has pods has failed. So the new pods that are
        // already there stay, and count towards the total.
        if let Some(index) = sets.iter().position(|set| is_new(set))
            && self.stable.is_none()
        {
            let present = sets[index].size.replicas;
            shares[index] = shares[index].max(present.min(shares[index] + left));
            let old = shares.iter().sum::<usize>() - shares[index];
            left = left.min(self.total.saturating_sub(old + present.min(shares[index])));
        }
        // The remaining replicas go to an old ReplicaSet. If none is left to grow, they go to the new one.
        let keeper = sets
            .iter()
            .rposition(|set| is_stable(set) || stays(set) && set.size.replicas > 0);
        if let Some(share) = keeper
            .or(sets.iter().position(|set| is_new(set)))
            .and_then(|index| shares.get_mut(index))
        {
            *share = (*share + left).min(self.total);
        }
        let mut stand_ins = self.stand_ins;
        for (set, share) in sets.iter().zip(&mut shares).rev() {
            if !is_new(set) && !stays(set) {
                *share = ready(set).min(set.size.replicas).min(stand_ins);
                stand_ins -= *share;
            }
        }
        if self.only_stable && !drops_abandoned {
            self.keep_stable_surge(sets, &mut shares);
        }
        shares
    }

    /// Lets the stable ReplicaSet keep the surge pods with which it began to replace an abandoned revision, unless the
    /// new one needs the room. If its pods keep crashing, it would otherwise grow and shrink each time that they do.
    fn keep_stable_surge(&self, sets: &[&ReplicaSet<'_>], shares: &mut [usize]) {
        let spare = (self.total + self.surge).saturating_sub(shares.iter().sum());
        let (mut stable, mut keeps_abandoned) = (None, false);
        for (set, share) in sets.iter().zip(shares) {
            match set.revision.hash.as_str() {
                hash if hash == self.target && set.size.replicas < *share => return,
                hash if hash == self.target => {}
                hash if Some(hash) == self.stable => stable = Some((set.size.replicas, share)),
                _ => keeps_abandoned |= *share > 0,
            }
        }
        if let Some((size, share)) = stable.filter(|_| keeps_abandoned) {
            *share = size.clamp(*share, *share + spare);
        }
    }

    /// The new ReplicaSet, then the old ones in the order in which they give up pods.
    fn order<'s, 'a>(&self, sets: &'s [ReplicaSet<'a>]) -> Vec<&'s ReplicaSet<'a>> {
        let mut sets: Vec<_> = sets.iter().collect();
        sets.sort_by_key(|set| {
            let hash = set.revision.hash.as_str();
            (
                hash != self.target,
                Some(hash) == self.stable,
                set.pods.iter().all(|pod| pod.ready_since.is_some()),
                set.revision.number,
            )
        });
        sets
    }

    /// Whether the ReplicaSet of `revision` will end up with no pod: either its share is 0, or Kubernetes will
    /// empty it because the new ReplicaSet is at full size.
    pub fn empties(&self, sets: &[ReplicaSet<'_>], revision: &str) -> bool {
        let sets = self.order(sets);
        sets.iter().zip(self.shares(&sets)).any(|(set, share)| {
            match set.revision.hash == self.target {
                true => set.size.replicas == self.total && set.size.of_total == Some(self.total),
                false => set.revision.hash == revision && share == 0,
            }
        })
    }

    /// Whether every ReplicaSet has its share as its size, no surplus pod, and the right `desired-replicas`.
    pub fn is_met(&self, sets: &[ReplicaSet<'_>]) -> bool {
        let sets = self.order(sets);
        sets.iter().zip(self.shares(&sets)).all(|(set, share)| {
            set.size.replicas == share
                && set.pods.len() <= share
                && !self.is_mislabelled(set, share)
        })
    }

    /// The `desired-replicas` annotation for a ReplicaSet of this size. It is usually `total`.
    ///
    /// Kubernetes empties the old ReplicaSets while the new one's size and annotation both equal `total`. With 10
    /// replicas, two cases need another value:
    ///
    /// - A new ReplicaSet of 10 that must shrink to 3 is annotated with 3.
    /// - While a step adds pods on top of the 10, every ReplicaSet of 10 is annotated with 11. That includes the
    ///   stable one, because a revert makes it the new one.
    fn note(&self, set: &ReplicaSet<'_>, size: usize, share: usize) -> usize {
        match size == self.total {
            true if self.adds_pods && self.new > 0 => self.total + 1,
            true if set.revision.hash == self.target => share,
            _ => self.total,
        }
    }

    /// Whether an active ReplicaSet's `desired-replicas` must be rewritten. Kubernetes reads a stale value as scaling
    /// in progress, and then starts no later update.
    fn is_mislabelled(&self, set: &ReplicaSet<'_>, share: usize) -> bool {
        let size = set.size.replicas;
        size > 0 && set.size.of_total != Some(self.note(set, size, share))
    }

    /// The next resizes on the way to the goal. `available` counts a ReplicaSet's available pods.
    pub fn resize(
        &self,
        sets: &[ReplicaSet<'_>],
        available: impl Fn(&ReplicaSet<'_>) -> usize,
    ) -> Vec<Action> {
        let sets = self.order(sets);
        let members = sets
            .iter()
            .zip(self.shares(&sets))
            .map(|(set, wanted)| Member {
                set,
                size: set.size.replicas,
                wanted,
                ready: ready(set),
                // Either the watched pods or the ReplicaSet's status may still include a pod that was just removed.
                available: available(set).min(set.size.available),
            });
        let mut members: Vec<_> = members.collect();
        let saturated = members.iter().any(|member| {
            member.set.revision.hash == self.target
                && self.note(member.set, member.size, member.wanted) != self.total
                && self.is_mislabelled(member.set, member.wanted)
        });
        if !saturated {
            self.grow(&mut members);
            self.shrink(&mut members);
        }
        members.retain(|member| {
            member.size != member.set.size.replicas
                || self.is_mislabelled(member.set, member.wanted)
        });
        members.sort_by_key(|member| member.size <= member.set.size.replicas);
        let action = |member: Member<'_, '_>| {
            Action::Resize(Resize {
                name: member.set.revision.name.clone(),
                version: member.set.revision.version,
                from: member.set.size.clone(),
                replicas: member.size,
                total: self.note(member.set, member.size, member.wanted),
                most: self.total + self.surge,
            })
        };
        members.into_iter().map(action).collect()
    }

    fn grow(&self, members: &mut [Member<'_, '_>]) {
        let occupied: usize = members
            .iter()
            .map(|member| member.size.max(member.set.pods.len()))
            .sum();
        let mut room = (self.total + self.surge).saturating_sub(occupied);
        let active = members.iter().filter(|member| member.size > 0).count();
        for member in members
            .iter_mut()
            .filter(|member| member.size < member.wanted)
        {
            let first = member.size == 0 && active == 1 && occupied <= self.total;
            let added = (member.wanted - member.size).min(room).max(first.into());
            member.size += added;
            room = room.saturating_sub(added);
        }
    }

    /// Shrinks ReplicaSets towards their shares, under the same two bounds as for a DaemonSet. At least
    /// `total - unavailable` pods stay available. Unready pods are removed only as fast as their replacements
    /// become available.
    fn shrink(&self, members: &mut [Member<'_, '_>]) {
        let needed = self.total.saturating_sub(self.unavailable);
        let dependable: usize = members.iter().map(Member::dependable).sum();
        let mut spare = dependable.saturating_sub(needed);
        if let Some(disruptions) = self.disruptions {
            let ready: usize = members.iter().map(|member| member.ready).sum();
            let staying: usize = members
                .iter()
                .map(|member| member.ready.min(member.size))
                .sum();
            // A PodDisruptionBudget never keeps more than `total` pods, so it does not block a scale-down.
            spare = spare
                .min(staying.saturating_sub(ready.saturating_sub(disruptions).min(self.total)));
        }
        let proven = |member: &Member<'_, '_>| {
            let replacing = member.size <= member.wanted
                && (member.set.revision.hash == self.target || member.size < member.wanted);
            if replacing {
                member.dependable()
            } else {
                member.size
            }
        };
        let mut removable = members
            .iter()
            .map(proven)
            .sum::<usize>()
            .saturating_sub(needed);
        // Kubernetes would scale a sole active ReplicaSet straight back to full size.
        let sole = members.iter().filter(|member| member.size > 0).count() == 1;
        let least = if sole { self.total } else { 0 };
        for member in members {
            let free = member.size.saturating_sub(member.ready);
            let removed = member
                .size
                .saturating_sub(member.wanted.max(least))
                .min(removable)
                .min(free + spare);
            member.size -= removed;
            removable -= removed;
            spare -= removed.saturating_sub(free);
        }
    }
}
