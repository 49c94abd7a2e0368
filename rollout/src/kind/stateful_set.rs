//! A StatefulSet has one slot per ordinal, from the highest down: the order of its updates.
//!
//! A deleted pod comes back new from the partition up, and on the `current` revision below it.
//! Under `OnDelete` there is no partition, and every pod comes back new.

use super::budget;
use super::order;
use super::workload_kind::{Batch, CurrentStep, WorkloadKind};
use crate::action::Action;
use crate::cluster::{Node, Ordinals, Pod, Store, Workload};
use crate::history::History;
use crate::slot::Slot;
use crate::slot_states::{OldPod, SlotState, State};

#[derive(Debug)]
pub(super) struct StatefulSet<'a>(pub &'a Ordinals);

impl WorkloadKind for StatefulSet<'_> {
    fn slots<'a>(
        &self,
        workload: &Workload,
        _: &History<'a>,
        pods: &'a Store<Pod>,
        _: &'a Store<Node>,
    ) -> Vec<Slot<'a>> {
        let slot = |index: usize| {
            let name = format!("{}-{}", workload.name, self.0.start.saturating_add(index));
            let pod = pods
                .get(&name)
                .filter(|pod| pod.owner.as_ref() == Some(&workload.uid));
            Slot {
                frozen: index < self.0.floor,
                ..Slot::replica(name, pod)
            }
        };
        (0..workload.desired).rev().map(slot).collect()
    }

    fn due<'a>(&self, step: &CurrentStep<'_, 'a>) -> Vec<OldPod<'a>> {
        let mut due = match self.0.partition {
            Some(_) => movable(step).map(|(_, old)| old).collect(),
            None => order::rank(step, self.allowance(step)),
        };
        due.truncate(step.remaining());
        due
    }

    fn next_batch(&self, step: &CurrentStep<'_, '_>) -> Batch {
        match self.0.partition {
            Some(partition) => Batch::new(&self.due(step), self.by_partition(step, partition)),
            None => self.by_deletion(step),
        }
    }
}

/// The old pods that the user's own partition leaves to the release, from the top, with their indices.
fn movable<'a>(step: &CurrentStep<'_, 'a>) -> impl Iterator<Item = (usize, OldPod<'a>)> + Clone {
    let indexed = step.states.all.iter().rev().enumerate().rev();
    indexed.filter_map(|(index, entry)| match entry.state {
        State::Old(pod) if !entry.slot.frozen => Some((index, (*entry, pod))),
        _ => None,
    })
}

impl StatefulSet<'_> {
    /// The unready old pod, with its index, that keeps an ordered StatefulSet from creating any pod
    /// above it. It has to go first: a pod taken from above it would never come back.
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
        // A gap that the step did not make is no progress while nothing can fill it.
        let is_gap = |entry: &&SlotState<'_>| {
            entry.is_reached() && !entry.is_new() && !step.release.has_chosen(entry.name())
        };
        if let Some((_, old @ (_, pod))) = self.blocking_pod(step)
            && step.counts.reached
                < step.counts.goal + step.states.all.iter().filter(is_gap).count()
        {
            return Batch::new(&[old], vec![Action::Delete(pod.clone())]);
        }
        let due = self.due(step);
        Batch::new(
            &due,
            budget::replace(step.states, step.release, self.allowance(step), &due),
        )
    }

    /// Kubernetes replaces every pod from the partition up, so it is lowered only past pods that
    /// the budget lets go. We delete them too, as Kubernetes takes one at a time and never gets
    /// past one that is unready.
    fn by_partition(&self, step: &CurrentStep<'_, '_>, partition: usize) -> Vec<Action> {
        let is_current = |hash: &str| step.history.are_same(hash, &self.0.current);
        let broken = |pod: &Pod| pod.ready_since.is_none() && !is_current(&pod.revision);
        let needs_partition = !is_current(&step.release.revision);
        let due: Vec<_> = movable(step).take(step.remaining()).collect();

        if let Some((index, (_, pod))) = self.blocking_pod(step) {
            // Only a rollback, which nothing stops, may leave the pods above it to Kubernetes.
            let next = step.release.rollback || due.first().is_some_and(|(top, _)| *top == index);
            return if next && index < partition && needs_partition {
                vec![Action::Partition(index)]
            } else if index >= partition || broken(pod) {
                vec![Action::Delete(pod.clone())]
            } else {
                // No pod above it would be created again.
                Vec::new()
            };
        }

        let first = movable(step).filter(|(_, (_, pod))| broken(pod));
        let then = due.iter().copied().filter(|(_, (_, pod))| !broken(pod));
        let queue: Vec<_> = first.chain(then).map(|(_, old)| old).collect();
        let mut actions = budget::replace(step.states, step.release, self.allowance(step), &queue);
        if needs_partition {
            let allowed = |pod: &Pod| {
                actions
                    .iter()
                    .filter_map(Action::pod)
                    .any(|it| it.uid == pod.uid)
            };
            let lowest = due.iter().take_while(|(_, (_, pod))| allowed(pod)).last();
            if let Some((lowest, _)) = lowest.filter(|(lowest, _)| *lowest < partition) {
                return vec![Action::Partition(*lowest)];
            }
            let covered = |pod: &Pod| {
                due.iter()
                    .any(|(index, (_, it))| it.uid == pod.uid && *index >= partition)
            };
            actions.retain(|action| action.pod().is_some_and(|pod| broken(pod) || covered(pod)));
        }
        actions
    }
}
