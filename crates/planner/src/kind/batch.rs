//! What a step would do next.

use std::fmt::Debug;

use jiff::Timestamp;

use super::allowance::Allowance;
use super::current_step::CurrentStep;
use super::limit::Limit;
use crate::decision::action::Action;
use crate::release::slot_states::OldPod;

#[derive(Debug, Default)]
pub(crate) struct Batch {
    /// The slots that the step has yet to update. Their names are stored in the status before any pod is touched.
    pub chosen: Vec<String>,
    /// The actions that the budget allows now.
    pub actions: Vec<Action>,
    /// When to plan again, because the passing of time may allow more actions.
    pub wake: Option<Timestamp>,
    /// The slots on which the node hooks are to run.
    pub prepared: Vec<String>,
    /// The nodes that are to be cordoned, and still have their old pod.
    pub cordons: Vec<String>,
    /// Whether every pod that could go now waits for its node to be emptied. That is no fault of the revision.
    pub awaits_drain: bool,
    /// Whether each of those nodes has been given back before.
    pub is_blocked: bool,
}

impl Batch {
    /// Deletes these pods at once, ignoring `maxUnavailable`. A ready pod stays if a PodDisruptionBudget needs it.
    pub fn deleting(step: &CurrentStep<'_, '_>, pods: &[OldPod<'_>]) -> Self {
        let mut allowance = Allowance::new(step, Limit::Unavailable(0));
        let pods: Vec<_> = pods
            .iter()
            .copied()
            .filter(|(_, pod)| allowance.take(pod, false))
            .collect();
        let actions = pods.iter().map(|(_, pod)| Action::Delete((*pod).clone()));
        Self::new(&pods, actions.collect())
    }
    pub fn new(due: &[OldPod<'_>], actions: Vec<Action>) -> Self {
        let chosen = due.iter().map(|(entry, _)| entry.name().into()).collect();
        Self {
            chosen,
            actions,
            ..Self::default()
        }
    }
}
