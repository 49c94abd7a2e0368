//! The beginning and the end of a release: what it is called, whether it is a rollback, and its outcome.

use jiff::Timestamp;
use tranche_api::{
    Ended, FailedRevision, OnFailure, Outcome, PastOutcome, PastRelease, PreviousStable, Release,
    Rollout, SignalKind, Stage, Status,
};
use tranche_protocol::text::{LISTED, excerpt};

use super::advance::WHOLE;
use super::stable;
use crate::decision::event::Event;
use crate::objects::{Revision, Workload};
use crate::pass::Pass;
use crate::view::input::Fleet;

const REMEMBERED: usize = 10;

/// Whether `release` is the release of `target`. A revision that is applied again has the same hash but a new number,
/// and gets a new release.
pub(crate) fn is_of(release: &Release, target: &Revision) -> bool {
    release.revision == target.hash && release.revision_number == target.number
}

/// Whether the release in flight failed while a newer template was waiting, and that one has been withdrawn. Had the
/// stable template been put back meanwhile, Kubernetes would have given it a later number.
/// Such a release goes on only to be reverted. It keeps its number, so that lifting its verdict begins a new one.
fn awaits_its_first_revert(pass: &Pass<'_>, fleet: &Fleet<'_>, target: &Revision) -> bool {
    let status = &pass.status;
    let stable = status.stable_revision.as_ref();
    let stable = stable.and_then(|hash| fleet.history.get(hash));
    status.release.iter().zip(stable).any(|(release, stable)| {
        release.revision == target.hash
            && stable.number < release.revision_number
            && release.rolls_back_on_failure(&pass.rollout.spec.strategy.canary)
            && !release.stable_down
            && has_failed(release, status)
    })
}

/// Whether a verdict was passed during this very release.
fn has_failed(release: &Release, status: &Status) -> bool {
    let mut verdicts = status.failed_revisions.iter();
    verdicts.any(|failed| failed.id.starts_with(&format!("{}/", release.id)))
}

/// Takes the release of `target` out of the status, or begins one. A new release is at step 0.
pub(crate) fn resume_or_begin(
    pass: &mut Pass<'_>,
    fleet: &Fleet<'_>,
    target: &Revision,
) -> Release {
    let awaits_revert = awaits_its_first_revert(pass, fleet, target);
    let (rollout, now, status) = (pass.rollout, pass.now, &mut pass.status);
    if let Some(release) = status
        .release
        .take_if(|it| is_of(it, target) || awaits_revert)
    {
        stable::review_held(fleet, target, status);
        return release;
    }
    // A template that has failed may be back under another hash. Move its verdict to that hash.
    let template = target.template.digest();
    for verdict in &mut status.failed_revisions {
        if verdict.template == template || fleet.history.are_same(&verdict.revision, &target.hash) {
            verdict.revision.clone_from(&target.hash);
        }
    }
    let id = name(fleet, target, status.release.as_ref());
    // A new template can arrive after the hold has ended but before the controller has seen it end. So an earlier
    // release in `Stage::Restoring` counts as finished, unless the new template rolls it back.
    let finished = status
        .release
        .as_ref()
        .is_some_and(|earlier| earlier.stage == Stage::Restoring);
    if finished && !stable::grants_rollback(fleet, status, &target.hash) {
        end(pass);
    }
    let (status, events) = (&mut pass.status, &mut pass.events);
    stable::use_rollback_window(rollout, fleet, target, now, status);
    stable::review_held(fleet, target, status);
    let rollback = stable::grants_rollback(fleet, status, &target.hash);
    let verdicts = || status.failed_revisions.iter();
    let reverted_again = |earlier: &Release| {
        let guard = fleet.workload.guard.as_ref().filter(|guard| !guard.aborted);
        let verdict = status.verdict_on(&earlier.revision);
        guard
            .zip(verdict)
            .is_some_and(|(guard, verdict)| guard.revision == verdict.template)
    };
    let automatic = rollback
        && status.release.as_ref().is_some_and(|earlier| {
            earlier.rolls_back_on_failure(&rollout.spec.strategy.canary)
                && (has_failed(earlier, status) || reverted_again(earlier))
        });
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
    let largest_fleet = if rollback {
        0
    } else {
        size_before_narrowing(rollout, fleet, status)
    };
    let stable_down = status.release.as_ref().is_some_and(|it| it.stable_down);
    give_up(now, status);
    Release {
        stable_down,
        began_empty: fleet.wanted() == 0,
        largest_fleet,
        images: images(target),
        id,
        revision: hash.clone(),
        revision_number: target.number,
        rollback,
        automatic,
        default_on_failure: Some(OnFailure::Rollback),
        started_at: now,
        ..Release::default()
    }
}

/// How many pods a DaemonSet wanted before its template was narrowed to one node or none. In any other case, 0.
/// Without this number, the DaemonSet would look like a workload with no pods to protect, and skip its gates.
pub(super) fn size_before_narrowing(
    rollout: &Rollout,
    fleet: &Fleet<'_>,
    status: &Status,
) -> usize {
    let in_flight = status.release.as_ref().map_or(0, |it| it.largest_fleet);
    match rollout.spec.workload_ref.kind.has_a_pod_per_node() && fleet.wanted() <= 1 {
        true => in_flight.max(status.replicas),
        false => 0,
    }
}

/// The verdict on the revision that the last rollback went back from, if that revision has one.
pub(crate) fn cause_of_last_rollback<'s>(
    workload: &Workload,
    status: &'s Status,
) -> Option<&'s FailedRevision> {
    // A change can be aborted before its release begins. The history then lacks it, and only the guard names it.
    let guarded = workload.guard.iter().find_map(|guard| {
        status
            .failed_revisions
            .iter()
            .find(|it| it.template == guard.revision)
    });
    let mut since_the_rollback_before = status
        .history
        .iter()
        .skip(1)
        .take_while(|past| past.outcome != PastOutcome::RolledBack);
    guarded.or_else(|| {
        status.verdict_on(
            &since_the_rollback_before
                .find(|past| !past.rollback)?
                .revision,
        )
    })
}

pub(crate) fn images(revision: &Revision) -> Vec<String> {
    let images = revision.template.images();
    images
        .iter()
        .take(LISTED)
        .map(|image| excerpt(image))
        .collect()
}

/// The release's ID: `<workload UID>.<generation>`.
/// The cached revisions can be ahead of the cached workload, so the `earlier` release may have the same generation. The
/// revision's number is then appended, or the new release would inherit the earlier one's approvals and verdict.
fn name(fleet: &Fleet<'_>, target: &Revision, earlier: Option<&Release>) -> String {
    let id = format!("{}.{}", fleet.workload.uid, fleet.workload.generation);
    match earlier.is_some_and(|earlier| format!("{}.", earlier.id).starts_with(&format!("{id}."))) {
        true => format!("{id}.{}", target.number),
        false => id,
    }
}

/// Closes the record of a release that did not get to its end.
pub(crate) fn give_up(now: Timestamp, status: &mut Status) {
    let Some(release) = status.release.take() else {
        return;
    };
    let outcome = match status
        .verdict_on(&release.revision)
        .filter(|_| !release.rollback)
    {
        Some(verdict) if verdict.is_abort() => PastOutcome::Aborted,
        Some(_) => PastOutcome::Failed,
        None => PastOutcome::Superseded,
    };
    remember(&release, outcome, now, status);
}

fn remember(release: &Release, outcome: PastOutcome, now: Timestamp, status: &mut Status) {
    let verdict = status
        .verdict_on(&release.revision)
        .filter(|it| !release.rollback && !it.is_abort());
    let past = PastRelease {
        id: release.id.clone(),
        revision: release.revision.clone(),
        images: release.images.clone(),
        rollback: release.rollback,
        automatic: release.automatic,
        started_at: release.started_at,
        ended_at: now,
        step: release.step,
        outcome,
        verdict: verdict.map(|verdict| verdict.message.clone()),
        signals: release.signals.clone(),
        freezes: release.freezes.clone(),
    };
    status.history.insert(0, past);
    status.history.truncate(REMEMBERED);
}

/// Closes the record of the release in flight, now that its hold is gone.
pub(crate) fn end(pass: &mut Pass<'_>) {
    let (rollout, now, status, events) =
        (pass.rollout, pass.now, &mut pass.status, &mut pass.events);
    // An abort can come between the last gate and the end of the hold. Its guard can be gone before the controller sees
    // it, so look for the abort annotation as well as for a verdict.
    let was_stopped = |release: &Release| {
        release.stage == Stage::Restoring
            && (status.standing_verdict().is_some()
                || rollout.signals(SignalKind::Aborted, &release.id))
    };
    if status.release.as_ref().is_some_and(was_stopped) {
        return give_up(now, status);
    }
    let Some(release) = status.release.take() else {
        return;
    };
    let revision = release.revision.clone();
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
        let previous = status.proven_stable().filter(|stable| *stable != revision);
        let previous = previous.map(|stable| PreviousStable {
            revision: stable.into(),
            replaced_at: now,
        });
        status.set_stable(Some(&revision), true);
        status.previous_stable = previous;
    }
    let past = match outcome {
        Outcome::Completed => PastOutcome::Completed,
        Outcome::RolledBack => PastOutcome::RolledBack,
        Outcome::HandedBack => PastOutcome::HandedBack,
    };
    remember(&release, past, now, status);
    let whole = release.gate.as_ref().filter(|gate| gate.ends_with(WHOLE));
    let mut signals = release.signals.iter();
    let approved = whole.is_some_and(|gate| {
        signals.any(|it| it.target == *gate || it.action == SignalKind::Promoted)
    });
    status.last_release = Some(Ended {
        id: release.id,
        revision,
        outcome,
        approved,
        automatic: release.automatic,
        skipped: release.slots.skipped.into_iter().take(LISTED).collect(),
    });
}
