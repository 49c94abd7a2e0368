//! The readings that one check has of its sampled pods. They are kept only in memory.

use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;
use tranche_api::{Figure, Span};

use super::comparison::{Comparison, SampledPod};

/// The most points that are kept of a pod: half an hour's, at the default interval.
const MOST_POINTS: usize = 60;
/// How long a counter is watched for its baseline.
pub const COUNTER_WATCH: Span = Span::seconds(10);

/// One answer from one pod.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reading {
    /// A counter's value.
    Total(f64),
    /// So many events in so many seconds, which ended with the reading.
    Count {
        events: f64,
        seconds: f64,
    },
    Gauge(f64),
    Usage(Usage),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Usage {
    /// When it was measured, by the node's clock. metrics-server repeats one measurement until it has the next.
    pub measured: Timestamp,
    pub cpu: f64,
    pub memory: f64,
    /// The pod's memory limit.
    pub limit: Option<f64>,
}

/// What a pod did between two readings. Times are seconds since 1970.
#[derive(Debug, Clone, Copy)]
pub(super) struct Point {
    pub from: f64,
    pub to: f64,
    /// For a rate, the events in `seconds`. Otherwise the level at `to`.
    pub value: f64,
    /// For a rate, how much of the time was observed. A long log is read only in part.
    pub seconds: f64,
    pub cpu: f64,
    /// The comparison's `load` at the time.
    pub load: f64,
}

#[derive(Debug, Default)]
pub(super) struct PodSeries {
    pub points: VecDeque<Point>,
    pub latest: Option<(Timestamp, Reading)>,
    /// Why the last attempt gave no reading.
    pub silence: Option<String>,
    pub is_stable: bool,
    pub before: Option<Figure>,
}

#[derive(Debug, Default)]
pub struct Series {
    /// By the pod's UID.
    pub(super) pods: BTreeMap<String, PodSeries>,
}

/// How long metrics-server may repeat one measurement. It measures every 60 s by default.
const STALE_AFTER: Span = Span::seconds(180);

impl Series {
    /// When `pod` last gave a reading.
    pub fn read_at(&self, pod: &SampledPod) -> Option<Timestamp> {
        Some(self.pods.get(&pod.uid)?.latest?.0)
    }

    /// The sampled pods to read now. A new round asks at once, and must not cut a pod's interval short.
    pub fn due<'c>(&self, comparison: &'c Comparison, now: Timestamp) -> Vec<&'c SampledPod> {
        let half = comparison.interval.seconds as f64 / 2.0;
        let is_due = |at: Timestamp| now.duration_since(at).as_secs_f64() >= half;
        comparison
            .sampled()
            .filter(|pod| self.read_at(pod).is_none_or(is_due))
            .collect()
    }

    pub fn record(
        &mut self,
        comparison: &Comparison,
        pod: &SampledPod,
        now: Timestamp,
        answer: Result<Reading, String>,
    ) {
        let series = self.pods.entry(pod.uid.clone()).or_default();
        (series.is_stable, series.before) = (comparison.stable.contains(pod), pod.before);
        series.silence = answer
            .and_then(|it| series.add(it, now, comparison.load))
            .err();
    }

    /// Forgets the pods that are no longer sampled. A stable pod's points stay for as long as new pods' points of the
    /// same time do.
    pub fn forget_others(&mut self, comparison: &Comparison, now: Timestamp) {
        let kept = Span::seconds(
            comparison
                .interval
                .seconds
                .saturating_mul(MOST_POINTS as u64),
        );

        self.pods.retain(|uid, series| {
            comparison.sampled().any(|pod| pod.uid == *uid)
                || series.is_stable && series.latest.is_some_and(|(at, _)| now < kept.after(at))
        });
    }

    pub(super) fn of_stable_pods(&self) -> impl Iterator<Item = &PodSeries> {
        self.pods.values().filter(|it| it.is_stable)
    }
}

impl PodSeries {
    fn add(&mut self, reading: Reading, now: Timestamp, load: f64) -> Result<(), String> {
        let (from, earlier) = self.latest.map_or((now, None), |(at, it)| (at, Some(it)));
        let [from_second, to] = [from, now].map(|it| it.as_millisecond() as f64 / 1000.0);
        let level = |value, cpu| Point {
            from: from_second,
            to,
            value,
            seconds: to - from_second,
            cpu,
            load,
        };
        let point = match (reading, earlier) {
            (Reading::Usage(usage), Some(Reading::Usage(last)))
                if usage.measured == last.measured =>
            {
                return match STALE_AFTER.after(from) <= now {
                    true => Err("its usage has not been measured for three minutes".into()),
                    false => Ok(()),
                };
            }
            (Reading::Usage(usage), _) => Some(level(usage.memory, usage.cpu)),
            (Reading::Gauge(value), _) => Some(level(value, 0.0)),
            // A counter that falls has been reset, as by a restart.
            (Reading::Total(total), Some(Reading::Total(last))) if total >= last => {
                Some(level(total - last, 0.0))
            }
            (Reading::Count { events, seconds }, Some(_)) => Some(Point {
                seconds,
                ..level(events, 0.0)
            }),
            // What a pod counted before its first reading includes its start.
            (Reading::Total(_) | Reading::Count { .. }, _) => None,
        };
        self.latest = Some((now, reading));
        self.points.extend(point);
        if self.points.len() > MOST_POINTS {
            self.points.pop_front();
        }
        Ok(())
    }

    /// The last `count` points, or all of them if there are fewer.
    pub fn last(&self, count: usize) -> Vec<Point> {
        let skipped = self.points.len().saturating_sub(count);
        self.points.iter().skip(skipped).copied().collect()
    }
}

impl Reading {
    /// This reading of an old pod as its baseline. A counter needs [`counter_baseline`] instead.
    pub fn baseline(self, age: Span) -> Option<Figure> {
        let (value, cpu, seconds) = match self {
            Self::Total(_) => return None,
            Self::Count { events, seconds } => (events / seconds.max(1.0), None, seconds as u64),
            Self::Gauge(value) => (value, None, age.seconds),
            Self::Usage(usage) => (usage.memory, Some(usage.cpu), age.seconds),
        };
        Some(Figure {
            value,
            cpu,
            seconds,
        })
    }
}

/// A counter's rate over its pod's `age`, kept within what its `rise` during `seconds` allows. The average alone would
/// miss trouble that has only now begun, and would be far too high for a counter that did not start at zero.
pub fn counter_baseline(total: f64, age: f64, rise: f64, seconds: f64) -> Figure {
    let [low, high] = likely_range(rise.max(0.0)).map(|it| it / seconds.max(1.0));
    Figure {
        value: (total / age.max(1.0)).max(low).min(high),
        cpu: None,
        seconds: age as u64,
    }
}

/// The least and the most that the mean of a Poisson count can be, within about three standard deviations.
pub(super) fn likely_range(count: f64) -> [f64; 2] {
    [(count.sqrt() - 1.5).max(0.0), (count + 1.0).sqrt() + 1.5].map(|root| root * root)
}
