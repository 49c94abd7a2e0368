//! The beginning of a release: what it is called, and whether it is a rollback.

use super::Pass;
use super::lifecycle::commonest;
use crate::api::{OnFailure, Release, Stage};
use crate::cluster::Revision;
use crate::snapshot::Fleet;

impl Pass<'_> {
    pub(super) fn begin(&mut self, fleet: &Fleet<'_>, target: &Revision) -> Release {
        let mut id = format!("{}.{}", fleet.workload.uid, fleet.workload.generation);
        // Our view of the revisions can be ahead of the workload's generation. Under the last
        // release's name, this one would inherit its approvals and its verdict.
        let namesake =
            |earlier: &Release| format!("{}.", earlier.id).starts_with(&format!("{id}."));
        if self.plan.status.release.as_ref().is_some_and(namesake) {
            id = format!("{id}.{}", target.number);
        }
        // A new template can land between the restore and our seeing it.
        let status = &self.plan.status;
        let finished = status
            .release
            .as_ref()
            .is_some_and(|earlier| earlier.stage == Stage::Restoring);
        let mut kept = status
            .release
            .as_ref()
            .and_then(|earlier| earlier.stable_template.clone());
        if finished && status.stable_revision.as_ref() != Some(&target.hash) {
            self.end_release();
            kept = None;
        }
        let status = &mut self.plan.status;
        if status.stable_revision.is_none() {
            status.stable_revision = commonest(fleet, Some(&target.hash)).map(String::from);
        }
        let stable = status.stable_revision.as_ref();
        let recorded = fleet
            .revisions
            .iter()
            .find(|revision| Some(&revision.hash) == stable);
        let rollback = stable == Some(&target.hash);
        let failed_just_now = |earlier: &Release| {
            status
                .failed_revisions
                .iter()
                .any(|failed| failed.id.starts_with(&format!("{}/", earlier.id)))
        };
        let automatic = rollback
            && self.rollout.spec.strategy.canary.on_failure == Some(OnFailure::Rollback)
            && status.release.as_ref().is_some_and(failed_just_now);
        let condemned = status
            .failed_revisions
            .iter()
            .any(|failed| failed.revision == target.hash);
        match rollback {
            true => self.announce(
                "RollbackStarted",
                format!("Going back to the stable revision {}.", target.hash),
            ),
            false if condemned => self.warn(
                "ReleaseRefused",
                format!(
                    "Revision {} failed before, so it is held and not released.",
                    target.hash
                ),
            ),
            false => self.announce(
                "ReleaseStarted",
                format!("Releasing revision {} in steps.", target.hash),
            ),
        }
        Release {
            id,
            revision: target.hash.clone(),
            revision_number: target.number,
            rollback,
            automatic,
            started_at: self.now,
            stable_template: recorded
                .map(|revision| revision.template.0.clone())
                .or(kept),
            ..Release::default()
        }
    }
}
