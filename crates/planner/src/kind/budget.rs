//! Replacing pods within the budget.
//!
//! Two bounds hold at once. An available pod goes only while fewer slots than the budget are
//! unavailable, whatever the cause. An unavailable pod costs nothing to replace, but its replacement
//! is a risk too, so it goes only while fewer slots than the budget are waiting for a new pod.

use super::allowance::Allowance;
use super::workload_kind::CurrentStep;
use crate::decision::action::Action;
use crate::release::slot_states::{OldPod, SlotState, State};

/// Starts on as many of `candidates` as the budget allows, in their order.
pub(super) fn replace(
    step: &CurrentStep<'_, '_>,
    allowance: Allowance,
    candidates: &[OldPod<'_>],
) -> Vec<Action> {
    let (states, release, mut disruptions) = (step.states, step.release, step.disruptions());
    let count =
        |test: &dyn Fn(&SlotState<'_>) -> bool| states.active().filter(|entry| test(entry)).count();
    let mut unavailable = states.unseen + count(&|entry| !entry.serving);
    let started = |entry: &SlotState<'_>| match entry.state {
        // A rollback does not wait for a stable pod that was unready before it began.
        State::Starting(pod) if release.rollback && entry.excused => {
            pod.was_created_since(release.started_at)
        }
        State::Vacant | State::Missing | State::Starting(_) => true,
        _ => false,
    };
    let mut waiting = states.unseen + count(&started);
    // A node that goes down under the new pod fails a release. All that stops a rollback is its budget.
    let went_down = |entry: &SlotState<'_>| {
        let node = entry.slot.node;
        release.rollback
            && started(entry)
            && node.is_some_and(|node| !node.ready && node.created <= release.started_at)
    };
    let mut surging = count(&|entry| {
        matches!(entry.state, State::Surging { .. } | State::Crowded(_)) || went_down(entry)
    });
    let limit = allowance.limit();
    let mut actions = Vec::new();
    for (entry, pod) in candidates {
        let ready = pod.ready_since.is_some() && !entry.repairable;
        match allowance {
            Allowance::Surge(_) if ready && surging < limit => {
                surging += 1;
                actions.push(Action::Lend((*pod).clone()));
                continue;
            }
            Allowance::Unavailable(_)
                if entry.serving && unavailable < limit && disruptions.take(pod) =>
            {
                unavailable += 1
            }
            Allowance::Unavailable(_)
                if !entry.serving && waiting < limit && disruptions.take(pod) => {}
            Allowance::Surge(_) if !ready && waiting < limit => {}
            _ => continue,
        }
        waiting += 1;
        actions.push(Action::Delete((*pod).clone()));
    }
    actions
}
