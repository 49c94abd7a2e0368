//! Nodes that have no pod as a release begins, because admission refuses the stable one.
//!
//! Such nodes use up the budget, and a DaemonSet stops creating pods at the first refusal. So while they are pinned to
//! the stable revision, the fix can reach no node. After `STUCK_FOR` (30 s), the release chooses them all.
//!
//! A refusal does not say which revision it is for. So a node that loses its pod or joins later stays pinned. Otherwise
//! an admission webhook's outage would give a bad change to every such node.

use jiff::Timestamp;
use tranche_api::Span;

use super::progress::{Progress, Scope};
use super::slot_states::{SlotState, State};
use super::state::ReleaseState;
use super::status_size;
use crate::decision::action::Action;
use crate::objects::STUCK_FOR;

/// How long after the nodes are chosen the DaemonSet is touched, so that it tries again to create their pods.
/// Its own back-off can last 15 minutes. One try is not enough, as the policy may still pin by a cached status.
const RETRIES: [Span; 3] = [Span::seconds(0), Span::seconds(10), Span::seconds(20)];

/// Sets `bare_since` if the release begins with a node that has no pod.
pub(super) fn note(progress: Progress<'_>) -> Progress<'_> {
    let now = progress.scope.now;
    let has_bare = progress
        .states()
        .all
        .iter()
        .any(|entry| is_bare(&progress, entry));
    match !progress.goes_back() && has_bare {
        true => progress.with(|release, _| release.bare_since = Some(now)),
        false => progress,
    }
}

/// Chooses the nodes that still have no pod `STUCK_FOR` after `bare_since`. Clears `bare_since` for good if no such
/// node is left, if no refusal is reported by that time, or once the last retry is made.
pub(super) fn review(progress: Progress<'_>) -> Progress<'_> {
    let Some(since) = progress.release().bare_since else {
        return progress;
    };
    let is_left = |entry: &&SlotState<'_>| {
        is_bare(&progress, entry) && entry.slot.node.is_some_and(|node| node.created <= since)
    };
    let left: Vec<_> = progress
        .states()
        .all
        .iter()
        .filter(is_left)
        .map(SlotState::name)
        .collect();
    let has_lasted = STUCK_FOR.after(since) <= progress.scope.now;
    if left.is_empty()
        || has_lasted && progress.scope.view.refusal.is_none()
        || last_retry(&progress) >= retries(progress.release()).last()
    {
        return progress.with(|release, _| release.bare_since = None);
    }
    match has_lasted {
        true => {
            progress.with(|release, _| status_size::choose(&mut release.slots, left.into_iter()))
        }
        false => progress,
    }
}

/// The write that has the DaemonSet try again, if one is due.
pub(super) fn retry(progress: &Progress<'_>) -> Option<Action> {
    let past = retries(progress.release()).filter(|at| *at <= progress.scope.now);
    let due = past.last().filter(|at| last_retry(progress) < Some(*at));
    due.map(Action::RetryPods)
}

/// When the next retry is due, if the nodes still have no pod.
pub(super) fn due(progress: &Progress<'_>) -> Option<Timestamp> {
    retries(progress.release()).find(|at| *at > progress.scope.now)
}

fn retries(release: &ReleaseState) -> impl Iterator<Item = Timestamp> {
    let chosen = release.bare_since.map(|since| STUCK_FOR.after(since));
    (chosen.into_iter()).flat_map(|chosen| RETRIES.map(|wait| wait.after(chosen)))
}

fn last_retry(progress: &Progress<'_>) -> Option<Timestamp> {
    progress.scope.fleet.workload.pods_retried_at
}

/// Whether this is a node that has no pod at all, and would be given a stable one.
fn is_bare(progress: &Progress<'_>, entry: &SlotState<'_>) -> bool {
    let Scope {
        fleet,
        stable,
        is_first_install,
        ..
    } = progress.scope;
    matches!(entry.state, State::Vacant)
        && entry.slot.node.is_some()
        && entry.slot.pods.is_empty()
        && !is_first_install
        && !entry.slot.is_added(
            fleet.workload,
            stable.and_then(|hash| fleet.history.get(hash)),
        )
}
