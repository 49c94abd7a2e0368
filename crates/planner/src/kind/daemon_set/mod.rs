//! A DaemonSet has one slot per node. Delete an old pod, and Kubernetes fills its slot with a new one.

pub mod surge;

use tranche_api::{Reason, Step};
use tranche_protocol::placement::Fit;

use super::allowance::Allowance;
use super::batch::Batch;
use super::current_step::CurrentStep;
use super::limit::Limit;
use super::order;
use super::workload_kind::{Motion, WorkloadKind};
use crate::decision::action::Action;
use crate::objects::{Node, Pod, Store, Workload};
use crate::release::slot_states::{OldPod, State};
use crate::view::history::History;
use crate::view::loan::Loan;
use crate::view::slot::Slot;

#[derive(Debug)]
pub(super) struct DaemonSet {
    /// Whether each node is emptied first. A second pod would then serve nobody, so there is no surge.
    pub prepares_nodes: bool,
}

impl WorkloadKind for DaemonSet {
    fn slots<'a>(
        &self,
        workload: &Workload,
        _: &History<'a>,
        pods: &'a Store<Pod>,
        nodes: &'a Store<Node>,
    ) -> Vec<Slot<'a>> {
        let slot = |node: &'a Node| {
            let fit = workload.placement.fit(node);
            (fit != Fit::Unwanted).then(|| Slot {
                node: Some(node),
                wanted: fit == Fit::Wanted,
                ..Slot::replica(&node.name, None)
            })
        };
        let mut slots: Vec<_> = nodes.iter().filter_map(slot).collect();
        for pod in pods
            .iter()
            .filter(|pod| pod.owner.as_ref() == Some(&workload.uid))
        {
            if let Some(node) = &pod.node
                && let Ok(index) =
                    slots.binary_search_by(|slot| slot.name.as_ref().cmp(node.as_str()))
            {
                match (pod.gated, pod.terminating) {
                    (false, _) => slots[index].pods.push(pod),
                    (true, false) => slots[index].gated = Some(pod),
                    (true, true) => {}
                }
            }
        }
        slots
    }

    fn due<'a>(&self, step: &CurrentStep<'_, 'a>) -> Vec<OldPod<'a>> {
        let mut due = order::rank(step, self.limit(step));
        due.truncate(step.remaining());
        due
    }

    fn next_batch(&self, step: &CurrentStep<'_, '_>) -> Batch {
        let due = self.due(step);
        Batch::new(&due, Allowance::new(step, self.limit(step)).replace(&due))
    }

    fn cure(&self, step: &CurrentStep<'_, '_>, down: &[OldPod<'_>]) -> Batch {
        Batch::deleting(step, down)
    }

    fn maintain(
        &self,
        step: &CurrentStep<'_, '_>,
        motion: Motion,
        loans: &[Loan<'_>],
    ) -> Vec<Action> {
        let mut actions = surge::settle(step, motion, loans);
        if step.release.rollback {
            // A rollback deletes the bad pods on skipped nodes that are down. The bad pod may be what took the
            // node down, and deleting it there costs no availability.
            let skipped = step
                .states
                .all
                .iter()
                .filter(|entry| matches!(entry.state, State::Skipped));
            let down = skipped.filter(|entry| entry.slot.is_down());
            let bad = down
                .flat_map(|entry| entry.slot.running())
                .filter(|pod| !step.states.is_new(pod));
            actions.extend(bad.cloned().map(Action::Delete));
            actions.extend(on_added_nodes(step).cloned().map(Action::Delete));
        }
        actions
    }

    fn limit(&self, step: &CurrentStep<'_, '_>) -> Limit {
        match self.surges(step.workload, step.spec) {
            true => Limit::Surge(step.workload.budget.max_surge.ceil(step.size()).max(1)),
            false => Limit::Unavailable(step.max_unavailable().ceil(step.size()).max(1)),
        }
    }

    /// A step that sets its own `maxUnavailable` overrides the DaemonSet's `maxSurge` too, and so does not surge.
    fn surges(&self, workload: &Workload, step: &Step) -> bool {
        !self.prepares_nodes
            && step.max_unavailable.is_none()
            && !workload.budget.max_surge.is_zero()
    }

    fn empty_step(&self) -> (Reason, &'static str) {
        (
            Reason::NoMatchingNodes,
            "it matches no node that can be updated",
        )
    }
}

/// The pods that a rolled-back template has put on tainted nodes, which the stable template does not tolerate.
/// Kubernetes leaves a running pod on such a node, and a rollback has no stable pod to replace it with.
fn on_added_nodes<'a>(step: &CurrentStep<'_, 'a>) -> impl Iterator<Item = &'a Pod> {
    let unwanted = step
        .states
        .all
        .iter()
        .map(|entry| entry.slot)
        .filter(|slot| !slot.wanted && !slot.is_down());
    unwanted.flat_map(move |slot| {
        slot.running().filter(move |pod| {
            let made_from = step.history.get(&pod.revision).zip(slot.node);
            pod.lent_to.is_none()
                && made_from
                    .is_some_and(|(revision, node)| revision.placement.fit(node) == Fit::Wanted)
        })
    })
}
