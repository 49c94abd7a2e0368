//! Plays releases over series that were recorded from real agents, and has the real checks judge them.
//! `recordings/README.md` says what is recorded and what is assumed.

use std::collections::BTreeMap;

use fastrand::Rng;
use jiff::Timestamp;
use tranche_api::{Check, Figure, PodMetric, Span};
use tranche_planner::checks::answer::CheckResult;
use tranche_planner::checks::readings::comparison::{Comparison, SampledPod};
use tranche_planner::checks::readings::judge::judge;
use tranche_planner::checks::readings::series::{Reading, Series, Usage, counter_baseline};
use tranche_planner::checks::readings::source::Source;

const RESOLUTION: i64 = 15;
const INTERVAL: i64 = 30;
const PAUSE: i64 = 600;
/// How many new pods each of the first two steps has, and how many stable pods are read.
const NEW_PODS: [usize; 2] = [1, 5];
const STABLE_PODS: usize = 6;
/// How old the old pods are taken to be.
const AGE: Span = Span::seconds(86_400);
const MIB: f64 = 1024.0 * 1024.0;
/// The limit that kubeadm gives CoreDNS. kube-prometheus gives node_exporter 180Mi.
const LIMIT: f64 = 170.0 * MIB;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    PodMetric,
    Logs,
    ResourceUsage,
}

/// What is added to a new pod's recorded figures.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Harm {
    None,
    ErrorsTimes(f64),
    MibAMinute(f64),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Ending {
    Completed,
    Stopped { step: usize, verdict: String },
}

/// A process's totals: errors, error lines, milliseconds of CPU, and then its KiB of memory.
type Row = [f64; 4];

/// One program's run. Each process is known by its node and by the second at which it started.
pub struct Recording {
    processes: BTreeMap<(usize, i64), BTreeMap<i64, Row>>,
}

struct Pod<'a> {
    sampled: SampledPod,
    /// The series that its errors come from, and the one that its usage comes from, with how far that one lags.
    counts: &'a BTreeMap<i64, Row>,
    usage: (&'a BTreeMap<i64, Row>, i64),
    harm: Harm,
}

impl Recording {
    pub fn parse(csv: &str) -> Result<Self, String> {
        let mut processes = BTreeMap::<_, BTreeMap<_, _>>::new();
        for line in csv.lines().skip(1) {
            let fields: Option<Vec<i64>> = line.split(',').map(|it| it.parse().ok()).collect();
            let Some(&[second, node, age, errors, lines, cpu, memory]) = fields.as_deref() else {
                return Err(format!("this is not seven numbers: {line}"));
            };
            let row = [errors, lines, cpu, memory].map(|it| it as f64);
            processes
                .entry((node as usize, second - age))
                .or_default()
                .insert(second, row);
        }
        Ok(Self { processes })
    }

    /// One release, whose time and nodes the seed chooses. It ends after the second step's gate.
    pub fn release(&self, seed: u64, kind: Kind, harm: Harm) -> Ending {
        let mut rng = Rng::with_seed(seed);
        let old = |node: usize| &self.processes[&(node, 0)];
        let mut nodes: Vec<_> = self
            .processes
            .keys()
            .filter(|it| it.1 == 0)
            .map(|it| it.0)
            .collect();
        rng.shuffle(&mut nodes);
        let end = nodes
            .iter()
            .filter_map(|it| old(*it).keys().next_back())
            .min()
            .copied()
            .unwrap_or(0);
        let start = RESOLUTION
            * rng.i64(
                (PAUSE + RESOLUTION) / RESOLUTION..=(end - 2 * PAUSE - 2 * INTERVAL) / RESOLUTION,
            );
        let pod = |node: usize, began: i64, harm: Harm, rng: &mut Rng| {
            let mut lives: Vec<_> = self.processes.range((node, 1)..(node + 1, 0)).collect();
            lives.retain(|(_, rows)| rows.len() as i64 * RESOLUTION > 2 * PAUSE + INTERVAL);
            let fresh = rng.choice(lives).filter(|_| began > 0);
            Pod {
                sampled: SampledPod {
                    name: node.to_string(),
                    uid: format!("{node}/{began}"),
                    slot: format!("node-{node}"),
                    began: at(began),
                    before: baseline(kind, old(node), start),
                },
                counts: old(node),
                usage: fresh.map_or((old(node), 0), |((_, born), rows)| (rows, began - born)),
                harm,
            }
        };
        let stable: Vec<_> = nodes
            .iter()
            .rev()
            .take(STABLE_PODS)
            .map(|it| pod(*it, 0, Harm::None, &mut rng))
            .collect();
        let (source, bounds) = Source::of(&check(kind)).expect("a check that reads pods");
        let (mut series, mut new, mut now) = (Series::default(), Vec::new(), start);
        for (step, count) in NEW_PODS.into_iter().enumerate() {
            new.extend(
                nodes[new.len()..count]
                    .iter()
                    .map(|it| pod(*it, now, harm, &mut rng))
                    .collect::<Vec<_>>(),
            );
            let sampled = |pods: &[Pod<'_>]| pods.iter().map(|it| it.sampled.clone()).collect();
            let comparison = Comparison {
                series: String::new(),
                source: source.clone(),
                bounds,
                interval: Span::seconds(INTERVAL as u64),
                new: sampled(&new),
                stable: sampled(&stable),
                baseline: nodes
                    .iter()
                    .filter_map(|it| baseline(kind, old(*it), start))
                    .collect(),
                on_nodes: true,
                load: 1.0,
                awaits_pods_until: Timestamp::MAX,
            };
            for _ in 0..PAUSE / INTERVAL {
                now += INTERVAL;
                for pod in new.iter().chain(&stable) {
                    series.record(
                        &comparison,
                        &pod.sampled,
                        at(now),
                        pod.read(kind, now).ok_or("no row".into()),
                    );
                }
                if let CheckResult::Failed(verdict) = judge(&comparison, &series, at(now)) {
                    return Ending::Stopped {
                        step: step + 1,
                        verdict,
                    };
                }
            }
        }
        Ending::Completed
    }
}

impl Pod<'_> {
    fn read(&self, kind: Kind, now: i64) -> Option<Reading> {
        let (times, leak) = match self.harm {
            Harm::None => (1.0, 0.0),
            Harm::ErrorsTimes(times) => (times, 0.0),
            Harm::MibAMinute(rate) => (1.0, rate * MIB / 60.0),
        };
        Some(match kind {
            Kind::PodMetric => Reading::Total(times * self.counts.get(&now)?[0]),
            Kind::Logs => lines(self.counts, now, INTERVAL, times)?,
            Kind::ResourceUsage => {
                let mut usage = usage(self.usage.0, now - self.usage.1)?;
                usage.memory += leak * (now - self.sampled.began.as_second()) as f64;
                Reading::Usage(usage)
            }
        })
    }
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or_default()
}

fn check(kind: Kind) -> Check {
    Check {
        pod_metric: (kind == Kind::PodMetric).then(|| PodMetric {
            name: "errors_total".into(),
            ..PodMetric::default()
        }),
        logs: (kind == Kind::Logs).then(Default::default),
        resource_usage: (kind == Kind::ResourceUsage).then(Default::default),
        ..Check::default()
    }
}

fn lines(rows: &BTreeMap<i64, Row>, now: i64, seconds: i64, times: f64) -> Option<Reading> {
    Some(Reading::Count {
        events: times * (rows.get(&now)?[1] - rows.get(&(now - seconds))?[1]),
        seconds: seconds as f64,
    })
}

/// The last measurement by `now`, as metrics-server would give it.
fn usage(rows: &BTreeMap<i64, Row>, now: i64) -> Option<Usage> {
    let mut latest = rows.range(..=now).rev();
    let ((second, row), (_, earlier)) = latest.next().zip(latest.next())?;
    Some(Usage {
        measured: at(*second),
        cpu: (row[2] - earlier[2]) / 1000.0 / RESOLUTION as f64,
        memory: 1024.0 * row[3],
        limit: Some(LIMIT),
    })
}

fn baseline(kind: Kind, rows: &BTreeMap<i64, Row>, now: i64) -> Option<Figure> {
    match kind {
        Kind::PodMetric => {
            let (total, earlier) = (rows.get(&now)?[0], rows.get(&(now - RESOLUTION))?[0]);
            Some(counter_baseline(
                total,
                now as f64,
                total - earlier,
                RESOLUTION as f64,
            ))
        }
        Kind::Logs => lines(rows, now, PAUSE, 1.0)?.baseline(AGE),
        Kind::ResourceUsage => Reading::Usage(usage(rows, now)?).baseline(AGE),
    }
}

/// The cases that the docs give figures for.
pub const CASES: [(Kind, Harm); 9] = [
    (Kind::PodMetric, Harm::None),
    (Kind::PodMetric, Harm::ErrorsTimes(2.0)),
    (Kind::PodMetric, Harm::ErrorsTimes(10.0)),
    (Kind::Logs, Harm::None),
    (Kind::Logs, Harm::ErrorsTimes(2.0)),
    (Kind::Logs, Harm::ErrorsTimes(10.0)),
    (Kind::ResourceUsage, Harm::None),
    (Kind::ResourceUsage, Harm::MibAMinute(1.0)),
    (Kind::ResourceUsage, Harm::MibAMinute(5.0)),
];
