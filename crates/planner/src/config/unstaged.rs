//! The pod policy fails open, so a pod that was made while it was down reads the live content.

use jiff::Timestamp;
use tranche_api::{ConfigStatus, Replacement, Span};

use crate::decision::action::Action;
use crate::objects::{Pod, Workload};
use crate::view::input::Fleet;
use crate::view::slot::Slot;

const LONGEST_DELAY: u64 = 300;

/// Those of the current template, on nodes that are up.
pub(crate) fn pods<'a>(fleet: &Fleet<'a>) -> Vec<&'a Pod> {
    let is_current = |pod: &Pod| {
        fleet
            .target
            .is_some_and(|target| fleet.history.are_same(&pod.revision, &target.hash))
    };
    let up = fleet
        .slots
        .iter()
        .filter(|slot| !slot.is_down() && slot.wanted);
    let pods = up.flat_map(Slot::running);
    pods.filter(|pod| pod.reads_live_config() && pod.lent_to.is_none() && is_current(pod))
        .collect()
}

/// One that the budget lets go now.
pub(crate) fn next<'a>(fleet: &Fleet<'_>, unstaged: &[&'a Pod], now: Timestamp) -> Option<&'a Pod> {
    if unstaged.is_empty() {
        return None;
    }
    let Workload {
        budget, min_ready, ..
    } = fleet.workload;
    let is_available = |pod: &&Pod| pod.available_at(*min_ready).is_some_and(|at| at <= now);
    let slots = || {
        fleet
            .slots
            .iter()
            .filter(|slot| slot.wanted && !slot.is_down())
    };
    let allowed = budget
        .max_unavailable
        .floor(fleet.wanted())
        .max(budget.max_surge.is_zero().into());
    let in_sets = fleet
        .history
        .replica_sets
        .iter()
        .flat_map(|set| set.pods.iter().copied());
    let available = match fleet.chooses_slots() {
        true => slots()
            .filter(|slot| slot.running().any(|pod| is_available(&pod)))
            .count(),
        false => in_sets.filter(is_available).count(),
    };
    let has_room = available + allowed > slots().count();
    // The replacement of the one before has yet to show whether the policy answers.
    let is_settled = slots().all(|slot| slot.running().next().is_some());
    let lent: Vec<_> = slots()
        .flat_map(Slot::running)
        .filter(|pod| pod.lent_to.is_some())
        .collect();
    let costs_nothing = |pod: &Pod| {
        let stays = |other: &Pod| other.node == pod.node && is_available(&other);
        pod.ready_since.is_none() || lent.iter().copied().any(stays)
    };
    let mut candidates = unstaged.iter().copied();
    candidates.find(|pod| is_settled && (has_room || costs_nothing(pod)))
}

/// Replaces one of them if the budget has room, or says when it may. The delay doubles for as long as
/// the replacements are no better.
pub(crate) fn replace(
    fleet: &Fleet<'_>,
    unstaged: &[&Pod],
    now: Timestamp,
    config: &mut ConfigStatus,
) -> (Option<Action>, Option<Timestamp>) {
    let Some(pod) = next(fleet, unstaged, now) else {
        return (None, None);
    };
    let in_vain = config.replacement.as_ref().map_or(0, |last| {
        let again = unstaged.iter().any(|pod| pod.was_created_since(last.at));
        if again {
            last.in_vain.saturating_add(1)
        } else {
            0
        }
    });
    let delay = Span::seconds(
        2_u64
            .saturating_pow(in_vain.saturating_add(1))
            .min(LONGEST_DELAY),
    );
    match config.replacement.as_ref().map(|last| delay.after(last.at)) {
        Some(due) if now < due => (None, Some(due)),
        _ => {
            config.replacement = Some(Replacement { at: now, in_vain });
            (
                Some(Action::ReplaceUnstaged(pod.clone())),
                Some(delay.after(now)),
            )
        }
    }
}
