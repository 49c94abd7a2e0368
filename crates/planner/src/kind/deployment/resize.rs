//! Moving a Deployment, by sizing its ReplicaSets.
//!
//! While held, Kubernetes leaves two active ReplicaSets alone but scales a sole one to full size. So
//! growth is written before shrinkage, and with no surge the first new pod is asked for before an
//! old one can go.

use crate::decision::action::{Action, Resize};
use crate::view::history::ReplicaSet;

pub(super) struct Goal<'a> {
    /// The hashes of the new and the stable revision.
    pub target: &'a str,
    pub stable: Option<&'a str>,
    pub total: usize,
    /// How many of them should be new.
    pub new: usize,
    /// Whether old pods stay even where new ones could take their place, as those have failed.
    pub keep_old: bool,
    /// Whether the new pods come on top of the total. They then count in the surge.
    pub adds_pods: bool,
    /// Whether the pods of an abandoned revision make way for stable ones, which are to do all the rest.
    pub only_stable: bool,
    pub surge: usize,
    pub unavailable: usize,
    /// How many of the pods that are ready now the PodDisruptionBudgets let go.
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
    /// The pods that are sure to stay available at this size. A ReplicaSet sheds its unready pods
    /// first, and then any.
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
    /// The size that each set should end up with. Unready old pods go first, and then those of
    /// abandoned revisions. Old pods are added to the stable one.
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
            && sets
                .iter()
                .any(|set| is_stable(set) && set.size.replicas > 0 && ready(set) > 0);
        let stays = |set: &ReplicaSet<'_>| is_stable(set) || !is_new(set) && !drops_abandoned;
        let new = self.new.min(self.total + self.surge.max(1) - kept);
        let mut left = (self.total - new).max(kept);
        let mut shares: Vec<_> = sets
            .iter()
            .map(|set| if is_new(set) { new } else { 0 })
            .collect();
        // An unready pod that stayed could use up the budget that a ready one needs in order to go.
        for only_ready in [true, false] {
            let old = sets.iter().zip(&mut shares).filter(|(set, _)| stays(set));
            for (set, share) in old.rev() {
                let claim = match only_ready {
                    true => ready(set).min(set.size.replicas),
                    false => set.size.replicas - *share,
                };
                let granted = claim.min(left);
                *share += granted;
                left -= granted;
            }
        }
        // With no old set left to grow, the new one has to carry the load.
        let keeper = sets
            .iter()
            .rposition(|set| is_stable(set) || stays(set) && set.size.replicas > 0);
        if let Some(share) = keeper
            .or(sets.iter().position(|set| is_new(set)))
            .and_then(|index| shares.get_mut(index))
        {
            *share = (*share + left).min(self.total);
        }
        shares
    }

    /// The new set, then the old ones in the order that they give up pods.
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

    /// Whether the set of this revision is to end up with no pod, by our doing or by Kubernetes'.
    pub fn empties(&self, sets: &[ReplicaSet<'_>], revision: &str) -> bool {
        let sets = self.order(sets);
        sets.iter().zip(self.shares(&sets)).any(|(set, share)| {
            match set.revision.hash == self.target {
                true => set.size.replicas == self.total && set.size.of_total == Some(self.total),
                false => set.revision.hash == revision && share == 0,
            }
        })
    }

    /// Whether every set has its share, and no pod beyond it.
    pub fn is_met(&self, sets: &[ReplicaSet<'_>]) -> bool {
        let sets = self.order(sets);
        sets.iter().zip(self.shares(&sets)).all(|(set, share)| {
            set.size.replicas == share
                && set.pods.len() <= share
                && !self.is_mislabelled(set, share)
        })
    }

    /// The `desired-replicas` to note on a set of this size. Kubernetes empties the old sets for as
    /// long as the new one has every replica and notes as many, so one that must shrink notes its share. Beside
    /// added pods every full set notes another count, as a revert makes the stable one the new one.
    fn note(&self, set: &ReplicaSet<'_>, size: usize, share: usize) -> usize {
        match size == self.total {
            true if self.adds_pods && self.new > 0 => self.total + 1,
            true if set.revision.hash == self.target => share,
            _ => self.total,
        }
    }

    /// Kubernetes reads a stale `desired-replicas` as scaling under way, and starts no later update.
    fn is_mislabelled(&self, set: &ReplicaSet<'_>, share: usize) -> bool {
        let size = set.size.replicas;
        size > 0 && set.size.of_total != Some(self.note(set, size, share))
    }

    /// The next sizes on the way to the goal. `available` counts a set's available pods.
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
                // Either count may be behind a pod that was just shed.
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

    /// Two bounds hold, as for a DaemonSet: enough pods stay available, and unready pods go only
    /// as fast as their replacements come good.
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
            // No budget keeps more pods than the user wants.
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
        // Kubernetes would scale a sole active set straight back to full size.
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
