//! What a release asks for before its next pass: answers from checks and node hooks, a fresh list of pods, and the
//! times at which to wake.

use jiff::Timestamp;
use tranche_api::Reason;

use super::gates::gate::Awaited;
use super::intent::Intent;
use super::progress::{Progress, Scope};
use super::{cure, deadline, gates, grace, refused_pods};
use crate::checks::readings::baseline;
use crate::checks::request::CheckRequest;
use crate::checks::review;
use crate::decision::contribution::Contribution;
use crate::kind::batch::Batch;
use crate::kind::disruption_budgets::TURN_INTERVAL;
use crate::node_hooks::{self, prepare};
use crate::traffic::questions;

pub(super) fn of(progress: &Progress<'_>, intent: &Intent) -> Contribution {
    Contribution {
        needs_fresh_view: matches!(intent, Intent::Wait(wait) if wait.awaited == Awaited::FreshView),
        wakes: wakes(progress, intent),
        requests: requests(progress, intent),
        cordons: match intent {
            Intent::Replace(batch) => batch.cordons.clone(),
            Intent::Stop(_) => prepare::failed(progress),
            // These waits often last a moment, and are no reason to put a half-drained node back in service.
            Intent::Wait(wait)
                if wait.awaited == Awaited::FreshView
                    || wait.reason == Reason::DisruptionBudget =>
            {
                prepare::draining(progress)
            }
            _ => Vec::new(),
        },
        presumed_idle: match intent {
            Intent::Replace(_) => gates::presumed_idle(progress),
            // A Deployment that is scaled up gets more new pods even at a gate.
            Intent::Wait(_) if !progress.kind().chooses_slots() => gates::presumed_idle(progress),
            Intent::Restore if !progress.kind().can_be_staged() => gates::presumed_idle(progress),
            _ => Vec::new(),
        },
        ..Contribution::default()
    }
}

fn requests(progress: &Progress<'_>, intent: &Intent) -> Vec<CheckRequest> {
    let before_replacing = match intent {
        Intent::Stop(_) => return Vec::new(),
        Intent::Replace(batch) => node_hooks::requests(progress, batch),
        Intent::Pause(wait) if wait.reason == Reason::Measuring => baseline::requests(progress),
        // A PodDisruptionBudget's status lags for a moment after each pod is replaced. Keep the node hooks' requests
        // going during that wait, so that the hooks do not start over.
        Intent::Wait(wait) if wait.reason == Reason::DisruptionBudget => {
            let due = || progress.kind().due(&progress.current());
            node_hooks::requests(
                progress,
                &node_hooks::hold_back(progress, Batch::default(), due),
            )
        }
        _ => Vec::new(),
    };
    [
        review::requests(progress),
        before_replacing,
        questions::requests(progress),
    ]
    .concat()
}

fn wakes(progress: &Progress<'_>, intent: &Intent) -> Vec<Timestamp> {
    let Scope { fleet, now, .. } = progress.scope;
    let wait_ends = match intent {
        Intent::Replace(batch) => batch.wake,
        Intent::Wait(wait) | Intent::Pause(wait) => wait.awaited.until(),
        Intent::Restore | Intent::Stop(_) => None,
    };

    let awaits_its_turn = progress
        .current()
        .disruption_budgets()
        .are_used_by_another_release();
    [
        wait_ends,
        gates::window_closes(progress.scope.rollout, now)
            .filter(|_| !progress.goes_back() && needs_a_window(intent)),
        gates::replacing_resumes(progress),
        deadline::due(progress),
        grace::due(progress),
        review::due(progress),
        cure::next_pod_settles(progress),
        refused_pods::due(progress),
        prepare::due(progress),
        prepare::next_timeout(progress),
        fleet.next_available_at(now),
        awaits_its_turn.then(|| TURN_INTERVAL.after(now)),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// Whether the intent changes when the window closes. That includes a wait in the middle of a step, as for a
/// predecessor or a PodDisruptionBudget.
fn needs_a_window(intent: &Intent) -> bool {
    match intent {
        Intent::Replace(_) | Intent::Restore => true,
        Intent::Pause(wait) => {
            ![Reason::OutsideWindow, Reason::Paused, Reason::Frozen].contains(&wait.reason)
        }
        Intent::Wait(wait) => wait.reason == Reason::DisruptionBudget,
        Intent::Stop(_) => false,
    }
}
