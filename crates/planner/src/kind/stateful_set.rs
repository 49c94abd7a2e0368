//! A StatefulSet has one slot per ordinal, highest first, which is the order in which Kubernetes updates them.
//!
//! A deleted pod at or above the partition comes back new. One below it comes back on `status.currentRevision`.
//! With 5 replicas and partition 3, pods 3 and 4 come back new.
//! Under `OnDelete` there is no partition, and every pod comes back new.

use std::collections::BTreeSet;

use jiff::Timestamp;
use tranche_api::FailedRevision;
use tranche_protocol::names::HIGHEST_PARTITION;

use super::allowance::Allowance;
use super::batch::Batch;
use super::current_step::CurrentStep;
use super::order;
use super::workload_kind::{Motion, WorkloadKind};
use crate::decision::action::Action;
use crate::objects::{
    DEFAULT_MAX_RESTARTS, Node, Ordinals, Pod, Revision, STUCK_FOR, Store, UNSCHEDULABLE, Workload,
    fault_of,
};
use crate::release::slot_states::{OldPod, SlotState, State};
use crate::view::history::History;
use crate::view::loan::Loan;
use crate::view::slot::Slot;

#[derive(Debug)]
pub(super) struct StatefulSet<'a>(pub &'a Ordinals);

impl WorkloadKind for StatefulSet<'_> {
    fn slots<'a>(
        &self,
        workload: &Workload,
        history: &History<'a>,
        pods: &'a Store<Pod>,
        _: &'a Store<Node>,
    ) -> Vec<Slot<'a>> {
        let is_current = |target: &Revision| history.are_same(&target.hash, &self.0.current);
        let old_below = self
            .0
            .partition
            .filter(|_| !history.target.is_some_and(is_current))
            .unwrap_or(0);
        let slot = |index: usize| {
            let name = format!("{}-{}", workload.name, self.0.start.saturating_add(index));
            let pod = pods
                .get(&name)
                .filter(|pod| pod.owner.as_ref() == Some(&workload.uid));
            Slot {
                frozen: index < self.0.floor,
                fills_with_old: index < old_below,
                ..Slot::replica(name, pod)
            }
        };
        (0..workload.desired).rev().map(slot).collect()
    }

    fn due<'a>(&self, step: &CurrentStep<'_, 'a>) -> Vec<OldPod<'a>> {
        let mut due = match self.0.partition {
            Some(_) => step
                .states
                .old()
                .filter(|(entry, _)| !entry.slot.frozen)
                .collect(),
            None => order::rank(step, self.limit(step)),
        };
        due.truncate(step.remaining());
        due
    }

    fn next_batch(&self, step: &CurrentStep<'_, '_>) -> Batch {
        match self.0.partition {
            Some(partition) => self.by_partition(step, partition),
            None => self.by_deletion(step),
        }
    }

    /// Lowering the partition exposes every pod above it. So with a partition, only the down pods above the highest
    /// working old pod are replaced.
    fn cure(&self, step: &CurrentStep<'_, '_>, down: &[OldPod<'_>]) -> Batch {
        let Some(partition) = self.0.partition else {
            return Batch::deleting(step, down);
        };
        let down: BTreeSet<_> = down.iter().map(|(entry, _)| entry.name()).collect();
        let top: Vec<_> = candidates(step)
            .take_while(|it| down.contains(it.entry.name()))
            .collect();
        let pods: Vec<_> = top.iter().filter_map(|it| it.old()).collect();
        match top.last().filter(|lowest| lowest.index < partition) {
            Some(lowest)
                if !step
                    .history
                    .are_same(&step.release.revision, &self.0.current) =>
            {
                Batch::new(&pods, vec![Action::Partition(lowest.index)])
            }
            _ => Batch::deleting(step, &pods),
        }
    }

    fn unsupported(&self) -> Option<&'static str> {
        self.0.recreates.then_some(
            "its strategy is Recreate, which has no partition and deletes every pod first",
        )
    }

    /// Raises the partition of a failed release, so that a pod which is added or evicted comes back old.
    /// Also raises a partition that was lowered for pods that were down, if those have recovered by themselves.
    fn maintain(&self, step: &CurrentStep<'_, '_>, motion: Motion, _: &[Loan<'_>]) -> Vec<Action> {
        let highest = HIGHEST_PARTITION as usize;
        let lowered = self.0.partition.filter(|it| *it < highest);
        let must_rise =
            |partition| motion == Motion::Failed || exposes_recovered_pods(step, partition);
        Vec::from_iter(
            lowered
                .is_some_and(must_rise)
                .then_some(Action::Partition(highest)),
        )
    }

    /// Under `OrderedReady` a new pod waits for every pod below it, so each lower pod that becomes available
    /// counts as progress too.
    fn progress(&self, step: &CurrentStep<'_, '_>) -> usize {
        let upwards = step.states.all.iter().rev();
        step.counts.settled
            + upwards
                .take_while(|entry| self.0.ordered && entry.serving)
                .count()
    }

    /// Kubernetes makes the new revision the `currentRevision` once all existing pods are new and ready. That also
    /// happens when the StatefulSet has no pods. Under `OnDelete` every recreated pod is new in any case.
    fn has_moved_on(&self, step: &CurrentStep<'_, '_>) -> bool {
        let is_target = |hash: &str| step.history.are_same(hash, &step.release.revision);
        let unchosen =
            |entry: &SlotState<'_>| entry.is_new() && !step.release.slots.has_chosen(entry.name());
        (self.0.partition.is_none() || is_target(&self.0.current))
            && step.stable.is_some_and(|stable| !is_target(stable))
            && step.states.old().next().is_none()
            && step.states.all.iter().any(unchosen)
    }

    /// Sets `status.currentRevision` to the stable revision. Under `OnDelete` Kubernetes advances that field only from 1.37.
    /// During a hold, it may have advanced it to a revision that was later abandoned. While the field names the
    /// template's own revision it is left alone, as Kubernetes would only write that again.
    /// If the user has a partition of their own, the field is left alone, unless it names a revision that failed.
    fn keep_stable(
        &self,
        workload: &Workload,
        history: &History<'_>,
        stable: &Revision,
        verdicts: &[FailedRevision],
    ) -> Option<Action> {
        let is_current = |revision: &Revision| history.are_same(&revision.hash, &self.0.current);
        let target = history.target?;
        let ours = (self.0.partition.is_none() || workload.hold.is_some()) && !is_current(target);
        // A release of config alone fails with no guard, and its rollback may end before this write is made.
        let is_back_on_stable = history.are_same(&target.hash, &stable.hash);
        let has_verdict = verdicts
            .iter()
            .any(|it| history.are_same(&it.revision, &self.0.current));
        let is_guarded = workload
            .guard
            .iter()
            .zip(history.get(&self.0.current))
            .any(|(guard, current)| guard.revision == current.template.digest());
        let has_failed = !is_current(target) && (is_guarded || is_back_on_stable && has_verdict);
        ((ours && self.0.floor == 0 || has_failed) && !is_current(stable))
            .then(|| Action::SetCurrentRevision(stable.name.clone()))
    }
}

/// A slot that the release has yet to reach.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    index: usize,
    entry: SlotState<'a>,
    /// Its old pod, unless that is missing.
    pod: Option<&'a Pod>,
}

impl<'a> Candidate<'a> {
    fn old(self) -> Option<OldPod<'a>> {
        Some((self.entry, self.pod?))
    }
}

/// The slots that the release has yet to reach, highest ordinal first. Those below the user's own partition are
/// left out.
fn candidates<'a>(step: &CurrentStep<'_, 'a>) -> impl Iterator<Item = Candidate<'a>> {
    let indexed = step.states.all.iter().rev().copied().enumerate().rev();
    indexed.filter_map(|(index, entry)| match entry.state {
        _ if entry.slot.frozen => None,
        State::Old(pod) => Some(Candidate {
            index,
            entry,
            pod: Some(pod),
        }),
        State::Missing => Some(Candidate {
            index,
            entry,
            pod: None,
        }),
        _ => None,
    })
}

/// Whether this partition would have Kubernetes replace more ready pods than the step has left to update. That
/// happens when it was lowered for pods that were down, and they have since recovered.
fn exposes_recovered_pods(step: &CurrentStep<'_, '_>, partition: usize) -> bool {
    if step.release.rollback || !step.release.slots.all().any(|it| it.failing_before_release) {
        return false;
    }
    let exposed = candidates(step).filter(|it| it.index >= partition);
    let working = exposed.filter(|it| it.pod.is_some_and(|pod| pod.ready_since.is_some()));
    working.count() > step.remaining()
}

impl StatefulSet<'_> {
    /// The unready old pod, with its index, that keeps an `OrderedReady` StatefulSet from creating any pod above it.
    /// It must be replaced first, because a pod deleted above it would never come back.
    fn blocking_pod<'a>(&self, step: &CurrentStep<'_, 'a>) -> Option<(usize, OldPod<'a>)> {
        let mut upwards = step.states.all.iter().rev().enumerate();
        let (index, entry) = upwards.find(|(_, entry)| !entry.serving)?;
        match entry.state {
            State::Old(pod)
                if self.0.ordered && pod.ready_since.is_none() && !entry.slot.frozen =>
            {
                Some((index, (*entry, pod)))
            }
            _ => None,
        }
    }

    fn by_deletion(&self, step: &CurrentStep<'_, '_>) -> Batch {
        // An empty slot that the step did not choose cannot be filled while a lower pod blocks it. So such a gap
        // does not count towards the step's goal.
        let is_gap = |entry: &&SlotState<'_>| {
            entry.is_reached() && !entry.is_new() && !step.release.slots.has_chosen(entry.name())
        };
        if let Some((_, old @ (_, pod))) = self.blocking_pod(step)
            && step.counts.reached
                < step.counts.goal + step.states.all.iter().filter(is_gap).count()
        {
            return Batch::new(&[old], vec![Action::Delete(pod.clone())]);
        }
        let due = self.due(step);
        Batch::new(&due, Allowance::new(step, self.limit(step)).replace(&due))
    }

    /// The time from which the release may update every pod, to mend a StatefulSet whose lowest pod is stuck.
    ///
    /// Kubernetes creates no pod above one that the API server refuses, nor, under `OrderedReady`, above one that
    /// fails. If no pod above the lowest works, the StatefulSet can be mended only from the bottom. That goes
    /// beyond the step, so the fault must first last for at least `STUCK_FOR`.
    fn starts_from_the_bottom(&self, step: &CurrentStep<'_, '_>) -> Option<Timestamp> {
        let (bottom, above) = step.states.all.split_last()?;
        let wait = match bottom.state {
            State::Missing => step.refusal.map(|_| STUCK_FOR)?,
            State::Old(pod) if self.0.ordered && !bottom.serving => {
                match fault_of(pod, DEFAULT_MAX_RESTARTS)? {
                    failure if failure.cause == UNSCHEDULABLE => return None,
                    failure if failure.can_heal => STUCK_FOR.max(step.error_grace),
                    _ => STUCK_FOR,
                }
            }
            _ => return None,
        };
        let is_down =
            |pod: &Pod| self.0.ordered && step.release.stable_down && pod.ready_since.is_none();
        let empty = above.iter().all(|entry| entry.slot.running().all(is_down));
        let since = step.release.waiting_since.unwrap_or(step.now);
        (empty && self.0.floor == 0).then(|| wait.after(since))
    }

    fn by_partition(&self, step: &CurrentStep<'_, '_>, partition: usize) -> Batch {
        let from_the_bottom = self.starts_from_the_bottom(step);
        let takes_all = from_the_bottom.is_some_and(|instant| instant <= step.now);
        let most = match takes_all {
            true => usize::MAX,
            false => step.remaining(),
        };
        let due: Vec<_> = candidates(step).take(most).collect();
        Batch {
            chosen: due.iter().map(|due| due.entry.name().into()).collect(),
            actions: self.take(step, &due, partition, takes_all),
            wake: from_the_bottom,
            ..Batch::default()
        }
    }

    /// Lowers the partition, or deletes the pods that it already exposes.
    ///
    /// Kubernetes replaces every pod from the partition up, so the partition is lowered only past pods that the
    /// budget allows to be deleted. Tranche deletes those pods itself, because Kubernetes may replace only one at a
    /// time, and stop at an unready one.
    fn take(
        &self,
        step: &CurrentStep<'_, '_>,
        due: &[Candidate<'_>],
        partition: usize,
        from_the_bottom: bool,
    ) -> Vec<Action> {
        let is_current = |hash: &str| step.history.are_same(hash, &self.0.current);
        let broken = |pod: &Pod| pod.ready_since.is_none() && !is_current(&pod.revision);
        let needs_partition = !is_current(&step.release.revision);

        if let Some((index, (_, pod))) = self.blocking_pod(step) {
            // Lowering the partition to the blocking pod lets Kubernetes replace every pod above it too. That is
            // allowed only if no old pod above it works, or in a rollback, which nothing stops.
            let mut down_to_it = due.iter().skip_while(|due| due.pod.is_none());
            let next = step.release.rollback
                || from_the_bottom
                || down_to_it.next().is_some_and(|due| due.index == index);
            return if next && index < partition && needs_partition {
                vec![Action::Partition(index)]
            } else if index >= partition || broken(pod) {
                vec![Action::Delete(pod.clone())]
            } else {
                // Delete nothing: Kubernetes would not recreate a pod above the blocking one.
                Vec::new()
            };
        }

        let first = candidates(step)
            .filter_map(Candidate::old)
            .filter(|(_, pod)| broken(pod));
        let then = due
            .iter()
            .filter_map(|due| due.old())
            .filter(|(_, pod)| !broken(pod));
        let queue: Vec<_> = first.chain(then).collect();
        let mut actions = Allowance::new(step, self.limit(step)).replace(&queue);
        if needs_partition {
            let allowed: BTreeSet<_> = actions
                .iter()
                .filter_map(Action::pod)
                .map(|pod| &pod.uid)
                .collect();
            let lowest = due
                .iter()
                .take_while(|due| due.pod.is_none_or(|pod| allowed.contains(&pod.uid)))
                .last();
            if let Some(lowest) = lowest.filter(|lowest| lowest.index < partition) {
                return vec![Action::Partition(lowest.index)];
            }
            let covered = due.iter().filter(|due| due.index >= partition);
            let covered: BTreeSet<_> = covered.filter_map(|due| Some(&due.pod?.uid)).collect();
            actions.retain(|action| {
                action
                    .pod()
                    .is_some_and(|pod| broken(pod) || covered.contains(&pod.uid))
            });
        }
        actions
    }
}
