//! A check's result from its readings so far. A pod that gives no reading is never a pass.

use jiff::Timestamp;
use tranche_api::Span;

use super::comparison::{Comparison, SampledPod};
use super::levels::{self, Level};
use super::series::{PodSeries, Reading, Series};
use super::source::Source;
use super::{growth, rates};
use crate::checks::answer::CheckResult;

/// How long metrics-server may take to know a new pod. It needs two measurements, which are 60 s apart by default.
pub const FIRST_USAGE_WITHIN: Span = Span::seconds(180);

pub fn judge(comparison: &Comparison, series: &Series, now: Timestamp) -> CheckResult {
    let new = answering(&comparison.new, series);
    let Some((_, reading)) = new.iter().find_map(|(_, it)| it.latest) else {
        return silence(comparison, series, now)
            .unwrap_or(CheckResult::Error("there is no new pod to read".into()));
    };
    let at = |level| levels::Judge {
        comparison,
        series,
        level,
    };
    let (results, fewest) = match reading {
        Reading::Total(_) | Reading::Count { .. } => (
            vec![rates::judge(comparison, series, &new)],
            rates::FEWEST_POINTS,
        ),
        Reading::Gauge(_) => (vec![at(Level::Gauge).judge(&new)], levels::FEWEST_POINTS),
        Reading::Usage(_) => {
            let memory = at(Level::Memory);
            let leaks = new.iter().map(|(pod, it)| growth::judge(&memory, pod, it));
            let leaks = levels::of_a_third(leaks.collect());
            (
                vec![leaks, memory.judge(&new), at(Level::Cpu).judge(&new)],
                levels::FEWEST_POINTS,
            )
        }
    };
    let young = new.iter().filter(|(_, it)| it.points.len() < fewest);
    let are_all_young = young.clone().count() == new.len();
    let awaited = young
        .into_iter()
        .find(|(pod, _)| are_all_young || pod.began <= comparison.awaits_pods_until);
    let awaited = awaited
        .map(|(pod, _)| CheckResult::Measuring(format!("it needs more readings of {}", pod.slot)));
    CheckResult::worst(
        results
            .into_iter()
            .chain(silence(comparison, series, now))
            .chain(awaited),
    )
}

fn answering<'a>(
    pods: &'a [SampledPod],
    series: &'a Series,
) -> Vec<(&'a SampledPod, &'a PodSeries)> {
    let all = pods
        .iter()
        .filter_map(|pod| Some((pod, series.pods.get(&pod.uid)?)));
    all.filter(|(_, it)| it.silence.is_none()).collect()
}

/// What to make of the pods that gave no reading. That is held against the revision only if other pods can be read,
/// and the old pod in the same slot could.
fn silence(comparison: &Comparison, series: &Series, now: Timestamp) -> Option<CheckResult> {
    let why = |pod: &SampledPod| {
        let why = series.pods.get(&pod.uid)?.silence.as_ref()?;
        Some(format!("pod {} gives no reading: {why}", pod.name))
    };
    let [new_answer, stable_answer] =
        [&comparison.new, &comparison.stable].map(|it| !answering(it, series).is_empty());
    let of_new_pod = |pod: &SampledPod| {
        let why = why(pod)?;
        let could_be_read = pod.before.is_some() || !comparison.on_nodes;
        if comparison.source == Source::Usage && now < FIRST_USAGE_WITHIN.after(pod.began) {
            (pod.began <= comparison.awaits_pods_until || !new_answer)
                .then_some(CheckResult::Measuring(why))
        } else if could_be_read && (new_answer || stable_answer) {
            Some(CheckResult::Error(why))
        } else {
            (!new_answer).then_some(CheckResult::NotRun(why))
        }
    };
    // Stable pods that lack a metric which only the new revision has can still be judged by `min` and `max`.
    let needs_stable = comparison.bounds.ratio.is_some() && !comparison.bounds.are_absolute();
    let of_stable = comparison
        .stable
        .iter()
        .find_map(why)
        .filter(|_| needs_stable && !stable_answer);
    let has_reference = !comparison.baseline.is_empty()
        || !comparison.stable.is_empty()
        || series.of_stable_pods().any(|it| !it.points.is_empty());
    let of_stable = of_stable.or((needs_stable && !has_reference)
        .then(|| "no stable pod gave a reading to compare with".into()));
    let results = of_stable
        .map(CheckResult::NotRun)
        .into_iter()
        .chain(comparison.new.iter().filter_map(of_new_pod));
    results.min_by_key(CheckResult::rank)
}
