//! Runs the histories of many seeds, or of one.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};
use std::{fmt, thread};

use super::history::History;
use crate::check::{Checked, Rule, Violation};
use crate::model::Product;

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

/// Runs the history of each seed, on every core. `found` hears of each failure at once.
pub fn explore(
    seeds: impl Iterator<Item = u64> + Send,
    found: impl Fn(&Failure) + Sync,
) -> Findings {
    let (seeds, findings) = (Mutex::new(seeds), Mutex::new(Findings::default()));
    let work = || {
        while let Some(seed) = seeds.lock().ok().and_then(|mut seeds| seeds.next()) {
            let mut history = History::new(seed, Product::REAL);
            let failure = run(&mut history)
                .err()
                .map(|violation| Failure { seed, violation });
            let mut findings = findings.lock().unwrap_or_else(PoisonError::into_inner);
            findings.failures.extend(failure.inspect(&found));
            let faults = history.trial.world.conditions.faults;
            let happened: BTreeSet<_> = history.trial.coverage.into_keys().chain(faults).collect();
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

/// How one history goes with this planner and this policy.
pub fn outcome(seed: u64, product: Product) -> Checked {
    run(&mut History::new(seed, product))
}

/// Runs one history, and tells it line by line.
pub fn replay(seed: u64) -> (Vec<String>, Checked) {
    let mut history = History::new(seed, Product::REAL);
    history.trial.trace = Some(Vec::new());
    let outcome = run(&mut history);
    (history.trial.trace.unwrap_or_default(), outcome)
}

fn run(history: &mut History) -> Checked {
    catch_unwind(AssertUnwindSafe(|| history.run())).unwrap_or_else(|_| {
        Err(Violation {
            rule: Rule::Ending,
            detail: "something panicked".into(),
        })
    })
}
