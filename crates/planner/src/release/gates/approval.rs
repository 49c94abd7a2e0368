//! A step with no timed pause waits for a person's approval. So does a step that updated no pod, as it tested nothing.

use tranche_api::Reason;
use tranche_protocol::names;

use super::gate::{Awaited, Gate};
use crate::release::progress::Progress;

pub(super) fn gate(progress: &Progress<'_>) -> Gate {
    if !is_needed(progress) || is_given(progress) {
        return Gate::Open;
    }
    let how = format!(
        "waiting for approval. To give it, run {}",
        progress.scope.rollout.command("approve")
    );
    if progress.counts().goal > 0 {
        return Gate::wait(Awaited::Person, Reason::AwaitingApproval, how);
    }
    let (reason, why) = progress.kind().empty_step();
    Gate::wait(
        Awaited::Person,
        reason,
        format!("{why}, so nothing was tested; {how}"),
    )
}

pub(crate) fn is_needed(progress: &Progress<'_>) -> bool {
    match progress.step().soak() {
        Some(_) => progress.is_untested(),
        None => !progress.steps().needs_no_approval(
            progress.release().step,
            progress.leaves_nothing_to_protect(),
        ),
    }
}

/// The only gate of a workload that cannot be staged: a Deployment with the `Recreate` strategy.
pub(crate) fn unstaged(progress: &Progress<'_>) -> Gate {
    if is_given(progress) {
        return Gate::Open;
    }
    let detail = format!(
        "The strategy Recreate never runs two versions together, so this change cannot be staged. If you run {}, Kubernetes replaces every pod at once.",
        progress.scope.rollout.command("approve")
    );
    Gate::wait(Awaited::Person, Reason::CannotBeStaged, detail)
}

/// Whether a person has approved the current gate, or promoted the whole release. A rollback needs no approval.
pub(crate) fn is_given(progress: &Progress<'_>) -> bool {
    let (rollout, release) = (progress.scope.rollout, progress.release());
    let approved = release
        .gate
        .as_ref()
        .is_some_and(|gate| rollout.says(names::APPROVED, gate));
    release.rollback || approved || is_promoted(progress)
}

pub(super) fn is_promoted(progress: &Progress<'_>) -> bool {
    progress
        .scope
        .rollout
        .says(names::PROMOTED, &progress.release().id)
}
