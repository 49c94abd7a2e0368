//! One history for each seed: a fleet, a run of disturbances, and then peace.

mod config;
mod disturbance;
mod draw;
mod history;
mod recovery;
mod run;
mod weather;

pub use history::UNSTEERED;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};
use std::{fmt, thread};

use config::ConfigHistory;

use self::history::{History, KINDS};
use crate::check::{Checked, Rule, Violation};

/// In how many histories each thing happened, by the kind of workload and the thing.
pub type Coverage = BTreeMap<(&'static str, &'static str), u64>;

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
