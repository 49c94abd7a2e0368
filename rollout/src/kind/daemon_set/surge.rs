//! The end of a loan. Every lent pod is deleted or handed back by way of this file.

use crate::action::Action;
use crate::cluster::Pod;
use crate::kind::workload_kind::{CurrentStep, Motion};
use crate::slot_states::{SlotState, State};

/// Ends the loans of these pods, with no release to go on with.
pub fn end_loans<'a>(lent: impl IntoIterator<Item = &'a Pod>) -> Vec<Action> {
    lent.into_iter().cloned().map(Action::HandBack).collect()
}

/// Ends each surge that is over: the lent pod goes once the new one is available, and is handed
/// back once the surge is no longer wanted.
pub(super) fn settle(step: &CurrentStep<'_, '_>, motion: Motion, lent: &[&Pod]) -> Vec<Action> {
    let (states, release) = (step.states, step.release);
    let settle = |entry: &SlotState<'_>| {
        let State::Surging { old, new } = entry.state else {
            return None;
        };
        let ours = motion != Motion::Failed
            && release.has_chosen(entry.name())
            && !release.has_failed(entry.name())
            && !states.is_new(old)
            && new.is_none_or(|new| states.is_new(new));
        // A pod from before this loan may have been evicted when an earlier loan ended.
        let replaced =
            !old.ahead_of_watch && new.is_some_and(|new| states.is_available(entry.slot, new));
        // Kubernetes keeps the older of two pods, so a dead one handed back would evict a live one.
        let spent = old.ready_since.is_none() && !entry.slot.is_down() && (ours || replaced);
        if (ours && replaced) || spent {
            Some(Action::Delete(old.clone()))
        } else {
            (!ours || entry.slot.is_cordoned() || !entry.slot.wanted)
                .then(|| Action::HandBack(old.clone()))
        }
    };
    let surging = |pod: &Pod| {
        let mut slots = states.all.iter();
        slots.any(|entry| {
            Some(entry.name()) == pod.node.as_deref()
                && matches!(entry.state, State::Surging { .. })
        })
    };
    let mut actions: Vec<_> = states.all.iter().filter_map(settle).collect();
    actions.extend(end_loans(lent.iter().copied().filter(|pod| !surging(pod))));
    actions
}
