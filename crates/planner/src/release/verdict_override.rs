//! A verdict, and the guard that goes with it, stand until a person lifts them.
//!
//! The guard goes first. So a guard with no verdict is always one that has yet to get its verdict.

use tranche_api::{FailedRevision, Rollout, Status};
use tranche_protocol::guard::Guard;
use tranche_protocol::names::ABORTED_CAUSE;

use super::progress::Lifted;
use super::{signals, verdict};
use crate::pass::Pass;
use crate::view::input::Fleet;

/// The verdict on the template that the guard keeps out.
pub(crate) fn guarded<'s>(guard: &Guard, status: &'s Status) -> Option<&'s FailedRevision> {
    status
        .failed_revisions
        .iter()
        .find(|verdict| verdict.template == guard.revision)
}

/// An abort needs no controller, so its guard is all that tells of it.
pub(crate) fn note_guard(fleet: &Fleet<'_>, status: &mut Status) {
    let Some(guard) = fleet
        .workload
        .guard
        .as_ref()
        .filter(|guard| guarded(guard, status).is_none())
    else {
        return;
    };
    let revisions = fleet
        .history
        .revisions
        .iter()
        .filter(|revision| revision.template.digest() == guard.revision);
    let newest = revisions.max_by_key(|revision| revision.number);
    let revision = newest
        .map_or(&guard.revision, |revision| &revision.hash)
        .clone();
    // Stored format 1 has verdicts with no digest.
    if let Some(known) = status
        .failed_revisions
        .iter_mut()
        .find(|known| known.revision == revision)
    {
        return known.template.clone_from(&guard.revision);
    }
    let (cause, message) = match guard.aborted {
        true => (ABORTED_CAUSE, "it was aborted"),
        false => ("RolledBack", "an earlier Rollout rolled it back"),
    };
    let verdict = FailedRevision {
        revision,
        template: guard.revision.clone(),
        id: format!("{}/guard-{}", fleet.workload.uid, guard.generation),
        causes: vec![cause.into()],
        message: message.into(),
    };
    verdict::remember(&mut status.failed_revisions, verdict);
}

/// Whether a person has asked for the guard to go.
pub(crate) fn lifts_guard(rollout: &Rollout, guard: &Guard, status: &Status) -> bool {
    guarded(guard, status).is_some_and(|verdict| rollout.lifts(&verdict.id).is_some())
}

/// Forgets the verdict that a person has lifted, once no guard stands for it.
pub(crate) fn take(pass: &mut Pass<'_>, fleet: &Fleet<'_>) -> Option<Lifted> {
    let (rollout, now, status, events) =
        (pass.rollout, pass.now, &mut pass.status, &mut pass.events);
    let guard = fleet.workload.guard.as_ref();
    let verdicts = status.failed_revisions.iter().enumerate();
    let (index, kind) = verdicts
        .filter(|(_, verdict)| guard.is_none_or(|guard| guard.revision != verdict.template))
        .find_map(|(index, verdict)| Some((index, rollout.lifts(&verdict.id)?)))?;
    let verdict = status.failed_revisions.remove(index);
    // An abort can come after the last gate, and a release that it stopped there has not finished.
    if let Some(release) = &mut status.release
        && release.revision == verdict.revision
        && !release.rollback
    {
        release.return_to_its_last_gate();
    }
    signals::note_lifted(rollout, kind, &verdict, now, status, events);
    Some(Lifted { verdict, kind })
}
