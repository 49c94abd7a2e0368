//! Judges whether a new pod's memory leaks.
//!
//! A fresh pod grows too, until it is as large as its node's old pod was. So a leak is growth that does not level off,
//! has passed the old pod's size, and would reach the pod's limit within a day.

use tranche_api::Span;

use super::comparison::SampledPod;
use super::levels::{Judge, Level, MIB};
use super::series::{PodSeries, Point, Reading};
use crate::checks::answer::CheckResult;

const HORIZON: f64 = 24.0 * 3600.0;
/// The fewest points that show a leak: five minutes', at the default interval.
const FEWEST_POINTS: usize = 10;
/// A leak has grown by this much, and is this far past the old pod's size. For a large pod it is a tenth of that size.
const LEAST_GROWTH: f64 = 6.0 * MIB;
/// The age in seconds by which a pod's memory is taken to have settled.
const FULL_GROWN: u64 = 1800;
/// A pod with no limit is taken to have this many times the old pod's size.
const ROOM_WITH_NO_LIMIT: f64 = 10.0;

pub(super) fn judge(memory: &Judge<'_>, pod: &SampledPod, series: &PodSeries) -> CheckResult {
    let (Some((_, Reading::Usage(usage))), Some(old)) = (series.latest, full_size(memory, pod))
    else {
        return CheckResult::Passed;
    };
    let (points, least) = (
        Vec::from(series.points.clone()),
        LEAST_GROWTH.max(old / 10.0),
    );
    let old = old * points.iter().map(|it| it.load).fold(1.0, f64::max);
    let limit = usage.limit.unwrap_or(ROOM_WITH_NO_LIMIT * old);
    let seconds_left = |rate: f64| {
        Some((limit - usage.memory).max(0.0) / rate).filter(|it| rate > 0.0 && *it < HORIZON)
    };
    let describe = |rate: f64, left: f64| {
        let goal = match usage.limit {
            Some(_) => format!("its limit of {}", Level::Memory.words(limit)),
            None => "ten times the old pod's size".into(),
        };
        format!(
            "{}. It grows by {} a minute, and would reach {goal} in {}",
            memory.figures(pod, series),
            Level::Memory.words(60.0 * rate),
            Span::seconds((left / 60.0).ceil() as u64 * 60)
        )
    };
    if let [.., earlier, _, latest] = points[..]
        && points.len() < FEWEST_POINTS
    {
        // Wait for the points that a verdict needs, if this pace would give one by then.
        let rise = latest.value - earlier.value;
        let rate = rise / (latest.to - earlier.to);
        let ahead = rise / 2.0 * FEWEST_POINTS as f64;
        return match seconds_left(rate)
            .filter(|_| ahead > least && latest.value + ahead > old + least)
        {
            Some(left) => CheckResult::Measuring(format!("so far, {}", describe(rate, left))),
            None => CheckResult::Passed,
        };
    }
    // The shortest stretch finds a leak that begins late, and the longest a slow one.
    let stretches = [
        FEWEST_POINTS,
        2 * FEWEST_POINTS,
        points.len().max(FEWEST_POINTS),
    ];
    let rate = stretches.into_iter().find_map(|length| {
        let stretch = &points[points.len().checked_sub(length)?..];
        steady_rate(stretch, least).filter(|_| lowest(&stretch[2 * length / 3..]) > old + least)
    });
    match rate.and_then(|rate| Some((rate, seconds_left(rate)?))) {
        Some((rate, left)) => CheckResult::Failed(describe(rate, left)),
        None => CheckResult::Passed,
    }
}

/// How large the old pod was, or would have become. After a rollback, the next canary's old pod is itself fresh.
fn full_size(memory: &Judge<'_>, pod: &SampledPod) -> Option<f64> {
    let own = memory.own_level(pod);
    let stable = memory
        .highest_stable()
        .filter(|_| pod.before.is_none_or(|it| it.seconds < FULL_GROWN));
    own.into_iter().chain(stable).reduce(f64::max)
}

/// The bytes a second by which `points` grow, if they have grown by `least` at an even pace. It compares the lowest
/// point of each third, so that the ups and downs of a garbage collector do not count.
fn steady_rate(points: &[Point], least: f64) -> Option<f64> {
    let third = points.len() / 3;
    let points = &points[points.len() - 3 * third..];
    let [first, second, last] = [0, 1, 2].map(|it| lowest(&points[it * third..][..third]));
    let (early, late) = (second - first, last - second);
    let seconds = points.get(2 * third)?.to - points.get(third)?.to;
    (early + late > least && late > 0.6 * early && early > 0.4 * late).then_some(late / seconds)
}

fn lowest(points: &[Point]) -> f64 {
    points.iter().map(|it| it.value).fold(f64::MAX, f64::min)
}
