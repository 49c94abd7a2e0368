//! Judges a level: a gauge, CPU or memory.
//!
//! A new pod's level is too high if it stays over `maxRatio` times the expected one. The check fails once that is true
//! of a third of the new pods, as one node among many may have grown busy by itself.

use tranche_api::Figure;

use super::comparison::{Comparison, SampledPod, against, rounded};
use super::series::{PodSeries, Point, Series};
use crate::checks::answer::CheckResult;

/// The points that a pass needs, and that must be beyond an absolute bound.
pub(super) const FEWEST_POINTS: usize = 3;
/// The stable pods' last points that a new pod is compared with.
const STABLE_POINTS: usize = 20;
pub(super) const MIB: f64 = 1024.0 * 1024.0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Level {
    Gauge,
    Cpu,
    Memory,
}

impl Level {
    fn of(self, point: &Point) -> f64 {
        match self {
            Self::Cpu => point.cpu,
            Self::Gauge | Self::Memory => point.value,
        }
    }

    fn before(self, figure: &Figure) -> f64 {
        match self {
            Self::Cpu => figure.cpu.unwrap_or(0.0),
            Self::Gauge | Self::Memory => figure.value,
        }
    }

    /// How far over the expected level is always harmless, and for how many points a level must be too high. A fresh
    /// pod often works hard for its first minutes.
    fn tolerance(self) -> (f64, usize) {
        match self {
            Self::Gauge => (0.0, FEWEST_POINTS),
            Self::Cpu => (0.1, 8),
            Self::Memory => (32.0 * MIB, 4),
        }
    }

    pub fn words(self, level: f64) -> String {
        match self {
            Self::Gauge => rounded(level),
            Self::Cpu => format!("{:.0}m", 1000.0 * level),
            Self::Memory => format!("{}Mi", rounded(level / MIB)),
        }
    }
}

pub(super) struct Judge<'a> {
    pub comparison: &'a Comparison,
    pub series: &'a Series,
    pub level: Level,
}

impl Judge<'_> {
    pub fn judge(&self, new: &[(&SampledPod, &PodSeries)]) -> CheckResult {
        let compared = new.iter().map(|(pod, series)| self.compare(pod, series));
        let bounded = new.iter().map(|(pod, series)| self.bound(pod, series));
        CheckResult::worst(bounded.chain([of_a_third(compared.collect())]))
    }

    /// The pod's own baseline, raised by as much as the stable pods have risen from theirs.
    pub fn own_level(&self, pod: &SampledPod) -> Option<f64> {
        let pair = |it: &PodSeries| {
            Some((
                self.level.before(&it.before?),
                self.level.of(it.points.back()?),
            ))
        };
        let pairs = self.series.of_stable_pods().filter_map(pair);
        let (then, now) = pairs.fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        let drift = if then > 0.0 {
            (now / then).max(1.0)
        } else {
            1.0
        };
        let before = self.comparison.before(pod, |it| self.level.before(it));
        before.map(|it| it.max(it * drift))
    }

    /// The highest level that a stable pod has had of late.
    pub fn highest_stable(&self) -> Option<f64> {
        let points = self
            .series
            .of_stable_pods()
            .flat_map(|it| it.last(STABLE_POINTS));
        points.map(|it| self.level.of(&it)).reduce(f64::max)
    }

    fn compare(&self, pod: &SampledPod, series: &PodSeries) -> CheckResult {
        let references = [self.own_level(pod), self.highest_stable()];
        let expected = references.into_iter().flatten().reduce(f64::max);
        let Some((expected, ratio)) = expected.zip(self.comparison.bounds.ratio) else {
            return CheckResult::Passed;
        };
        let (harmless, lasting) = self.level.tolerance();
        let is_over = |point: &&Point| {
            let allowed = (expected.abs() * (ratio * point.load - 1.0)).max(harmless);
            self.level.of(point) > expected + allowed
        };
        match series.points.iter().rev().take_while(is_over).count() {
            0 => CheckResult::Passed,
            over if over < lasting => {
                CheckResult::Measuring(format!("so far, {}", self.figures(pod, series)))
            }
            _ => CheckResult::Failed(self.figures(pod, series)),
        }
    }

    fn bound(&self, pod: &SampledPod, series: &PodSeries) -> CheckResult {
        let bounds = self.comparison.bounds;
        let max = if self.level == Level::Cpu {
            bounds.max_cpu
        } else {
            bounds.max
        };
        let broken = |point: &Point| {
            let (level, words) = (self.level.of(point), |it| self.level.words(it));
            let low = bounds.min.filter(|min| level < *min);
            let high = max.filter(|max| level > *max);
            (low.map(|min| format!("The minimum is {}", words(min))))
                .or(high.map(|max| format!("The maximum is {}", words(max))))
        };
        let broken: Vec<_> = series.points.iter().rev().map_while(broken).collect();
        let Some(latest) = broken.first() else {
            return CheckResult::Passed;
        };
        let figures = format!("{}. {latest}", self.figures(pod, series));
        match broken.len() < FEWEST_POINTS {
            true => CheckResult::Measuring(format!("so far, {figures}")),
            false => CheckResult::Failed(figures),
        }
    }

    pub fn figures(&self, pod: &SampledPod, series: &PodSeries) -> String {
        let (level, latest) = (self.level, |it: &PodSeries| {
            Some(self.level.of(it.points.back()?))
        });
        let stable = self
            .series
            .of_stable_pods()
            .filter_map(latest)
            .reduce(f64::max);
        format!(
            "{} is {} on {}{}",
            if level == Level::Cpu {
                "CPU"
            } else {
                self.comparison.source.subject()
            },
            level.words(latest(series).unwrap_or_default()),
            pod.slot,
            against(
                stable.map(|it| format!("at most {}", level.words(it))),
                pod.before.map(|it| level.words(level.before(&it)))
            )
        )
    }
}

/// The result that at least a third of the pods have, or a worse one. Of 4 pods, that is the second worst.
pub(super) fn of_a_third(mut results: Vec<CheckResult>) -> CheckResult {
    results.sort_by_key(CheckResult::rank);
    let place = results.len().div_ceil(3).saturating_sub(1);
    results
        .into_iter()
        .nth(place)
        .unwrap_or(CheckResult::Passed)
}
