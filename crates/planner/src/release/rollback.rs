//! What a failed release does about its template.

use tranche_api::{FailedRevision, Release, Rollout, SignalKind};

use super::progress::Progress;
use super::{cure, verdict};
use crate::objects::Revision;

pub(super) enum Rollback<'a> {
    /// Put this revision's template back now.
    Automatic(&'a Revision),
    /// The rollback would be automatic, but the stable revision is failing too.
    Pointless,
    /// The rollback is not automatic, but a person may ask for it with `abort`.
    Possible,
    /// This is a first install, whose pods are removed.
    Withdraw,
    /// There is no stable template to go back to.
    Unknown,
}

/// Decides whether to put the stable template back.
/// A failed template that comes straight back has got past its guard. It is not reverted again, as that could loop.
/// A failed template that comes back after another release had no guard in its way, and is reverted again.
pub(super) fn decide<'a>(progress: &Progress<'a>, verdict: &FailedRevision) -> Rollback<'a> {
    let automatic = (verdict.id == verdict::id(progress.release()) || !progress.scope.repeats)
        && progress.release().rolls_back_on_failure(progress.canary());
    // A template comes only from an object that the workload owns, never from the status.
    let fleet = progress.scope.fleet;
    let stable = progress
        .scope
        .stable
        .and_then(|stable| fleet.history.get(stable));
    match stable.filter(|stable| stable.template != fleet.workload.template) {
        Some(_) if automatic && cure::has_nothing_to_go_back_to(progress) => Rollback::Pointless,
        Some(stable) if automatic => Rollback::Automatic(stable),
        Some(_) => Rollback::Possible,
        None if progress.scope.is_first_install
            && withdraws(progress.scope.rollout, progress.release()) =>
        {
            Rollback::Withdraw
        }
        None => Rollback::Unknown,
    }
}

/// Whether the pods of a first install are removed once their revision has a verdict.
pub(crate) fn withdraws<Slots>(rollout: &Rollout, release: &Release<Slots>) -> bool {
    release.rolls_back_on_failure(&rollout.spec.strategy.canary)
        || rollout.signals(SignalKind::Aborted, &release.id)
}
