//! Checks: what to ask, and what the answers come to.

use jiff::Timestamp;
use tranche_api::{Check, CheckState, CheckStatus, Measure, Span};
use tranche_protocol::text::digest;

use super::answer::CheckResult;
use super::request::CheckRequest;
use super::{kinds, prometheus};
use crate::decision::contribution::MetricQuery;
use crate::release::gates;
use crate::release::progress::Progress;
use crate::release::slot_states::SlotState;

const DEFAULT_INTERVAL: Span = Span::seconds(30);

/// The cause of a verdict that this check brought about.
pub(crate) fn cause(name: &str) -> String {
    format!("CheckFailed/{name}")
}

/// Takes in the answers so far.
pub(crate) fn review(progress: Progress<'_>) -> Progress<'_> {
    let checks = in_force(&progress).iter();
    let statuses = checks.map(|check| status(&progress, check)).collect();
    progress.with_checks(statuses)
}

/// What to keep asking Prometheus.
pub(crate) fn queries(progress: &Progress<'_>) -> Vec<MetricQuery> {
    let (namespace, revision) = (
        &progress.scope.rollout.metadata.namespace,
        &progress.release().revision,
    );
    let ask = |check: &Check| {
        Some(MetricQuery {
            query: prometheus::render(
                &check.prometheus.as_ref()?.query,
                namespace,
                revision,
                progress.states(),
                &progress.current().old_pods(),
            ),
            check: check.name.clone(),
            round: round(progress, check),
            interval: interval(check),
        })
    };
    asked(progress).filter_map(ask).collect()
}

/// What the other checks keep asking.
pub(crate) fn questions(progress: &Progress<'_>) -> Vec<CheckRequest> {
    let ask = |check: &Check| {
        Some(CheckRequest {
            subject: kinds::subject(progress, check)?,
            round: round(progress, check),
            interval: Some(interval(check)),
        })
    };
    asked(progress)
        .filter(|check| check.prometheus.is_none())
        .filter_map(ask)
        .collect()
}

/// None is asked until a new pod is available.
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

/// An answer counts only for the round that it was asked in. Reaching the gate begins a new
/// one, so a pass from before the step's pods were in place opens nothing.
fn round(progress: &Progress<'_>, check: &Check) -> String {
    let release = progress.release();
    let asks = match &check.prometheus {
        Some(measure) => serde_json::json!(measure),
        // These tell of the present and not of a range, so the end of the pause begins a round too.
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

/// When the end of the pause begins a round.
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
    let view = progress.scope.view;
    let latest = match &check.prometheus {
        Some(measure) => {
            let mut samples = view.samples.iter();
            let sample = samples.find(|it| it.check == check.name && it.round == status.round);
            sample.map(|it| (compare(measure, &it.value), it.taken))
        }
        None => {
            let answer = view.answers.iter().find(|it| it.round == status.round);
            answer.map(|it| (it.result.clone(), it.taken))
        }
    };
    // The question ends with the last available pod, and a pass goes with it.
    let latest = latest.filter(|(it, _)| *it != CheckResult::Passed || is_measurable(progress));
    match (waiver(progress, check), latest) {
        (Some(why), _) => (status.result, status.message) = (CheckState::Waived, why.into()),
        (None, Some((result, taken))) => note(result, taken, &mut status),
        // A pass from before a restart may be of any age.
        (None, None) if status.result == CheckState::Passed => status.result = CheckState::Pending,
        (None, None) => {}
    }
    status
}

fn compare(Measure { min, max, .. }: &Measure, answer: &Result<f64, String>) -> CheckResult {
    match *answer {
        Err(ref why) => CheckResult::Error(why.clone()),
        Ok(value) if value.is_nan() => CheckResult::Error("the answer is NaN".into()),
        Ok(value) => match (
            min.filter(|min| value < *min),
            max.filter(|max| value > *max),
        ) {
            (Some(min), _) => CheckResult::Failed(format!("{value} is below the minimum of {min}")),
            (_, Some(max)) => CheckResult::Failed(format!("{value} is above the maximum of {max}")),
            (None, None) => CheckResult::Passed,
        },
    }
}

fn note(result: CheckResult, taken: Timestamp, status: &mut CheckStatus) {
    (status.result, status.message) = match result {
        CheckResult::Passed => (CheckState::Passed, String::new()),
        CheckResult::Failed(why) => (CheckState::Failed, why),
        CheckResult::Pending(why) | CheckResult::Refused(why) => (CheckState::Pending, why),
        CheckResult::Error(why) | CheckResult::Waived(why) => (CheckState::Error, why),
    };
    if status.result == CheckState::Failed && status.failed_at != Some(taken) {
        status.failures = status.failures.saturating_add(1);
        status.failed_at = Some(taken);
    }
}
