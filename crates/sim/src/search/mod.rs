//! One history for each seed: a fleet, a run of disturbances, and then peace.

mod config;
mod disturbance;
mod draw;
mod recovery;
mod weather;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};
use std::{fmt, thread};

use config::ConfigHistory;
use disturbance::Disturbance;
use fastrand::Rng;
use tranche_api::{Kind, Span, Spec};
use weather::Weather;

use crate::check::{Checked, Rule, Trial, Violation};
use crate::model::{Event, Form, Manifest};

/// In how many histories each thing happened, by the kind of workload and the thing.
pub type Coverage = BTreeMap<(&'static str, &'static str), u64>;

/// Seeds take turns among these.
const KINDS: [Kind; 3] = [Kind::DaemonSet, Kind::Deployment, Kind::StatefulSet];

/// Of this many seeds, one of each kind has a large fleet.
const LARGE_EVERY: u64 = 2500;

/// Added to a seed, this gives the same history with no abort, recheck, window, pre-flight or applier.
pub const UNSTEERED: u64 = 1 << 63;

#[derive(Debug, PartialEq, Eq)]
pub struct Failure {
    pub seed: u64,
    pub violation: Violation,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seed, violation } = self;
        write!(f, "make simulate SEED={seed}: {violation}")
    }
}

/// What some histories came to.
#[derive(Debug, Default)]
pub struct Findings {
    pub coverage: Coverage,
    /// In the order of their seeds.
    pub failures: Vec<Failure>,
}

/// Runs the history of each seed, on every core.
pub fn explore(seeds: impl Iterator<Item = u64> + Send) -> Findings {
    let (seeds, findings) = (Mutex::new(seeds), Mutex::new(Findings::default()));
    let work = || {
        while let Some(seed) = seeds.lock().ok().and_then(|mut seeds| seeds.next()) {
            let mut history = History::new(seed);
            let mut with_config = config_history(seed);
            let run = || {
                history
                    .run()
                    .and_then(|()| with_config.iter_mut().try_for_each(ConfigHistory::run))
            };
            let outcome = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| {
                Err(Violation {
                    rule: Rule::Ending,
                    detail: "something panicked".into(),
                })
            });
            let mut findings = findings.lock().unwrap_or_else(PoisonError::into_inner);
            findings
                .failures
                .extend(outcome.err().map(|violation| Failure { seed, violation }));
            let faults = history.trial.world.conditions.faults;
            let of_config = with_config.into_iter().flat_map(|it| it.coverage);
            let happened: BTreeSet<_> = history
                .trial
                .coverage
                .into_keys()
                .chain(faults)
                .chain(of_config)
                .collect();
            for what in happened {
                *findings
                    .coverage
                    .entry((history.form.kind.name(), what))
                    .or_default() += 1;
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let mut findings = findings
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner);
    findings.failures.sort_by_key(|failure| failure.seed);
    findings
}

/// Runs one history, and tells it line by line.
pub fn replay(seed: u64) -> (Vec<String>, Checked) {
    let mut history = History::new(seed);
    history.trial.trace = Some(Vec::new());
    let outcome = history.run();
    let mut lines = history.trial.trace.unwrap_or_default();
    let Some(mut with_config) = config_history(seed).filter(|_| outcome.is_ok()) else {
        return (lines, outcome);
    };
    with_config.trace = Some(vec!["A second history, with staged config:".into()]);
    let outcome = with_config.run();
    lines.extend(with_config.trace.unwrap_or_default());
    (lines, outcome)
}

/// Every so many seeds have a second history, of the same kind of workload.
fn config_history(seed: u64) -> Option<ConfigHistory> {
    const EVERY: u64 = 4;
    let kind = KINDS[(seed % KINDS.len() as u64) as usize];
    (seed < UNSTEERED && seed.is_multiple_of(EVERY)).then(|| ConfigHistory::new(seed, kind))
}

struct History {
    rng: Rng,
    /// For aborts, rechecks and the applier.
    steering: Option<Rng>,
    large: bool,
    trial: Trial<Weather>,
    /// What the user keeps in Git, and applies again after deleting it.
    manifest: Manifest,
    form: Form,
    spec: Spec,
    /// The names of gates, releases and verdicts that the user has seen, oldest first.
    approvals: Vec<(&'static str, String)>,
    nodes_made: usize,
    images_made: usize,
}

impl History {
    fn new(seed: u64) -> Self {
        let (steered, seed) = (seed < UNSTEERED, seed % UNSTEERED);
        let mut rng = Rng::with_seed(seed);
        let weather = Weather::draw(rng.fork());
        let kind = KINDS[(seed % KINDS.len() as u64) as usize];
        let skew = weather.most_skew;
        let mut history = Self {
            large: seed % LARGE_EVERY < KINDS.len() as u64,
            trial: Trial::new(weather, skew),
            manifest: draw::manifest(&mut rng, kind),
            form: draw::form(&mut rng, kind),
            spec: draw::spec(&mut rng, kind),
            approvals: Vec::new(),
            nodes_made: 0,
            images_made: 0,
            steering: steered.then(|| Rng::with_seed(!seed)),
            rng,
        };
        if history.large {
            draw::enlarge(&mut history.manifest, &mut history.form, &mut history.spec);
        }
        history
    }

    fn run(&mut self) -> Checked {
        let on_nodes = self.form.kind == Kind::DaemonSet;
        self.trial
            .apply(Event::Pinning(on_nodes && !draw::one_in(&mut self.rng, 4)))?;
        self.trial
            .apply(Event::Tolerant(on_nodes && self.rng.bool()))?;
        let few = self.rng.u32(1..=7) as usize;
        for _ in 0..if self.large && on_nodes {
            draw::LARGE
        } else {
            few
        } {
            self.disturb(Disturbance::Join)?;
        }
        if let Some(rng) = &mut self.steering {
            let window = draw::one_of(rng, &[None, None, Some(100), Some(10_000)]);
            self.spec.strategy.canary.rollback_window = window.map(Span::seconds);
            self.trial.reapplies = !self.large && draw::one_in(rng, 4);
            let mut aside = rng.clone();
            self.spec.strategy.windows = draw::windows(&mut aside);
            draw::questions(&mut aside, &mut self.spec);
        }
        self.steering.take_if(|rng| !rng.bool());
        self.apply_manifest()?;
        self.trial.settle()?;
        self.apply_spec()?;
        self.trial.settle()?;

        self.trial.world.conditions.stormy = true;
        let menu = Disturbance::menu(&mut self.rng, self.form.kind);
        let push_at = self.rng.u32(..2);
        for turn in 0..self.rng.u32(3..=16) {
            let disturbance = match turn == push_at {
                true if draw::one_in(&mut self.rng, 4) => Disturbance::PushBad,
                true => Disturbance::Push,
                false => draw::one_of(&mut self.rng, &menu),
            };
            self.disturb(disturbance)?;
            self.pass_time()?;
            // A loan is short, and the menu alone seldom meets one.
            let lending = self
                .trial
                .world
                .api()
                .all_pods()
                .any(|pod| pod.lent_to.is_some());
            if let Some(rng) = self.steering.as_mut().filter(|_| lending)
                && draw::one_in(rng, 8)
            {
                self.disturb(Disturbance::ToggleRollout)?;
            }
            // Nor does it often take a gate's only canary away.
            let at_gate = self
                .release()
                .filter(|it| it.gate.is_some() && it.slots.nodes.len() == 1);
            if let Some(canary) = at_gate.and_then(|it| it.slots.nodes.first().cloned())
                && let Some(rng) = self.steering.as_mut().filter(|_| on_nodes)
                && draw::one_in(rng, 4)
            {
                self.trial.apply(Event::Leave(canary))?;
                self.pass_time()?;
            }
            if let Some(rng) = &mut self.steering
                && rng.bool()
            {
                let verb = draw::one_of(
                    rng,
                    &[
                        Disturbance::Abort,
                        Disturbance::Recheck,
                        Disturbance::PushFailed,
                    ],
                );
                self.disturb(verb)?;
                self.pass_time()?;
            }
        }
        self.trial.world.conditions.stormy = false;
        self.recover()
    }

    /// Counts steps rather than seconds, so that a disturbance often lands between two writes.
    fn pass_time(&mut self) -> Checked {
        let limit = self.trial.world.now() + self.rng.i64(1..=200);
        let most = draw::one_of(&mut self.rng, &[4, 20, 60, 150]);
        for _ in 0..self.rng.u32(..most) {
            if !self.trial.step(limit)? {
                break;
            }
        }
        Ok(())
    }

    fn application(&self) -> Event {
        Event::ApplyAs(self.manifest.clone(), self.form)
    }

    fn apply_manifest(&mut self) -> Checked {
        self.trial.apply(self.application())
    }

    fn apply_spec(&mut self) -> Checked {
        let spec = Box::new(self.spec.clone());
        self.trial.apply(Event::ApplyRollout(spec))
    }
}
