//! What one feature wants of a pass.

use jiff::Timestamp;
use tranche_api::{Reason, WorkloadRef};
use tranche_protocol::names::HIGHEST_PARTITION;

use super::action::Action;
use super::summary::Summary;
use crate::checks::request::CheckRequest;

#[derive(Default)]
pub(crate) struct Contribution {
    pub actions: Vec<Action>,
    /// The kinds of action that this feature forbids for this pass, whichever feature asks for them.
    pub blocks: Vec<Block>,
    /// What the status should say, unless another feature's summary has precedence.
    pub summary: Option<Summary>,
    /// Sentences to add to whichever summary is chosen.
    pub notes: Vec<String>,
    pub conditions: Vec<ConditionUpdate>,
    /// The instants at which this contribution may change although nothing else has.
    pub wakes: Vec<Timestamp>,
    pub requests: Vec<CheckRequest>,
    /// The nodes that a release wants cordoned while they still have their old pod.
    pub cordons: Vec<String>,
    /// The actions are safe only if none of these workloads is held.
    pub presumed_idle: Vec<WorkloadRef>,
    /// The PodDisruptionBudgets under which pods are being replaced.
    pub budgets_in_use: Vec<String>,
    /// Whether the budgets of the last pass stay in use if this pass names none. It must be true only briefly.
    pub keeps_budgets_in_use: bool,
    /// Whether there would be more to do if the view were known to be fresh.
    pub needs_fresh_view: bool,
}

impl Contribution {
    pub fn new(summary: Summary, actions: impl IntoIterator<Item = Action>) -> Self {
        Self {
            summary: Some(summary),
            actions: actions.into_iter().collect(),
            ..Self::default()
        }
    }
}

pub(crate) enum Block {
    /// The hold may not end, and the Rollout may not be deleted.
    Ending,
    /// No pod may be deleted, lent or handed back, and no template reverted or partition lowered. No
    /// ReplicaSet may be created or shrink, and `new_replica_set` may not grow.
    ReplacingPods { new_replica_set: Option<String> },
}

impl Block {
    pub fn stops(&self, action: &Action) -> bool {
        match (self, action) {
            (Self::Ending, _) => matches!(action, Action::Restore | Action::Finalize),
            // An old ReplicaSet may still grow, so that an autoscaler can add pods.
            (Self::ReplacingPods { new_replica_set }, Action::Resize(resize)) => {
                resize.replicas <= resize.from.replicas
                    || new_replica_set.as_ref() == Some(&resize.name)
            }
            // The highest partition replaces no pod, and keeps a failed revision from the pods that are added.
            (Self::ReplacingPods { .. }, Action::Partition(to)) => {
                *to != HIGHEST_PARTITION as usize
            }
            (Self::ReplacingPods { .. }, Action::Revert(_) | Action::KeepOld(_)) => true,
            (Self::ReplacingPods { .. }, _) => action.moves_pods(),
        }
    }
}

/// The new state of one of the Rollout's conditions.
pub(crate) struct ConditionUpdate {
    pub kind: &'static str,
    /// `None` removes the condition.
    pub state: Option<ConditionState>,
}

pub(crate) struct ConditionState {
    /// `None` is the status `Unknown`.
    pub holds: Option<bool>,
    pub reason: Reason,
    pub message: String,
}

impl ConditionState {
    pub fn new(holds: bool, reason: Reason, message: impl Into<String>) -> Self {
        Self {
            holds: Some(holds),
            reason,
            message: message.into(),
        }
    }
}
