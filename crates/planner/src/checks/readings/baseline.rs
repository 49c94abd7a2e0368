//! Takes the baseline before a release replaces a pod. It is stored in the status, as it cannot be asked for again.

use tranche_api::Reason;

use super::comparison::BaselineRequest;
use super::sampling;
use super::source::Source;
use crate::checks::answer::CheckResult;
use crate::checks::request::{CheckKind, CheckRequest};
use crate::release::gates::gate::{Awaited, Gate};
use crate::release::progress::Progress;

fn sources<'a>(progress: &Progress<'a>) -> impl Iterator<Item = Source> + use<'a> {
    let checks = progress.canary().checks.iter();
    checks.filter_map(|check| Some(Source::of(check)?.0))
}

/// The sources that have no baseline yet, while there are pods to take one from.
fn lacking(progress: &Progress<'_>) -> Vec<Source> {
    let release = progress.release();
    let mut lacking: Vec<_> = sources(progress)
        .filter(|it| !release.rollback && !release.baselines.contains_key(&it.digest()))
        .collect();
    if !lacking.is_empty() && !sampling::has_stable_pods(progress) {
        lacking.clear();
    }
    lacking
}

fn round(progress: &Progress<'_>, source: &Source) -> String {
    format!("{}/{}", progress.release().id, source.digest())
}

/// Stores each baseline that has been answered, and drops those that no check reads any more.
pub(crate) fn note(progress: Progress<'_>) -> Progress<'_> {
    let mut answered = Vec::new();
    for source in sources(&progress) {
        let answer = progress.scope.view.answer(&round(&progress, &source));
        let baseline = answer.and_then(|it| match &it.result {
            CheckResult::Measured(baseline) => Some(baseline.clone()),
            _ => None,
        });
        answered.push((source.digest(), baseline));
    }
    progress.noting(|release| {
        let stored = std::mem::take(&mut release.baselines);
        let keep = |(digest, answer): (String, Option<_>)| {
            let baseline = stored.get(&digest).cloned().or(answer)?;
            Some((digest, baseline))
        };
        release.baselines = answered.into_iter().filter_map(keep).collect();
    })
}

/// The controller answers even if no pod does, so pods that cannot be read do not hold a fix back.
pub(crate) fn gate(progress: &Progress<'_>) -> Gate {
    match lacking(progress).is_empty() {
        true => Gate::Open,
        false => Gate::wait(
            Awaited::ExternalBlocker,
            Reason::Measuring,
            "reading the old pods, for the checks to compare the new ones with",
        ),
    }
}

pub(crate) fn requests(progress: &Progress<'_>) -> Vec<CheckRequest> {
    let pods = sampling::for_baseline(progress);
    let ask = |source: Source| CheckRequest {
        round: round(progress, &source),
        kind: CheckKind::Baseline(BaselineRequest {
            source,
            pods: pods.clone(),
        }),
        interval: None,
    };
    let mut requests: Vec<_> = lacking(progress).into_iter().map(ask).collect();
    requests.sort_by(|one, other| one.round.cmp(&other.round));
    requests.dedup_by(|one, other| one.round == other.round);
    requests
}
