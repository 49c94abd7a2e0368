//! Each check must have passed since the step's pods were in place, unless the release is promoted.

use tranche_api::{CheckState, CheckStatus, Reason, Span};

use super::approval;
use super::gate::{Awaited, Gate};
use crate::release::progress::Progress;
use crate::release::state::ReleaseState;

/// After this long, a check that is still measuring counts as an obstacle, as when no new pod lives long enough.
const LONGEST_MEASURING: Span = Span::seconds(1800);

pub(super) fn gate(progress: &Progress<'_>) -> Gate {
    let unpassed = unpassed_check(progress.release()).filter(|_| !approval::is_promoted(progress));
    // A check that could not run says nothing about the revision, so waiting for it must not fail the release.
    let may_fail = |it: &CheckStatus| {
        !it.measuring
            && matches!(
                it.result,
                CheckState::Pending | CheckState::Failed | CheckState::Error
            )
    };
    let checks = || progress.release().checks.iter();
    let since = progress.pause_until().or(progress.release().gate_since);
    match unpassed {
        None => Gate::Open,
        Some(detail) if checks().any(may_fail) => Gate::wait_for_cluster(detail),
        Some(detail) if checks().any(|it| it.result == CheckState::NotRun) => {
            Gate::wait(Awaited::ExternalBlocker, Reason::CheckNotRun, detail)
        }
        Some(detail)
            if since.is_some_and(|it| LONGEST_MEASURING.after(it) <= progress.scope.now) =>
        {
            Gate::wait(Awaited::ExternalBlocker, Reason::Measuring, detail)
        }
        Some(detail) => Gate::wait(Awaited::Readings, Reason::Measuring, detail),
    }
}

/// Describes the first check that has neither passed nor been waived, for the status.
pub(crate) fn unpassed_check(release: &ReleaseState) -> Option<String> {
    let unpassed =
        |it: &&CheckStatus| !matches!(it.result, CheckState::Passed | CheckState::Waived);
    let status = release
        .checks
        .iter()
        .filter(unpassed)
        .min_by_key(|it| it.measuring)?;
    Some(match status.result {
        CheckState::Pending if status.message.is_empty() => {
            format!("check {} has not answered yet", status.name)
        }
        _ if status.measuring => format!("check {} is measuring: {}", status.name, status.message),
        _ => format!("check {} has not passed: {}", status.name, status.message),
    })
}
