//! Each check must have passed since the step's pods were in place, unless the release is promoted.

use tranche_api::{CheckState, CheckStatus, Reason};

use super::approval;
use super::gate::{Awaited, Gate};
use crate::release::progress::Progress;
use crate::release::state::ReleaseState;

pub(super) fn gate(progress: &Progress<'_>) -> Gate {
    let unpassed = unpassed_check(progress.release()).filter(|_| !approval::is_promoted(progress));
    // A check that could not run says nothing about the revision, so waiting for it must not fail the release.
    let may_fail = |it: &CheckStatus| {
        matches!(
            it.result,
            CheckState::Pending | CheckState::Failed | CheckState::Error
        )
    };
    match unpassed {
        None => Gate::Open,
        Some(detail) if progress.release().checks.iter().any(may_fail) => {
            Gate::wait_for_cluster(detail)
        }
        Some(detail) => Gate::wait(Awaited::ExternalBlocker, Reason::CheckNotRun, detail),
    }
}

/// Describes the first check that has neither passed nor been waived, for the status.
pub(crate) fn unpassed_check(release: &ReleaseState) -> Option<String> {
    let mut checks = release.checks.iter();
    let status =
        checks.find(|status| !matches!(status.result, CheckState::Passed | CheckState::Waived))?;
    Some(match status.result {
        CheckState::Pending if status.message.is_empty() => {
            format!("check {} has not answered yet", status.name)
        }
        _ => format!("check {} has not passed: {}", status.name, status.message),
    })
}
