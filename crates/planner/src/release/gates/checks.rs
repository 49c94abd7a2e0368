//! Each check must have passed since the step's pods were in place, unless the release is promoted.

use tranche_api::{CheckState, Release};

use super::approval;
use super::gate::Gate;
use crate::release::progress::Progress;

pub(super) fn gate(progress: &Progress<'_>) -> Gate {
    let unpassed = unpassed_check(progress.release()).filter(|_| !approval::is_promoted(progress));
    unpassed.map_or(Gate::Open, Gate::wait_for_cluster)
}

/// The first check that has not passed, in words.
pub(crate) fn unpassed_check(release: &Release) -> Option<String> {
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
