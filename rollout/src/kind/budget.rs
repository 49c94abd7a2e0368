//! Replacing pods within the budget.
//!
//! Two bounds hold at once. An available pod goes only while fewer slots than the budget are
//! unavailable, whatever the cause. An unavailable pod costs nothing to replace, but its replacement
//! is a risk too, so it goes only while fewer slots than the budget are waiting for a new pod.

use crate::action::Action;
use crate::api::Release;
use crate::disruptions::Disruptions;
use crate::slot_states::{OldPod, SlotState, SlotStates, State};

/// The budget in pods.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Allowance {
    /// Delete the old pod, and wait for the new one.
    Unavailable(usize),
    /// Start the new pod beside the old one, and delete the old one afterwards.
    Surge(usize),
}

impl Allowance {
    pub fn limit(self) -> usize {
        let (Self::Unavailable(limit) | Self::Surge(limit)) = self;
        limit
    }

    /// How many unready old pods must be cured before a healthy one can go.
    pub fn in_the_way(self, states: &SlotStates<'_>) -> usize {
        let Self::Unavailable(limit) = self else {
            return 0;
        };
        let unready = |entry: &&SlotState<'_>| {
            entry.excused || matches!(entry.state, State::Old(pod) if pod.ready_since.is_none())
        };
        (states.active().filter(unready).count() + 1).saturating_sub(limit)
    }
}

/// Starts on as many of `candidates` as the budget allows, in their order.
pub(super) fn replace(
    states: &SlotStates<'_>,
    release: &Release,
    allowance: Allowance,
    mut disruptions: Disruptions<'_>,
    candidates: &[OldPod<'_>],
) -> Vec<Action> {
    let count =
        |test: &dyn Fn(&SlotState<'_>) -> bool| states.active().filter(|entry| test(entry)).count();
    let mut unavailable = states.unseen + count(&|entry| !entry.serving);
    // In a rollback, an excused pod is a stable one that was sick before: not one that we started.
    let started = |entry: &SlotState<'_>| {
        matches!(
            entry.state,
            State::Vacant | State::Missing | State::Starting(_)
        ) && !(release.rollback && entry.excused)
    };
    let mut waiting = states.unseen + count(&started);
    let mut surging =
        count(&|entry| matches!(entry.state, State::Surging { .. } | State::Crowded(_)));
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
