//! How far a bad change gets when nobody acts: under Kubernetes alone, OpenKruise and Tranche.
//!
//! Each side has a cluster with the chart's defaults. On it, each kind of bad change has a namespace
//! and a fleet of nodes, so that all kinds are tried at once.

mod census;
mod change;
mod side;
mod trial;

use std::thread;

use self::census::Reach;
use self::change::Change;
use self::side::Side;
use self::trial::Trial;
use super::kruise::Kruise;
use crate::cluster::Cluster;

/// What became of one bad change on one side.
struct Outcome {
    reach: Reach,
    /// What the side did about it, in words.
    response: &'static str,
}

/// The figures, as a Markdown table with its legend.
pub fn measure(kruise: Option<&Kruise>) -> String {
    let mut sides = vec![try_all("Kubernetes alone", |_| Side::Native)];
    if let Some(kruise) = kruise {
        sides.push(try_all("OpenKruise", |cluster| {
            Side::Kruise(kruise.start(cluster))
        }));
    }
    sides.push(try_all("Tranche", |_| Side::Tranche));
    table(&sides)
}

/// Tries every kind of change on a new cluster, and returns the outcomes under the side's name.
fn try_all(name: &str, side: impl FnOnce(&Cluster) -> Side) -> (&str, Vec<Outcome>) {
    let cluster = Cluster::start(&[]);
    let side = side(&cluster);
    // No bad change is made while a good release still keeps the machine busy.
    let trials = in_parallel(Change::ALL, |change| change.prepare(&cluster, &side));
    let outcomes = in_parallel(Change::ALL.into_iter().zip(trials), |(change, trial)| {
        let outcome = try_out(change, trial);
        eprintln!("{name}: {}: {}", change.title(), outcome.reach);
        outcome
    });
    (name, outcomes)
}

fn try_out(change: Change, mut trial: Trial<'_>) -> Outcome {
    trial.begin_counting();
    change.make(&mut trial);
    trial.await_rest();
    Outcome {
        reach: match change {
            Change::MistypedSelector => trial.reach_of_removal(),
            _ => trial.reach(),
        },
        response: trial.response(),
    }
}

fn in_parallel<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    thread::scope(|scope| {
        let work = &work;
        let threads = Vec::from_iter(
            items
                .into_iter()
                .map(|item| scope.spawn(move || work(item))),
        );
        Vec::from_iter(threads.into_iter().map(|it| it.join().expect("a trial")))
    })
}

/// The last of `sides` is Tranche.
fn table(sides: &[(&str, Vec<Outcome>)]) -> String {
    let row = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let names = sides.iter().map(|(name, _)| *name);
    let heads = ["Bad change"]
        .into_iter()
        .chain(names)
        .chain(["What Tranche did"]);
    let heads = Vec::from_iter(heads.map(String::from));
    let rule = "|---".repeat(heads.len()) + "|\n";
    let rows = Change::ALL.iter().enumerate().map(|(index, change)| {
        let outcomes = sides.iter().map(|(_, outcomes)| &outcomes[index]);
        let mut cells = vec![change.title().to_owned()];
        cells.extend(outcomes.clone().map(|outcome| outcome.reach.to_string()));
        cells.extend(
            outcomes
                .rev()
                .take(1)
                .map(|outcome| outcome.response.into()),
        );
        row(cells)
    });
    format!(
        "Each cell has the nodes that ran the change / those that still do / the most that had no agent at once.\n\n{}{rule}{}",
        row(heads),
        String::from_iter(rows)
    )
}
