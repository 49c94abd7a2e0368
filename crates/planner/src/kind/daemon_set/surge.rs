//! Ends loans. To surge, a DaemonSet's old pod is lent to the Rollout, so that Kubernetes starts a new pod beside it.
//! This file decides whether the lent pod is then deleted or handed back to the DaemonSet.

use crate::decision::action::Action;
use crate::kind::current_step::CurrentStep;
use crate::kind::workload_kind::Motion;
use crate::objects::Pod;
use crate::release::slot_states::{SlotState, State};
use crate::view::loan::Loan;

/// Ends these loans, for when no release needs them any more.
pub fn end_loans<'a>(loans: impl IntoIterator<Item = &'a Loan<'a>>) -> Vec<Action> {
    loans
        .into_iter()
        .map(|loan| hand_back(loan.pod, loan.ready_beside))
        .collect()
}

/// Hands a lent pod back, unless it is unready and the pod beside it is ready. Kubernetes keeps the older of two
/// pods on a node, and would delete the ready one. In that case the lent pod is deleted instead.
fn hand_back(lent: &Pod, beside: Option<&Pod>) -> Action {
    match lent.ready_since.is_none() && beside.is_some_and(|pod| pod.ready_since.is_some()) {
        true => Action::Delete(lent.clone()),
        false => Action::HandBack(lent.clone()),
    }
}

/// Ends each surge that is over. The lent pod is deleted once the new pod is available, and is handed back if the
/// surge is no longer wanted.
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
        // Trust the new pod only once the watch has shown this loan. Until then the cache may hold a new pod that
        // Kubernetes deleted when an earlier loan ended.
        let replaced =
            !old.ahead_of_watch && new.is_some_and(|new| states.is_available(entry.slot, new));
        let spent = ours && old.ready_since.is_none() && !entry.slot.is_down();
        // The lent pod may be what took its node down. If it were handed back, Kubernetes would delete the stable pod.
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
