//! The beginning and the end of a release: what it is called, whether it is a rollback, and its outcome.

use jiff::Timestamp;

use super::stable;
use crate::api::{Ended, OnFailure, Outcome, Release, Rollout, Stage, Status};
use crate::cluster::Revision;
use crate::decision::Event;
use crate::snapshot::Fleet;
use crate::text::{LISTED, digest};

/// A revision that has come back has a new number, and gets a new release.
pub(crate) fn is_of(release: &Release, target: &Revision) -> bool {
    release.revision == target.hash && release.revision_number == target.number
}

/// Takes the release of `target` out of the status, or begins one. A new release is at step 0.
pub(crate) fn resume_or_begin(
    rollout: &Rollout,
    fleet: &Fleet<'_>,
    target: &Revision,
    now: Timestamp,
    status: &mut Status,
    events: &mut Vec<Event>,
) -> Release {
    if let Some(release) = status.release.take_if(|release| is_of(release, target)) {
        stable::review_held(fleet, target, status);
        return release;
    }
    // A template that has failed may be back under another hash.
    let template = digest(&target.template.0);
    for verdict in &mut status.failed_revisions {
        if verdict.template == template || fleet.history.are_same(&verdict.revision, &target.hash) {
            verdict.revision.clone_from(&target.hash);
        }
    }
    let id = name(fleet, target, status.release.as_ref());
    // A new template can land between the restore and our seeing it.
    let finished = status
        .release
        .as_ref()
        .is_some_and(|earlier| earlier.stage == Stage::Restoring);
    if finished && !stable::grants_rollback(fleet, status, &target.hash) {
        end(status, events);
    }
    stable::review_held(fleet, target, status);
    let rollback = stable::grants_rollback(fleet, status, &target.hash);
    let verdicts = || status.failed_revisions.iter();
    let failed_just_now = |earlier: &Release| {
        verdicts().any(|failed| failed.id.starts_with(&format!("{}/", earlier.id)))
    };
    let automatic = rollback
        && rollout.spec.strategy.canary.on_failure == Some(OnFailure::Rollback)
        && status.release.as_ref().is_some_and(failed_just_now);
    let hash = &target.hash;
    events.push(if rollback {
        Event::normal(
            "RollbackStarted",
            format!("Going back to the stable revision {hash}."),
        )
    } else if verdicts().any(|failed| failed.revision == *hash) {
        Event::warning(
            "ReleaseRefused",
            format!("Revision {hash} failed before, so it is held and not released."),
        )
    } else {
        Event::normal(
            "ReleaseStarted",
            format!("Releasing revision {hash} in steps."),
        )
    });
    Release {
        id,
        revision: hash.clone(),
        revision_number: target.number,
        rollback,
        automatic,
        started_at: now,
        ..Release::default()
    }
}

/// Our view of the revisions can be ahead of the workload's generation. Under the `earlier` release's
/// name, this one would inherit its approvals and its verdict.
fn name(fleet: &Fleet<'_>, target: &Revision, earlier: Option<&Release>) -> String {
    let id = format!("{}.{}", fleet.workload.uid, fleet.workload.generation);
    match earlier.is_some_and(|earlier| format!("{}.", earlier.id).starts_with(&format!("{id}."))) {
        true => format!("{id}.{}", target.number),
        false => id,
    }
}

/// Closes the record of the release in flight, now that its hold is gone.
pub(crate) fn end(status: &mut Status, events: &mut Vec<Event>) {
    let Some(release) = status.release.take() else {
        return;
    };
    let revision = release.revision;
    let (outcome, reason, message) = match (release.stage, release.rollback) {
        (Stage::Restoring, false) => (
            Outcome::Completed,
            "ReleaseCompleted",
            format!("Revision {revision} is released, and is now the stable revision."),
        ),
        (Stage::Restoring, true) => (
            Outcome::RolledBack,
            "RolledBack",
            format!("The pods are back on the stable revision {revision}."),
        ),
        _ => (
            Outcome::HandedBack,
            "HandedBack",
            format!(
                "The hold ended at step {}. Revision {revision} is left to Kubernetes.",
                release.step
            ),
        ),
    };
    events.push(Event::normal(reason, message));
    if outcome == Outcome::Completed {
        status.set_stable(Some(&revision), true);
    }
    status.last_release = Some(Ended {
        id: release.id,
        revision,
        outcome,
        automatic: release.automatic,
        skipped: release.skipped.into_iter().take(LISTED).collect(),
    });
}
