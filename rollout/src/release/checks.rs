//! Metric checks: what to ask, and what the answers come to.

use super::progress::Progress;
use super::promql;
use crate::api::{Check, CheckResult, CheckStatus, Span};
use crate::decision::MetricQuery;
use crate::slot_states::SlotState;
use crate::snapshot::Sample;
use crate::text::digest;

const DEFAULT_INTERVAL: Span = Span::seconds(30);

/// The cause of a verdict that this check brought about.
pub(super) fn cause(name: &str) -> String {
    format!("CheckFailed/{name}")
}

/// Takes in the answers so far.
pub(super) fn review(progress: Progress<'_>) -> Progress<'_> {
    let checks = in_force(&progress).iter();
    let statuses = checks.map(|check| status(&progress, check)).collect();
    progress.with_checks(statuses)
}

/// The questions to keep asking. There are none until a new pod is available.
pub(super) fn queries(progress: &Progress<'_>) -> Vec<MetricQuery> {
    let (states, namespace) = (
        progress.states(),
        &progress.scope.rollout.metadata.namespace,
    );
    let revision = &progress.release().revision;
    let ask = |check: &Check| MetricQuery {
        check: check.name.clone(),
        round: round(progress, check),
        query: promql::render(&check.prometheus.query, namespace, revision, states),
        interval: check
            .interval
            .unwrap_or(DEFAULT_INTERVAL)
            .max(Span::seconds(1)),
    };
    let measurable = || states.all.iter().any(SlotState::is_updated);
    in_force(progress)
        .iter()
        .filter(|check| waiver(progress, check).is_none() && measurable())
        .map(ask)
        .collect()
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
    let question = serde_json::json!([
        release.id,
        release.attempt,
        release.step,
        release.gate_since,
        check.prometheus
    ]);
    digest(&question.to_string())
}

fn waiver(progress: &Progress<'_>, check: &Check) -> Option<&'static str> {
    let compares = ["{{otherNodes}}", "{{otherPods}}", "{{otherRevisions}}"]
        .iter()
        .any(|name| check.prometheus.query.contains(name));
    let states = progress.states();
    if progress.release().overridden.contains(&cause(&check.name)) {
        Some("overridden by retry")
    } else if compares && states.old().next().is_none() {
        Some("no old pod is left to compare with")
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
        Some(status) if status.round == round && status.result != CheckResult::Waived => {
            status.clone()
        }
        earlier => CheckStatus {
            name: check.name.clone(),
            round,
            failures: earlier.map_or(0, |status| status.failures),
            ..CheckStatus::default()
        },
    };
    let mut samples = progress.scope.snapshot.samples.iter();
    let sample = samples.find(|sample| sample.check == check.name && sample.round == status.round);
    match (waiver(progress, check), sample) {
        (Some(why), _) => (status.result, status.message) = (CheckResult::Waived, why.into()),
        (None, Some(sample)) => judge(check, sample, &mut status),
        // A pass from before a restart may be of any age.
        (None, None) if status.result == CheckResult::Passed => {
            status.result = CheckResult::Pending
        }
        (None, None) => {}
    }
    status
}

fn judge(check: &Check, sample: &Sample, status: &mut CheckStatus) {
    let (min, max) = (check.prometheus.min, check.prometheus.max);
    (status.result, status.message) = match sample.value {
        Err(ref why) => (CheckResult::Error, why.clone()),
        Ok(value) if value.is_nan() => (CheckResult::Error, "the answer is NaN".into()),
        Ok(value) => match (
            min.filter(|min| value < *min),
            max.filter(|max| value > *max),
        ) {
            (Some(min), _) => (
                CheckResult::Failed,
                format!("{value} is below the minimum of {min}"),
            ),
            (_, Some(max)) => (
                CheckResult::Failed,
                format!("{value} is above the maximum of {max}"),
            ),
            (None, None) => (CheckResult::Passed, String::new()),
        },
    };
    if status.result == CheckResult::Failed && status.failed_at != Some(sample.taken) {
        status.failures = status.failures.saturating_add(1);
        status.failed_at = Some(sample.taken);
    }
}
