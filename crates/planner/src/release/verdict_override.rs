//! A verdict, and the guard that goes with it, stand until a person lifts them.
//!
//! Lifting removes the guard before the verdict. So a guard with no verdict is never half lifted: its verdict has yet
//! to be recorded.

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

/// Records a verdict for a guard that has none. `abort` works without the controller, so the guard on the workload may
/// be the only sign of an abort.
pub(crate) fn note_guard(fleet: &Fleet<'_>, status: &mut Status) {
    let Some(guard) = fleet
        .workload
        .guard
        .as_ref()
        .filter(|guard| guarded(guard, status).is_none())
    else {
        return;
    };
    let newest = fleet.history.kept_out_by(guard);
    let revision = newest
        .map_or(&guard.revision, |revision| &revision.hash)
        .clone();
    // A verdict stored in format 1 has no template digest, so match it by revision and fill the digest in.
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
        change: newest
            .and_then(|it| it.template.change())
            .unwrap_or_default(),
        id: format!("{}/guard-{}", fleet.workload.uid, guard.generation),
        causes: vec![cause.into()],
        message: message.into(),
    };
    verdict::remember(&mut status.failed_revisions, verdict);
}

/// Whether a person has asked, with `retry` or `recheck`, to lift the verdict that this guard belongs to.
pub(crate) fn lifts_guard(rollout: &Rollout, guard: &Guard, status: &Status) -> bool {
    guarded(guard, status).is_some_and(|verdict| rollout.lifts(&verdict.id).is_some())
}

/// Removes and returns a verdict that a person has lifted, once the workload no longer has that verdict's guard.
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
