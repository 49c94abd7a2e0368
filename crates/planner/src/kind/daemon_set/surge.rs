//! The end of a loan. Every lent pod is deleted or handed back by way of this file.

use crate::decision::action::Action;
use crate::kind::current_step::CurrentStep;
use crate::kind::workload_kind::Motion;
use crate::objects::Pod;
use crate::release::slot_states::{SlotState, State};
use crate::view::loan::Loan;

/// Ends these loans, with no release to go on with.
pub fn end_loans<'a>(loans: impl IntoIterator<Item = &'a Loan<'a>>) -> Vec<Action> {
    loans
        .into_iter()
        .map(|loan| hand_back(loan.pod, loan.ready_beside))
        .collect()
}

/// Kubernetes keeps the older of two pods, so an unready one that was handed back would evict a ready
/// one. It is deleted instead.
fn hand_back(lent: &Pod, beside: Option<&Pod>) -> Action {
    match lent.ready_since.is_none() && beside.is_some_and(|pod| pod.ready_since.is_some()) {
        true => Action::Delete(lent.clone()),
        false => Action::HandBack(lent.clone()),
    }
}

/// Ends each surge that is over: the lent pod goes once the new one is available, and is handed
/// back once the surge is no longer wanted.
pub(super) fn settle(
    step: &CurrentStep<'_, '_>,
    motion: Motion,
    loans: &[Loan<'_>],
) -> Vec<Action> {
    let (states, release) = (step.states, step.release);
    let settle = |entry: &SlotState<'_>| {
        let State::Surging { old, new } = entry.state else {
            return None;
        };
        let ours = motion != Motion::Failed
            && release.slots.has_chosen(entry.name())
            && !release.slots.has_failed(entry.name())
            && !release.slots.get(entry.name()).lost
            && !states.is_new(old)
            && new.is_none_or(|new| states.is_new(new));
        // A pod from before this loan may have been evicted when an earlier loan ended.
        let replaced =
            !old.ahead_of_watch && new.is_some_and(|new| states.is_available(entry.slot, new));
        let spent = ours && old.ready_since.is_none() && !entry.slot.is_down();
        // It may be what took its node down. Handed back, it would evict the stable pod.
        let suspect = release.rollback && entry.slot.is_down() && !states.is_new(old);
        if (ours && replaced) || spent || suspect {
            Some(Action::Delete(old.clone()))
        } else {
            (!ours || entry.slot.is_cordoned() || !entry.slot.wanted)
                .then(|| hand_back(old, new.filter(|_| !entry.slot.is_down())))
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
    actions.extend(end_loans(loans.iter().filter(|loan| !surging(loan.pod))));
    actions
}
