//! Under a policy's `maxConcurrentReleases`, a release replaces no pod until it is its turn. Turns go in the order in
//! which the releases began. Each is stored in its Rollout's status, so the order outlives the controller.

use tranche_api::{Phase, Reason, Turn};

use super::gate::{Awaited, Gate};
use super::{approval, freeze};
use crate::release::progress::Progress;

pub(super) fn gate(progress: &Progress<'_>) -> Gate {
    let Some(limit) = limit(progress).filter(|limit| !has_its_turn(progress, *limit)) else {
        return Gate::Open;
    };
    let rollout = progress.scope.rollout;
    let detail = format!(
        "waiting for its turn, as the policy {} has maxConcurrentReleases: {limit}. To skip the queue and every pause, run {}",
        rollout.policy().unwrap_or_default(),
        rollout.command("promote")
    );
    Gate::wait(Awaited::OtherRelease, Reason::Queued, detail)
}

pub(crate) fn has_its_turn(progress: &Progress<'_>, limit: usize) -> bool {
    let (scope, release) = (progress.scope, progress.release());
    // A Rollout that is Degraded has given up its turn.
    release.turn == Some(Turn::Running) && scope.rollout.status.phase != Some(Phase::Degraded)
        || scope
            .fleet
            .other_releases
            .leave_room(scope.rollout, release.started_at, limit)
}

/// The limit on concurrent releases, unless this release is not to queue.
pub(crate) fn limit(progress: &Progress<'_>) -> Option<usize> {
    let (limit, release) = (progress.scope.view.concurrency_limit?, progress.release());
    // In a large fleet some pod is always failing. So a release counts as a fix only if over a tenth of the pods were.
    let failing = release.slots.names(|it| it.failing_before_release).count();
    let follows_a_failed_install = progress.scope.is_first_install
        && !progress.scope.rollout.status.failed_revisions.is_empty();
    let is_a_fix =
        release.stable_down || follows_a_failed_install || 10 * failing > progress.states().total;
    let is_urgent = is_a_fix
        || progress.goes_back()
        || approval::is_promoted(progress)
        || freeze::is_let_through(progress);
    // Such a release goes at the pace of whoever drains the nodes, which may take weeks.
    let awaits_drains = progress
        .preparation()
        .is_some_and(|it| !it.settings.cordons());
    (!is_urgent && !awaits_drains).then_some(limit)
}
