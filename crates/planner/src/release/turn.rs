//! A release's place under its policy's `maxConcurrentReleases`.

use tranche_api::{Reason, Turn};

use super::gates::Awaited;
use super::gates::queue::{has_its_turn, limit};
use super::intent::Intent;
use super::progress::Progress;

/// The turn to store. A release that has failed or waits for a person has none, so that it starves no other. When it can
/// go on, it queues in the place that it had.
pub(super) fn of(progress: &Progress<'_>, intent: &Intent) -> Option<Turn> {
    let limit = limit(progress)?;
    match intent {
        Intent::Stop(_) => None,
        // These stop all of a policy's releases at once. Each keeps its place for when they go on.
        Intent::Pause(wait)
            if [Reason::Frozen, Reason::FreezeUnknown, Reason::OutsideWindow]
                .contains(&wait.reason) =>
        {
            progress.release().turn.or(Some(Turn::Queued))
        }
        Intent::Pause(wait) | Intent::Wait(wait)
            if matches!(wait.awaited, Awaited::Person | Awaited::Intervention) =>
        {
            None
        }
        _ if has_its_turn(progress, limit) => Some(Turn::Running),
        _ => Some(Turn::Queued),
    }
}
