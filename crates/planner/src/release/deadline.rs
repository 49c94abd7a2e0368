//! The progress deadline. It runs while the release waits for the cluster, and stops while it waits
//! for a person or a pause.

use jiff::Timestamp;
use tranche_api::FailedRevision;
use tranche_protocol::names::DEADLINE_CAUSE;

use super::gates::Wait;
use super::intent::Intent;
use super::progress::Progress;
use super::{advance, blockers, down_nodes, verdict};
use crate::decision::event::Event;

/// Updates the deadline's clock, and fails a release that is overdue. An overdue rollback keeps trying, because it has
/// no earlier revision to go back to.
pub(super) fn enforce<'a>(
    progress: Progress<'a>,
    intent: Intent,
    verdicts: &mut Vec<FailedRevision>,
    events: &mut Vec<Event>,
) -> (Progress<'a>, Intent) {
    let progress = keep_clock(progress, &intent);
    if !is_overdue(&progress) {
        return (progress, intent);
    }
    if !progress.release().rollback && !progress.scope.view.fresh {
        return (progress, Intent::Wait(Wait::for_fresh_view()));
    }
    // Skip the nodes that died with their old pod, and try to advance again. The release is spared only if those nodes
    // were all that held it up. Otherwise nodes that keep dying would put the deadline off for ever.
    let skipped = progress.release().slots.names(|it| it.skipped).count();
    let progress = down_nodes::skip_overdue(progress);
    let (progress, intent) = match progress.release().slots.names(|it| it.skipped).count() > skipped
    {
        true => advance::advance(progress, events),
        false => (progress, intent),
    };
    let progress = keep_clock(progress, &intent);
    if !is_overdue(&progress) {
        return (progress, intent);
    }
    if progress.release().rollback {
        return (progress, intent);
    }
    let (detail, _) = blockers::describe(&progress, &intent);
    let message = format!(
        "no progress for {}: {detail}",
        progress.canary().progress_deadline()
    );
    let (progress, verdict) = verdict::fail(
        progress,
        vec![DEADLINE_CAUSE.into()],
        message,
        verdicts,
        events,
    );
    let reached = progress.release().progress;
    (progress.with_clock(None, reached), Intent::Stop(verdict))
}

/// When the deadline falls, if its clock is running. Time within `minReadySeconds` does not count.
pub(super) fn due(progress: &Progress<'_>) -> Option<Timestamp> {
    let since = progress.release().waiting_since?;
    let min_ready = progress.scope.fleet.workload.min_ready;
    Some(
        progress
            .canary()
            .progress_deadline()
            .after(min_ready.after(since)),
    )
}

pub(super) fn is_overdue(progress: &Progress<'_>) -> bool {
    due(progress).is_some_and(|due| due <= progress.scope.now)
}

fn keep_clock<'a>(progress: Progress<'a>, intent: &Intent) -> Progress<'a> {
    if !blockers::awaits_cluster(&progress, intent) {
        return progress.with_clock(None, 0);
    }
    let (release, reached) = (
        progress.release(),
        progress.kind().progress(&progress.current()),
    );
    // Restart the clock whenever there are pods to act on and the last pass had no error. Time in which that work
    // waited for an absent controller is not the release's fault.
    let moving = progress.scope.view.last_error.is_none()
        && matches!(intent, Intent::Replace(batch) if !batch.actions.is_empty());
    let since = release
        .waiting_since
        .filter(|_| reached <= release.progress && !moving);
    let (since, most) = (
        since.unwrap_or(progress.scope.now),
        reached.max(release.progress),
    );
    progress.with_clock(Some(since), most)
}
