//! OpenKruise replaces a CloneSet's pods itself, until as many are old as the partition says. As for a
//! Deployment, the pods are assigned to one slot per replica, the new pods first.

use tranche_api::FailedRevision;
use tranche_protocol::amount::Amount;

use super::allowance::Allowance;
use super::batch::Batch;
use super::current_step::CurrentStep;
use super::workload_kind::{Motion, WorkloadKind};
use crate::decision::action::Action;
use crate::objects::{Node, Partitioned, Pod, Revision, Store, Workload};
use crate::release::slot_states::{OldPod, SlotState};
use crate::view::history::History;
use crate::view::loan::Loan;
use crate::view::slot::Slot;

#[derive(Debug)]
pub(super) struct CloneSet<'a>(pub &'a Partitioned);

impl WorkloadKind for CloneSet<'_> {
    fn slots<'a>(
        &self,
        workload: &Workload,
        history: &History<'a>,
        pods: &'a Store<Pod>,
        _: &'a Store<Node>,
    ) -> Vec<Slot<'a>> {
        let total = workload.desired;
        let is_target = |hash: &str| {
            history
                .target
                .is_some_and(|it| history.are_same(&it.hash, hash))
        };
        let runs = |pod: &&Pod| {
            pod.owner.as_ref() == Some(&workload.uid) && !pod.terminating && !pod.finished
        };
        let (new, mut old): (Vec<_>, Vec<_>) = pods
            .iter()
            .filter(runs)
            .partition(|pod| is_target(&pod.revision));
        // OpenKruise replaces unready pods first.
        old.sort_by_key(|pod| pod.ready_since.is_some());
        let missing = total.saturating_sub(new.len() + old.len());
        let missing_old = match is_target(&self.0.current) {
            true => 0,
            false => kept(self.0.partition, total)
                .saturating_sub(old.len())
                .min(missing),
        };
        let filled = |pod: &'a Pod| Slot::replica(&pod.name, Some(pod));
        let empty = |index| Slot {
            fills_with_old: index >= missing - missing_old,
            ..Slot::replica(format!("missing replica {}", index + 1), None)
        };
        let mut slots: Vec<_> = new.iter().copied().map(filled).collect();
        slots.extend((0..missing).map(empty).chain(old.into_iter().map(filled)));
        // When the release leads back to `currentRevision`, the old pods are those of the abandoned revision.
        // The user's own partition does not protect them.
        let floor = if is_target(&self.0.current) {
            0
        } else {
            kept(self.0.floor, total)
        };
        for (index, slot) in slots.iter_mut().enumerate() {
            (slot.wanted, slot.frozen) = (index < total, index >= total - floor);
        }
        slots
    }

    fn due<'a>(&self, step: &CurrentStep<'_, 'a>) -> Vec<OldPod<'a>> {
        step.states.old().take(step.remaining()).collect()
    }

    /// Always empty: a CloneSet's pods move only through the partition that [`Self::maintain`] sets.
    fn next_batch(&self, _: &CurrentStep<'_, '_>) -> Batch {
        Batch::default()
    }

    /// Works out the partition in every pass, because a change of `spec.replicas` changes how many pods it updates.
    fn maintain(&self, step: &CurrentStep<'_, '_>, motion: Motion, _: &[Loan<'_>]) -> Vec<Action> {
        let (total, counts) = (step.workload.desired, step.counts);
        let asked = total - kept(self.0.partition, total);
        let goal = goal(step);
        let disruptable = Allowance::new(step, self.limit(step))
            .disruptions()
            .map_or(total, |more| counts.reached + more);
        let affordable = (counts.updated + counts.waived + self.at_once(step)).min(disruptable);
        let new = match motion {
            Motion::Advancing => affordable.max(asked).min(goal),
            Motion::Paused => asked.min(goal),
            Motion::Failed => 0,
        };
        Vec::from_iter((new != asked).then(|| Action::KeepOld(partition(total - new, total))))
    }

    /// Includes the CloneSet's own `maxSurge`, because OpenKruise replaces the pods under the CloneSet's limits.
    /// With 10 replicas, `maxUnavailable: 25%` gives 3 pods. Adding `maxSurge: 2` gives 2 + 2 = 4.
    fn at_once(&self, step: &CurrentStep<'_, '_>) -> usize {
        let (limit, size) = (step.max_unavailable(), step.size());
        match step.workload.budget.max_surge.ceil(size) {
            0 => limit.ceil(size).max(1),
            surge => limit.floor(size) + surge,
        }
    }

    /// OpenKruise chooses among the old pods regardless of revision, so those left old may all be of other revisions.
    fn may_take_all(&self, step: &CurrentStep<'_, '_>, motion: Motion, revision: &str) -> bool {
        let others = step
            .states
            .old()
            .filter(|(_, pod)| pod.revision != revision)
            .count();
        let staying = step.workload.desired - goal(step);
        motion == Motion::Advancing && staying <= others && step.states.old().count() > staying
    }

    fn unsupported(&self) -> Option<&'static str> {
        self.0
            .on_delete
            .then_some("OpenKruise ignores the partition of one that is OnDelete")
    }

    fn chooses_slots(&self) -> bool {
        false
    }

    fn is_paused(&self) -> bool {
        self.0.paused
    }

    fn is_resizing(&self, step: &CurrentStep<'_, '_>) -> bool {
        step.states.all.len() > step.workload.desired
    }

    /// OpenKruise makes the new revision the `currentRevision` once all existing pods are new. That also happens
    /// when the CloneSet has no pods.
    fn has_moved_on(&self, step: &CurrentStep<'_, '_>) -> bool {
        let is_target = |hash: &str| step.history.are_same(hash, &step.release.revision);
        is_target(&self.0.current)
            && step.stable.is_some_and(|stable| !is_target(stable))
            && step.states.old().next().is_none()
            && step
                .states
                .all
                .iter()
                .filter(|entry| SlotState::is_new(entry))
                .count()
                > step.counts.goal
    }

    /// Resets `currentRevision` to the stable revision. OpenKruise may have advanced it to a revision that was
    /// later abandoned, and would still give that revision to an added pod.
    fn keep_stable(
        &self,
        workload: &Workload,
        history: &History<'_>,
        stable: &Revision,
        _: &[FailedRevision],
    ) -> Option<Action> {
        let is_current = |revision: &Revision| history.are_same(&revision.hash, &self.0.current);
        let is_ours =
            workload.hold.is_some() && self.0.floor.is_zero() && !is_current(history.target?);
        (is_ours && !is_current(stable)).then(|| Action::SetCurrentRevision(stable.name.clone()))
    }
}

/// How many pods should be new at this step. It is never fewer than an earlier step asked for, except for pods
/// that the user's own partition keeps old.
fn goal(step: &CurrentStep<'_, '_>) -> usize {
    let (total, open) = (
        step.workload.desired,
        step.states
            .all
            .iter()
            .filter(|entry| !entry.slot.frozen)
            .count(),
    );
    step.steps
        .most_before(step.release.step, total)
        .min(open)
        .max(step.counts.goal)
        .min(total)
}

/// How many of `total` pods a partition keeps old. A percentage rounds up, but one below 100% updates at least
/// one of several pods: 95% of 10 keeps 9.
fn kept(partition: Amount, total: usize) -> usize {
    match partition {
        Amount::Percent(..100) if total > 1 => partition.ceil(total).min(total - 1),
        _ => partition.ceil(total).min(total),
    }
}

/// The partition that keeps exactly `old` of `total` pods old. It is a percentage if possible, because under a
/// count every added pod is new. 9 of 10 gives 99%: scaled to 100 replicas, that has 1 new pod where 9 would have 91.
fn partition(old: usize, total: usize) -> Amount {
    let mut shares = (0..=100).rev().map(Amount::Percent);
    let count = || Amount::Count(old.try_into().unwrap_or(u32::MAX));
    shares
        .find(|share| kept(*share, total) == old)
        .unwrap_or_else(count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partition_keeps_exactly_the_pods_that_it_is_for() {
        for total in 1..=250 {
            for old in 0..=total {
                assert_eq!(kept(partition(old, total), total), old, "{old} of {total}");
            }
        }
        assert_eq!(kept(partition(9, 10), 100), 99, "one canary stays one");
    }
}
