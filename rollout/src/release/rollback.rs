//! What a failed release does about its template.

use super::progress::Progress;
use super::verdict;
use crate::api::{FailedRevision, OnFailure};
use crate::cluster::Template;

pub(super) enum Rollback {
    /// Put this template back now.
    Automatic(Template),
    /// A person may ask for it.
    Possible,
    /// There is no stable template to go back to.
    Unknown,
}

/// It is automatic only if the release failed just now: doing it each time that GitOps applies the
/// failed template again would be a loop.
pub(super) fn decide(progress: &Progress<'_>, verdict: &FailedRevision) -> Rollback {
    let automatic = verdict.id == verdict::id(progress.release())
        && progress.canary().on_failure == Some(OnFailure::Rollback);
    match &progress.release().stable_template {
        Some(template) if automatic => Rollback::Automatic(Template(template.clone())),
        Some(_) => Rollback::Possible,
        None => Rollback::Unknown,
    }
}
