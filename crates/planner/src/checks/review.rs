//! Decides which checks to ask, and turns their answers into `status.release.checks`.

use jiff::Timestamp;
use tranche_api::{Check, CheckState, CheckStatus, Span};
use tranche_protocol::text::digest;

use super::answer::CheckResult;
use super::kinds;
use super::readings::source::Source;
use super::readings::{baseline, sampling};
use super::request::CheckRequest;
use crate::release::gates;
use crate::release::progress::Progress;
use crate::release::slot_states::SlotState;

const DEFAULT_INTERVAL: Span = Span::seconds(30);

/// The cause that a verdict records when the check with this name fails the release.
pub(crate) fn cause(name: &str) -> String {
    format!("CheckFailed/{name}")
}

/// Updates the status of each check from the answers so far.
pub(crate) fn review(progress: Progress<'_>) -> Progress<'_> {
    let progress = baseline::note(progress);
    let checks = in_force(&progress).iter();
    let statuses = checks.map(|check| status(&progress, check)).collect();
    progress.noting(|release| release.checks = statuses)
}

/// The requests that the controller should keep repeating. Two Prometheus checks with the same query and bounds share a
/// round, and so one request, at the shorter interval.
pub(crate) fn requests(progress: &Progress<'_>) -> Vec<CheckRequest> {
    let ask = |check: &Check| {
        Some(CheckRequest {
            kind: kinds::of(progress, check, interval(check))?,
            round: round(progress, check),
            interval: Some(interval(check)),
        })
    };
    let mut requests: Vec<_> = asked(progress).filter_map(ask).collect();
    requests.sort_by(|one, other| (&one.round, one.interval).cmp(&(&other.round, other.interval)));
    requests.dedup_by(|one, other| one.round == other.round);
    requests
}

/// The checks to ask now. No check is asked until a new pod is available, and a waived check is not asked.
fn asked<'a>(progress: &Progress<'a>) -> impl Iterator<Item = &'a Check> {
    in_force(progress)
        .iter()
        .filter(move |check| waiver(progress, check).is_none() && is_measurable(progress))
}

fn is_measurable(progress: &Progress<'_>) -> bool {
    progress.states().all.iter().any(SlotState::is_updated)
}

fn interval(check: &Check) -> Span {
    check
        .interval
        .unwrap_or(DEFAULT_INTERVAL)
        .max(Span::seconds(1))
}

fn in_force<'a>(progress: &Progress<'a>) -> &'a [Check] {
    match progress.release().rollback {
        true => &[],
        false => &progress.canary().checks,
    }
}

/// The ID of the check's current round. An answer counts only for the round that it was asked in. Reaching the gate
/// begins a new round, so a pass from before the step's pods were in place cannot open the gate.
fn round(progress: &Progress<'_>, check: &Check) -> String {
    let release = progress.release();
    let asks = match &check.prometheus {
        Some(measure) => serde_json::json!(measure),
        // The other kinds of check measure the present moment, not a range of time. So the end of the pause, or an
        // approval, also begins a new round.
        None => {
            let is_over = gates::is_approved(progress)
                || due(progress).is_some_and(|due| due <= progress.scope.now);
            serde_json::json!([check, is_over])
        }
    };
    let question = serde_json::json!([
        release.id,
        release.attempt,
        release.step,
        release.gate_since,
        asks
    ]);
    digest(&question.to_string())
}

/// When the step's pause ends, if any check begins a new round then. Prometheus checks do not.
pub(crate) fn due(progress: &Progress<'_>) -> Option<Timestamp> {
    in_force(progress)
        .iter()
        .find(|check| check.prometheus.is_none())?;
    progress.pause_until()
}

fn waiver(progress: &Progress<'_>, check: &Check) -> Option<&'static str> {
    let compares = ["{{otherNodes}}", "{{otherPods}}", "{{otherRevisions}}"]
        .iter()
        .any(|name| check.prometheus.iter().any(|it| it.query.contains(name)));
    let states = progress.states();
    if progress.release().overridden.contains(&cause(&check.name)) {
        Some("overridden by retry")
    } else if compares && progress.current().old_pods().is_empty() {
        Some("no old pod is left to compare with")
    } else if check.other_pods.is_some() && kinds::other_nodes(progress).is_empty() {
        Some("no node without a new pod is left to compare with")
    } else if Source::of(check).is_some_and(|(source, bounds)| {
        !bounds.are_absolute()
            && !progress.release().baselines.contains_key(&source.digest())
            && !sampling::has_stable_pods(progress)
    }) {
        Some("no stable pod has been available to compare with")
    } else if !states.all.iter().any(SlotState::is_reached) && progress.counts().goal == 0 {
        Some("there is no new pod to measure")
    } else {
        None
    }
}

fn status(progress: &Progress<'_>, check: &Check) -> CheckStatus {
    let round = round(progress, check);
    let mut stored = progress.release().checks.iter();
    let mut status = match stored.find(|status| status.name == check.name) {
        Some(status) if status.round == round && status.result != CheckState::Waived => {
            status.clone()
        }
        earlier => CheckStatus {
            name: check.name.clone(),
            round,
            failures: earlier.map_or(0, |status| status.failures),
            ..CheckStatus::default()
        },
    };
    let answer = progress.scope.view.answer(&status.round);
    let latest = answer.map(|it| (it.result.clone(), it.taken));
    // A check is no longer asked once no new pod is available, so its last pass lapses then too.
    let latest = latest.filter(|(it, _)| *it != CheckResult::Passed || is_measurable(progress));
    status.measuring = matches!(latest, Some((CheckResult::Measuring(_), _)));
    match (waiver(progress, check), latest) {
        (Some(why), _) => (status.result, status.message) = (CheckState::Waived, why.into()),
        (None, Some((result, taken))) => note(result, taken, &mut status),
        // A stored pass with no answer in memory, as after a controller restart, may be of any age. Wait for a new one.
        (None, None) if status.result == CheckState::Passed => status.result = CheckState::Pending,
        (None, None) => {}
    }
    status
}

fn note(result: CheckResult, taken: Timestamp, status: &mut CheckStatus) {
    (status.result, status.message) = match result {
        CheckResult::Passed => (CheckState::Passed, String::new()),
        CheckResult::Failed(why) => (CheckState::Failed, why),
        CheckResult::Pending(why) | CheckResult::Refused(why) | CheckResult::Measuring(why) => {
            (CheckState::Pending, why)
        }
        CheckResult::Measured(_) => (CheckState::Pending, String::new()),
        CheckResult::Error(why) => (CheckState::Error, why),
        CheckResult::NotRun(why) | CheckResult::Suspended(why) | CheckResult::Waived(why) => {
            (CheckState::NotRun, why)
        }
    };
    if status.result == CheckState::Failed && status.failed_at != Some(taken) {
        status.failures = status.failures.saturating_add(1);
        status.failed_at = Some(taken);
    }
}
