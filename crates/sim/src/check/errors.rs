//! Since when each new pod has had an error that can heal.

use std::collections::BTreeMap;

use super::knowledge::Knowledge;
use super::ledger::Life;
use crate::model::Second;

#[derive(Default)]
pub(super) struct Errors {
    /// By slot, the first pass that may have seen one.
    pub earliest: BTreeMap<String, Second>,
    /// When the cluster was first at rest with each error.
    pub latest: BTreeMap<Error, Second>,
}

/// A pod's UID, and whether it lacks room. Once it has room, what stalls it is another error.
pub(super) type Error = (String, bool);

pub(super) fn error(life: &Life) -> Error {
    (life.uid.clone(), life.timeline.may(|it| it.unschedulable))
}

impl Errors {
    /// Whether a clock may be running for this slot.
    pub fn is_timed(&self, slot: &str) -> bool {
        self.earliest.contains_key(slot)
    }

    /// Whether the controller has surely seen this pod stalled for all of its grace.
    pub fn has_lasted(&self, known: Knowledge<'_>, life: &Life, now: Second) -> bool {
        let since = self.latest.get(&error(life));
        since.is_some_and(|since| now - since > grace(known) + known.slack)
    }

    pub fn forget_rests(&mut self) {
        self.latest.clear();
    }
}

pub(super) fn grace(known: Knowledge<'_>) -> Second {
    let canary = &known.pass.rollout.spec.strategy.canary;
    canary.error_grace_seconds.unwrap_or(90).into()
}
