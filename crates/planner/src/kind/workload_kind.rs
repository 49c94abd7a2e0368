//! What the planner asks of a kind of workload: its slots, its faults, and the actions that move it.

use std::fmt::Debug;

use tranche_api::{FailedRevision, Finding, Reason, Step};

use super::batch::Batch;
use super::current_step::CurrentStep;
use super::limit::Limit;
use crate::decision::action::Action;
use crate::objects::{Node, Pod, Revision, Store, Workload};
use crate::release::slot_states::OldPod;
use crate::view::history::History;
use crate::view::loan::Loan;
use crate::view::slot::Slot;

/// Whether the new revision may get more pods.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Motion {
    Advancing,
    Paused,
    Failed,
}

pub(crate) trait WorkloadKind: Debug {
    /// One slot for each pod that the workload wants or keeps. Slots that rank equally are updated in this order.
    fn slots<'a>(
        &self,
        workload: &Workload,
        history: &History<'a>,
        pods: &'a Store<Pod>,
        nodes: &'a Store<Node>,
    ) -> Vec<Slot<'a>>;

    /// The old pods that the step has yet to replace, in order.
    fn due<'a>(&self, step: &CurrentStep<'_, 'a>) -> Vec<OldPod<'a>>;

    /// Starts replacing as many old pods as the step and the budget allow.
    fn next_batch(&self, step: &CurrentStep<'_, '_>) -> Batch;

    /// Starts replacing these old pods, which are down, regardless of the step and `maxUnavailable`.
    /// It does nothing for a kind whose steps do not choose pods by name.
    fn cure(&self, _step: &CurrentStep<'_, '_>, _down: &[OldPod<'_>]) -> Batch {
        Batch::default()
    }

    /// The actions that every pass of a release needs, even while the release is paused, at a gate or failed.
    fn maintain(
        &self,
        _step: &CurrentStep<'_, '_>,
        _motion: Motion,
        _loans: &[Loan<'_>],
    ) -> Vec<Action> {
        Vec::new()
    }

    /// The step's budget in pods, at least 1. Kubernetes rounds a percentage down for most kinds: 25% of 10 is 2.
    fn limit(&self, step: &CurrentStep<'_, '_>) -> Limit {
        Limit::Unavailable(step.max_unavailable().floor(step.size()).max(1))
    }

    /// How many pods are replaced at once.
    fn at_once(&self, step: &CurrentStep<'_, '_>) -> usize {
        self.limit(step).pods()
    }

    /// Whether the step, under `motion`, may remove the last ready pod of the old revision `revision`.
    fn may_take_all(&self, step: &CurrentStep<'_, '_>, motion: Motion, revision: &str) -> bool {
        let is_of_it =
            |(_, pod): &OldPod<'_>| pod.revision == revision && pod.ready_since.is_some();
        let due = self.due(step).into_iter().filter(is_of_it).count();
        motion == Motion::Advancing && due >= step.states.old().filter(is_of_it).count()
    }

    /// Why a workload with this strategy cannot be released, if it cannot.
    fn unsupported(&self) -> Option<&'static str> {
        None
    }

    /// Whether a step starts each new pod beside the old one in its slot.
    fn surges(&self, _workload: &Workload, _step: &Step) -> bool {
        false
    }

    /// Whether steps choose their slots by name.
    fn chooses_slots(&self) -> bool {
        true
    }

    fn can_be_staged(&self) -> bool {
        true
    }

    /// Whether the user has paused the workload itself.
    fn is_paused(&self) -> bool {
        false
    }

    /// Whether Tranche must create the revision of a held template, because Kubernetes records none during a hold.
    fn needs_revision_created(&self) -> bool {
        false
    }

    /// Whether the step must still resize ReplicaSets or shed surplus pods, even if all its slots are updated.
    fn is_resizing(&self, _step: &CurrentStep<'_, '_>) -> bool {
        false
    }

    /// A count that rises as the step advances. The progress deadline measures how long it has not risen.
    fn progress(&self, step: &CurrentStep<'_, '_>) -> usize {
        step.counts.settled
    }

    /// Whether Kubernetes has given the new revision to every pod by itself, and would create no old pod again.
    fn has_moved_on(&self, _step: &CurrentStep<'_, '_>) -> bool {
        false
    }

    /// The write, if one is needed, that makes Kubernetes use `stable` for a pod that no step has reached.
    fn keep_stable(
        &self,
        _workload: &Workload,
        _history: &History<'_>,
        _stable: &Revision,
        _verdicts: &[FailedRevision],
    ) -> Option<Action> {
        None
    }

    /// The new pods that have stopped for good, and are in no slot.
    fn failed_pods<'a>(&self, _step: &CurrentStep<'_, 'a>) -> Vec<&'a Pod> {
        Vec::new()
    }

    /// What else the step may be waiting for, when no slot reports a blocker.
    fn other_blockers(&self, _step: &CurrentStep<'_, '_>) -> Vec<Finding> {
        Vec::new()
    }

    /// The condition's reason and message for a step that updates no slot.
    fn empty_step(&self) -> (Reason, &'static str) {
        (Reason::NoPods, "there is no pod that it may update")
    }
}
