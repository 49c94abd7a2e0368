//! Judges a rate: a counter, or the matching lines of a log.
//!
//! There are two rules. A rate that is several times too high fails after three points. A rate that is only over
//! `maxRatio` needs 18. Either must show in each third of those points, so that one burst fails nothing.

use super::comparison::{Comparison, SampledPod, against, rounded};
use super::series::{PodSeries, Point, Series, likely_range};
use crate::checks::answer::CheckResult;

/// Every pod is expected to have this many events a second more than its baseline, which may be zero.
const FLOOR: f64 = 1.0 / 300.0;
/// With no stable pod to show how the fleet has moved, it is taken to have risen this many times.
const UNKNOWN_DRIFT: f64 = 4.0;

/// The limit is this many times higher for a single new pod, whose node may have grown busy by itself.
const ONE_POD: f64 = 1.4;
/// The share of the limit that each third of the points must be over.
const IN_EACH_THIRD: f64 = 0.85;
/// Stable pods that differ by no more than this do not raise the limit.
const USUAL_SPREAD: f64 = 1.5;

/// A fleet that has grown quiet lowers the expected rate to no less than this share of the baseline.
const LEAST_DRIFT: f64 = 0.5;

struct Rule {
    /// The fewest points of a pod that it judges, and the most.
    fewest: usize,
    most: usize,
    /// What it multiplies `maxRatio` by.
    margin: f64,
}

const SUDDEN: Rule = Rule {
    fewest: 3,
    most: 3,
    margin: 6.0,
};
const LASTING: Rule = Rule {
    fewest: 18,
    most: 20,
    margin: 1.0,
};
/// The points that a pass needs.
pub(super) const FEWEST_POINTS: usize = 2;

type Sampled<'a> = (&'a SampledPod, &'a PodSeries);

#[derive(Default, Clone, Copy)]
struct Tally {
    events: f64,
    seconds: f64,
    expected: f64,
}

impl Tally {
    fn plus(self, other: Self) -> Self {
        Self {
            events: self.events + other.events,
            seconds: self.seconds + other.seconds,
            expected: self.expected + other.expected,
        }
    }

    /// The sum of `points`, of a pod that is expected to have `rate`.
    fn of<'p>(points: impl IntoIterator<Item = &'p Point>, rate: impl Fn(&Point) -> f64) -> Self {
        let one = |point: &Point| Self {
            events: point.value,
            seconds: point.seconds,
            expected: rate(point) * point.seconds,
        };
        points
            .into_iter()
            .map(one)
            .fold(Self::default(), Self::plus)
    }

    fn rate(self) -> f64 {
        self.events / self.seconds.max(f64::EPSILON)
    }

    /// Whether the events are over `ratio` times the expected ones by more than chance explains.
    fn is_far_over(self, ratio: f64) -> bool {
        likely_range(self.events)[0] > ratio * self.expected
    }
}

pub(super) fn judge(comparison: &Comparison, series: &Series, new: &[Sampled<'_>]) -> CheckResult {
    let judge = Judge { comparison, series };
    // A pod with no baseline of its own is given a high one, which would hide the others' excess.
    let (known, unknown): (Vec<_>, Vec<_>) = new.iter().partition(|(pod, _)| pod.before.is_some());
    let compared = [known, unknown].into_iter().filter_map(|group| {
        let ratio = comparison.bounds.ratio?;
        Some([SUDDEN, LASTING].map(|rule| judge.compare(&group, &rule, ratio)))
    });
    let bounded = new.iter().map(|sampled| judge.bound(*sampled));
    CheckResult::worst(compared.flatten().chain(bounded))
}

struct Judge<'a> {
    comparison: &'a Comparison,
    series: &'a Series,
}

impl Judge<'_> {
    fn compare(&self, group: &[Sampled<'_>], rule: &Rule, ratio: f64) -> CheckResult {
        let has_enough = |(_, series): &Sampled<'_>| series.points.len() >= rule.fewest;
        let (ripe, young): (Vec<_>, Vec<_>) = group.iter().copied().partition(has_enough);
        let is_over = |pods: &[Sampled<'_>], parts: usize| {
            let alone = if pods.len() == 1 { ONE_POD } else { 1.0 };
            let bar = ratio * rule.margin * self.spread(pods, rule) * alone;
            let parts: Option<Vec<_>> = (0..parts)
                .map(|it| self.tally(pods, rule, it, parts))
                .collect();
            parts.is_some_and(|parts| {
                let whole = parts.iter().copied().fold(Tally::default(), Tally::plus);
                whole.is_far_over(bar)
                    && parts
                        .iter()
                        .all(|it| it.events > bar * IN_EACH_THIRD * it.expected)
            })
        };
        if is_over(&ripe, 3) {
            CheckResult::Failed(self.figures(&ripe, rule))
        } else if is_over(&young, 1) {
            CheckResult::Measuring(format!("so far, {}", self.figures(&young, rule)))
        } else {
            CheckResult::Passed
        }
    }

    /// The sum over `pods` of one of the `parts` into which the rule's points of each are cut. It is `None` if there is
    /// no pod, or nothing to compare with.
    fn tally(&self, pods: &[Sampled<'_>], rule: &Rule, part: usize, parts: usize) -> Option<Tally> {
        let of_pod = |(pod, series): &Sampled<'_>| {
            let points = series.last(rule.most);
            let points = &points[points.len() * part / parts..points.len() * (part + 1) / parts];
            let stable = self.stable(points).into_iter().reduce(Tally::plus);
            let drift = stable.map(|it| it.events / it.expected.max(f64::EPSILON));
            let before = self.comparison.before(pod, |it| it.value);
            let expected = match (before, drift) {
                (Some(before), Some(drift)) => {
                    ((before + FLOOR) * drift.max(self.least_drift(pod))).max(FLOOR)
                }
                (Some(before), None) => (before + FLOOR) * UNKNOWN_DRIFT,
                (None, Some(_)) => (stable?.rate() + FLOOR) * UNKNOWN_DRIFT,
                (None, None) => return None,
            };
            Some(Tally::of(points, |point| expected * point.load))
        };
        pods.iter().filter_map(of_pod).reduce(Tally::plus)
    }

    /// A fleet that has grown quiet lowers what is expected of a pod only if their baselines cover the same time. Those
    /// of older pods may have come from an incident that this pod's predecessor never saw. And a traffic step takes
    /// requests from the stable pods on purpose.
    fn least_drift(&self, pod: &SampledPod) -> f64 {
        let own = pod.before.map_or(0, |it| it.seconds);
        let covers_the_same =
            |it: &PodSeries| it.before.is_some_and(|it| it.seconds <= own + own / 10);
        match self.comparison.load <= 1.0 && self.series.of_stable_pods().all(covers_the_same) {
            true => LEAST_DRIFT,
            false => 1.0,
        }
    }

    /// What each stable pod did while a new pod had `points`, against its baseline.
    fn stable(&self, points: &[Point]) -> Vec<Tally> {
        let Some((first, last)) = points.first().zip(points.last()) else {
            return Vec::new();
        };
        let baseline = self.comparison.baseline.iter().map(|it| it.value);
        let lowest = baseline.reduce(f64::min).unwrap_or(0.0);
        let is_within = |it: &&Point| (first.from..=last.to).contains(&it.from.midpoint(it.to));
        let tally = |series: &PodSeries| {
            let before = series.before.map_or(lowest, |it| it.value);
            Tally::of(series.points.iter().filter(is_within), |_| before + FLOOR)
        };
        let tallies = self.series.of_stable_pods().map(tally);
        tallies.filter(|it| it.seconds > 0.0).collect()
    }

    /// How many times further one stable pod has moved from its baseline than another, beyond chance. It is 1 in a
    /// fleet that moves as one. Where nodes go their own ways, the new pods' nodes may too.
    fn spread(&self, pods: &[Sampled<'_>], rule: &Rule) -> f64 {
        let points = pods.iter().map(|(_, series)| series.last(rule.most));
        let stable = self.stable(&points.max_by_key(Vec::len).unwrap_or_default());
        let moved = |end: usize| {
            stable
                .iter()
                .map(move |it| likely_range(it.events)[end] / it.expected)
        };
        let (highest, lowest) = (
            moved(0).fold(0.0, f64::max),
            moved(1).fold(f64::MAX, f64::min),
        );
        let spread = (highest / lowest / USUAL_SPREAD).max(1.0);
        // Several new pods even each other out.
        spread.powf(1.0 / (pods.len().max(1) as f64).sqrt())
    }

    /// Applies `min` and `max` to the last three points of one pod.
    fn bound(&self, sampled: Sampled<'_>) -> CheckResult {
        let (bounds, points) = (self.comparison.bounds, sampled.1.last(SUDDEN.most));
        let rate = Tally::of(&points, |_| 0.0).rate();
        let broken = match (
            bounds.min.filter(|min| rate < *min),
            bounds.max.filter(|max| rate > *max),
        ) {
            _ if points.len() < FEWEST_POINTS => return CheckResult::Passed,
            (Some(min), _) => format!("The minimum is {min}"),
            (_, Some(max)) => format!("The maximum is {max}"),
            (None, None) => return CheckResult::Passed,
        };
        CheckResult::Failed(format!("{}. {broken}", self.figures(&[sampled], &SUDDEN)))
    }

    fn figures(&self, pods: &[Sampled<'_>], rule: &Rule) -> String {
        let points: Vec<_> = pods.iter().map(|(_, it)| it.last(rule.most)).collect();
        let new = Tally::of(points.iter().flatten(), |_| 0.0);
        let longest = points.iter().max_by_key(|it| it.len());
        let stable = longest.and_then(|it| self.stable(it).into_iter().reduce(Tally::plus));
        let before: Vec<_> = pods
            .iter()
            .filter_map(|(pod, _)| Some(pod.before?.value))
            .collect();
        let before = (!before.is_empty()).then(|| before.iter().sum::<f64>() / before.len() as f64);
        let on = match pods {
            [(pod, _)] => pod.slot.clone(),
            _ => format!("each of {} new pods", pods.len()),
        };
        format!(
            "{} rises by {} a second on {on}{}",
            self.comparison.source.subject(),
            rounded(new.rate()),
            against(stable.map(|it| rounded(it.rate())), before.map(rounded))
        )
    }
}
