//! Judging a release. A verdict is stored against the revision, so it outlives the pod and the node
//! that caused it, and the release too.

use std::collections::HashSet;

use tranche_api::{FailedRevision, Stage};
use tranche_protocol::amount::Amount;
use tranche_protocol::names::DEADLINE_CAUSE;
use tranche_protocol::template::Template;
use tranche_protocol::text::{LISTED, some_of};

use super::gates::gate::Wait;
use super::intent::Intent;
use super::progress::Progress;
use super::slot_states::{SlotState, State};
use super::state::{self, ReleaseState};
use super::{down_nodes, evictions, faults, flapping, grace, position};
use crate::checks::review;
use crate::decision::event::Event;
use crate::node_hooks;

const REMEMBERED: usize = 10;
/// The cap on `failureThreshold`. Every tolerated failure is kept in the status, which must stay small.
const MOST_TOLERATED: usize = 500;

/// Looks at the new pods and the checks, and fails the revision if they call for it.
pub(super) fn judge<'a>(
    progress: Progress<'a>,
    verdicts: &mut Vec<FailedRevision>,
    events: &mut Vec<Event>,
) -> Progress<'a> {
    if standing(&progress, verdicts).is_some() {
        return progress;
    }
    let progress = down_nodes::skip_lost(progress, events);
    if progress.release().rollback {
        return progress;
    }
    let progress = review_forgiven(progress);
    let progress = flapping::count(evictions::count(progress));
    let tolerated = tolerated(&progress);
    let most = tolerated.saturating_add(LISTED);
    let progress = note_faults(grace::keep_clocks(progress, most), most);
    let failures = progress.release().slots.failures();
    if failures.clone().count() > tolerated {
        let causes = failures.clone().map(|fault| fault.cause.clone()).collect();
        let message = some_of(failures.map(|fault| &fault.finding)).unwrap_or_default();
        return fail(progress, causes, message, verdicts, events).0;
    }
    drop(failures);
    let progress = review::review(progress);
    let mut checks = progress
        .canary()
        .checks
        .iter()
        .zip(&progress.release().checks);
    match checks.find(|(check, status)| status.failures > check.failure_limit) {
        Some((check, status)) => {
            let message = format!("check {}: {}", check.name, status.message);
            fail(
                progress,
                vec![review::cause(&check.name)],
                message,
                verdicts,
                events,
            )
            .0
        }
        None => progress,
    }
}

/// The intent that overrides the steps, if any. A verdict stops the release. An error that has outlasted its grace
/// makes the release wait for a fresh list of pods, because a stale view may hide that the error has healed.
pub(super) fn interruption(progress: &Progress<'_>, verdicts: &[FailedRevision]) -> Option<Intent> {
    if let Some(verdict) = standing(progress, verdicts) {
        return Some(Intent::Stop(verdict.clone()));
    }
    let is_in_doubt = !progress.scope.view.fresh && !grace::lasting(progress).is_empty();
    is_in_doubt.then(|| Intent::Wait(Wait::for_fresh_view()))
}

/// The verdict that stops this release. A rollback is never stopped by a verdict.
pub(super) fn standing<'v>(
    progress: &Progress<'_>,
    verdicts: &'v [FailedRevision],
) -> Option<&'v FailedRevision> {
    verdicts.iter().find(|verdict| {
        verdict.revision == progress.release().revision && !progress.release().rollback
    })
}

/// The ID that a verdict gets if this attempt at the release fails, such as `<release ID>/attempt-1`.
pub(super) fn id(release: &ReleaseState) -> String {
    format!("{}/attempt-{}", release.id, u64::from(release.attempt) + 1)
}

/// Records a verdict on the revision.
pub(super) fn fail<'a>(
    progress: Progress<'a>,
    mut causes: Vec<String>,
    message: String,
    verdicts: &mut Vec<FailedRevision>,
    events: &mut Vec<Event>,
) -> (Progress<'a>, FailedRevision) {
    let release = progress.release();
    let (revision, step) = (release.revision.clone(), release.step);
    events.push(Event::warning(
        "ReleaseFailed",
        format!("Revision {revision} failed at step {step}: {message}."),
    ));
    causes.sort();
    causes.dedup();
    // Prefer the workload's own template, because a CloneSet's revision has defaults that the template lacks. If the
    // workload has a newer template by now, use the revision's.
    let fleet = progress.scope.fleet;
    let is_target = fleet.target.is_some_and(|it| it.hash == revision);
    let template = match is_target {
        true => Some(&fleet.workload.template),
        false => fleet.history.get(&revision).map(|it| &it.template),
    };
    let verdict = FailedRevision {
        revision,
        template: template.map(Template::digest).unwrap_or_default(),
        change: template.and_then(Template::change).unwrap_or_default(),
        id: id(release),
        causes,
        message,
    };
    remember(verdicts, verdict.clone());
    // A release that fails in `Stage::Restoring` has not finished, so it goes back to its last gate.
    let progress = progress.with(|release, _| release.return_to_its_last_gate());
    (progress, verdict)
}

pub(crate) fn remember(verdicts: &mut Vec<FailedRevision>, verdict: FailedRevision) {
    verdicts.insert(0, verdict);
    verdicts.truncate(REMEMBERED);
}

/// After a recheck, the step is judged from its beginning, and by every rule.
pub(super) fn recheck(progress: Progress<'_>) -> Progress<'_> {
    let number = progress.release().step;
    let progress = progress.with(|release, _| {
        begin_attempt(release);
        release.slots.edit_all(|_, record| record.evictions = None);
    });
    position::go_to(progress, number, Stage::Replacing)
}

fn begin_attempt(release: &mut ReleaseState) {
    release.attempt = release.attempt.saturating_add(1);
    release
        .slots
        .edit_all(|_, record| (record.failure, record.error, record.flaps) = (None, None, None));
    release.checks.clear();
    release.waiting_since = None;
}

/// Applies a `retry`: the causes in `verdict` no longer fail the revision. Any other cause still does.
pub(super) fn forgive<'a>(progress: Progress<'a>, verdict: &FailedRevision) -> Progress<'a> {
    progress.with(|release, states| {
        release.overridden.extend(verdict.causes.iter().cloned());
        begin_attempt(release);
        for entry in &states.all {
            if entry.slot.is_down() {
                release.slots.edit(entry.name()).skipped = true;
            } else if matches!(entry.state, State::Starting(_)) {
                release.slots.edit(entry.name()).overridden_by_retry = true;
            }
        }
    })
}

/// Clears `overridden_by_retry` for each pod that has got past its overridden fault, so the step waits for it again.
fn review_forgiven(progress: Progress<'_>) -> Progress<'_> {
    let release = progress.release();
    let is_overridden = |cause: &str| release.overridden.contains(cause);
    let unchanged = |entry: &&SlotState<'_>| {
        release.slots.get(entry.name()).overridden_by_retry
            && matches!(entry.state, State::Starting(_))
            && match faults::in_slot(&progress, entry) {
                Some(symptom) => {
                    is_overridden(&symptom.fault.cause)
                        || symptom.can_heal && is_overridden(DEADLINE_CAUSE)
                }
                None => is_overridden(DEADLINE_CAUSE),
            }
    };
    let slots = progress.states().all.iter().filter(unchanged);
    let still: HashSet<_> = slots.map(SlotState::name).collect();
    match still.len() == release.slots.names(|it| it.overridden_by_retry).count() {
        true => progress,
        false => progress.with(|release, _| {
            release
                .slots
                .edit_all(|name, record| record.overridden_by_retry &= still.contains(name))
        }),
    }
}

/// How many new pods may fail before the release does.
fn tolerated(progress: &Progress<'_>) -> usize {
    // Tolerate no failure of a node hook until some new pod is available. Otherwise every node of a small fleet could
    // fail its hook and be skipped, and the revision be released with no pod.
    let is_unproven = || !progress.states().all.iter().any(SlotState::is_updated);
    if node_hooks::faults(progress)
        .iter()
        .any(|it| state::counts(progress.release(), it))
        && is_unproven()
    {
        return 0;
    }
    let reached = progress
        .states()
        .all
        .iter()
        .filter(|entry| entry.is_reached());
    let threshold = progress
        .canary()
        .failure_threshold
        .unwrap_or(Amount::Count(0));
    threshold
        .ceil(reached.count().max(progress.counts().goal))
        .min(MOST_TOLERATED)
}

/// Adds up to `most` faults that are not recorded yet.
fn note_faults(progress: Progress<'_>, most: usize) -> Progress<'_> {
    let release = progress.release();
    let certain = faults::all(&progress).filter(|symptom| !symptom.can_heal);
    let mut new: Vec<_> = certain
        .map(|symptom| symptom.fault)
        .chain(evictions::faults(&progress))
        .chain(flapping::faults(&progress))
        .chain(node_hooks::faults(&progress))
        .filter(|fault| state::counts(release, fault))
        .take(most)
        .collect();
    if progress.scope.view.fresh {
        new.extend(grace::lasting(&progress));
    }
    match new.is_empty() {
        true => progress,
        false => progress.with(|release, _| {
            for fault in new {
                let record = release.slots.edit(&fault.finding.name);
                record.error = None;
                record.failure.get_or_insert(fault);
            }
        }),
    }
}
