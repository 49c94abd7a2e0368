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
    /// The slots that it has yet to take. They are stored before any is touched.
    pub chosen: Vec<String>,
    /// What the budget allows now.
    pub actions: Vec<Action>,
    /// When time alone may allow more.
    pub wake: Option<Timestamp>,
    /// The slots on which the node hooks are to run.
    pub prepared: Vec<String>,
}

impl Batch {
    /// Deletes all of these pods at once, but for any that a disruption budget still counts on.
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
