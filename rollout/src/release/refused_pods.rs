//! Nodes that have no pod because admission refuses the stable one, to which they are pinned.
//!
//! They use up the budget, and a DaemonSet stops creating pods at the first that is refused, so the
//! fix could reach no node. They have no agent to lose, and once that has lasted they are all chosen.

use jiff::Timestamp;

use super::listing;
use super::progress::Progress;
use crate::api::Release;
use crate::pod_failure::STUCK_FOR;
use crate::slot_states::{SlotState, State};

pub(super) fn review(progress: Progress<'_>) -> Progress<'_> {
    let (now, release) = (progress.scope.now, progress.release());
    let mut slots = progress.states().all.iter();
    let is_refused =
        progress.scope.snapshot.refusal.is_some() && slots.any(|entry| is_bare(release, entry));
    match (is_refused, release.refused_since) {
        (true, None) => progress.with(|release, _| release.refused_since = Some(now)),
        (false, Some(_)) => progress.with(|release, _| release.refused_since = None),
        (true, Some(since)) if STUCK_FOR.after(since) <= now => progress.with(|release, states| {
            // A node that joined since then may be about to get its stable pod.
            let was_there =
                |entry: &SlotState<'_>| entry.slot.node.is_some_and(|node| node.created <= since);
            let bare = states.all.iter();
            let bare = Vec::from_iter(bare.filter(|it| is_bare(release, it) && was_there(it)));
            listing::choose(release, bare.into_iter().map(SlotState::name));
            let is_any_left = states.all.iter().any(|entry| is_bare(release, entry));
            release.refused_since = is_any_left.then_some(now);
        }),
        _ => progress,
    }
}

/// When the nodes will be chosen, if they still have no pod.
pub(super) fn due(progress: &Progress<'_>) -> Option<Timestamp> {
    let due = STUCK_FOR.after(progress.release().refused_since?);
    (due > progress.scope.now).then_some(due)
}

/// Whether this is a node that has no pod at all, and would be given the stable one.
fn is_bare(release: &Release, entry: &SlotState<'_>) -> bool {
    matches!(entry.state, State::Vacant)
        && entry.slot.node.is_some()
        && entry.slot.pods.is_empty()
        && !release.has_chosen(entry.name())
}
