//! Nodes that have no pod because admission refuses the stable one, to which they are pinned.
//!
//! They use up the budget, and a DaemonSet stops creating pods at the first that is refused, so the
//! fix could reach no node. They have no agent to lose, and once that has lasted they are all chosen.

use jiff::Timestamp;

use super::listing;
use super::progress::Progress;
use crate::action::Action;
use crate::api::{Release, Span};
use crate::pod_failure::STUCK_FOR;
use crate::slot_states::{SlotState, State};

/// When the DaemonSet is woken, after the nodes are chosen. Its own back-off can be a quarter of an
/// hour, and at first the policy may still pin the nodes by a status that it has cached.
const RETRIES: [Span; 3] = [Span::seconds(0), Span::seconds(10), Span::seconds(20)];

pub(super) fn review(progress: Progress<'_>) -> Progress<'_> {
    let (now, release) = (progress.scope.now, progress.release());
    let any = |test: &dyn Fn(&SlotState<'_>) -> bool| {
        progress.scope.snapshot.refusal.is_some() && progress.states().all.iter().any(test)
    };
    let is_pinned = any(&|entry| is_pinned(release, entry));
    let Some(since) = release.refused_since else {
        return match is_pinned {
            true => progress.with(|release, _| release.refused_since = Some(now)),
            false => progress,
        };
    };
    let has_lasted = STUCK_FOR.after(since) <= now;
    let is_retrying =
        has_lasted && any(&is_bare) && last_retry(&progress) < retries(release).last();
    match (is_pinned, has_lasted) {
        (true, true) if is_retrying => progress.with(|release, states| {
            // A node that joined since then may be about to get its stable pod.
            let was_there =
                |entry: &&SlotState<'_>| entry.slot.node.is_some_and(|node| node.created <= since);
            let bare = states.all.iter().filter(|entry| is_bare(entry));
            listing::choose(release, bare.filter(was_there).map(SlotState::name));
        }),
        (true, true) => progress.with(|release, _| release.refused_since = Some(now)),
        (false, _) if !is_retrying => progress.with(|release, _| release.refused_since = None),
        _ => progress,
    }
}

/// The write that has the DaemonSet try again, if one is due.
pub(super) fn retry(progress: &Progress<'_>) -> Option<Action> {
    let past = retries(progress.release()).filter(|at| *at <= progress.scope.now);
    let due = past.last().filter(|at| last_retry(progress) < Some(*at));
    due.map(Action::RetryPods)
}

/// When there is more to do, if the nodes still have no pod.
pub(super) fn due(progress: &Progress<'_>) -> Option<Timestamp> {
    retries(progress.release()).find(|at| *at > progress.scope.now)
}

fn retries(release: &Release) -> impl Iterator<Item = Timestamp> {
    let chosen = release.refused_since.map(|since| STUCK_FOR.after(since));
    (chosen.into_iter()).flat_map(|chosen| RETRIES.map(|wait| wait.after(chosen)))
}

fn last_retry(progress: &Progress<'_>) -> Option<Timestamp> {
    progress.scope.fleet.workload.pods_retried_at
}

/// Whether this is a node that has no pod at all.
fn is_bare(entry: &SlotState<'_>) -> bool {
    matches!(entry.state, State::Vacant) && entry.slot.node.is_some() && entry.slot.pods.is_empty()
}

/// Likewise, and it would be given the stable one.
fn is_pinned(release: &Release, entry: &SlotState<'_>) -> bool {
    is_bare(entry) && !release.has_chosen(entry.name())
}
