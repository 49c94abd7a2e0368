//! Benchmarks. Every time is a ratio to a baseline that is measured in turn with it.

mod admission;
mod config;
mod footprint;
mod profile;
mod report;
mod rig;
mod speed;

use clap::ValueEnum;
use serde_json::json;

use self::rig::Layout;
use crate::paths;

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum Case {
    Policy,
    OneAtATime,
    Unavailable,
    Surge,
    Deployment,
    Many,
    Crowded,
    Footprint,
    OtherPods,
    Config,
}

/// Prints each figure as a table row. The plot goes to `dist/bench.svg`, and where the time went
/// to `dist/profile.md`.
pub fn run(cases: &[Case], rounds: impl Into<Option<usize>>) -> std::io::Result<()> {
    let asked = rounds.into();
    let cases = if cases.is_empty() {
        Case::value_variants()
    } else {
        cases
    };
    let daemon_sets = |nodes, workloads, limits| Layout {
        kind: "DaemonSet",
        nodes,
        workloads,
        namespaces: 1,
        replicas: nodes,
        limits,
        padded: false,
    };
    let mut figures = Vec::new();
    println!("| Measure | Median | Range | Target | Detail |\n|---|---|---|---|---|");
    for case in cases {
        let long = matches!(case, Case::Many | Case::Crowded | Case::Footprint);
        let rounds = asked.unwrap_or(if long { 3 } else { 5 });
        let measured = match case {
            Case::Policy => admission::measure(rounds),
            Case::OneAtATime => speed::measure(
                "DaemonSet, 100 nodes, one at a time",
                daemon_sets(100, 1, json!({"maxUnavailable": 1})),
                1.1,
                rounds,
            ),
            Case::Unavailable => speed::measure(
                "DaemonSet, 1,000 nodes, maxUnavailable 10%",
                daemon_sets(1000, 1, json!({"maxUnavailable": "10%"})),
                1.1,
                rounds,
            ),
            Case::Surge => speed::measure(
                "DaemonSet, 1,000 nodes, maxSurge 10%",
                daemon_sets(1000, 1, json!({"maxUnavailable": 0, "maxSurge": "10%"})),
                1.2,
                rounds,
            ),
            Case::Deployment => speed::measure(
                "Deployment, 1,000 replicas",
                Layout {
                    kind: "Deployment",
                    replicas: 1000,
                    ..daemon_sets(50, 1, json!({}))
                },
                1.2,
                rounds,
            ),
            Case::Many => speed::measure(
                "200 DaemonSets of 20 pods, in 20 namespaces",
                Layout {
                    namespaces: 20,
                    ..daemon_sets(20, 200, json!({"maxUnavailable": "10%"}))
                },
                1.2,
                rounds,
            ),
            Case::Crowded => speed::measure(
                "200 DaemonSets of 5 pods, in one namespace",
                daemon_sets(5, 200, json!({"maxUnavailable": "10%"})),
                1.2,
                rounds,
            ),
            Case::Config => config::measure(rounds),
            Case::Footprint => footprint::measure(rounds),
            Case::OtherPods => vec![footprint::with_other_pods()],
        };
        measured.iter().for_each(|figure| println!("{figure}"));
        figures.extend(measured);
        let profiles: String = figures
            .iter()
            .map(|figure| figure.profile.as_str())
            .collect();
        std::fs::write(paths::repository("dist/profile.md"), profiles)?;
        std::fs::write(paths::repository("dist/bench.svg"), report::plot(&figures))?;
    }
    Ok(())
}
