//! Benchmarks. Every time is a ratio to a baseline that is measured in turn with it.

mod admission;
mod config;
mod footprint;
mod profile;
mod report;
mod rig;
mod speed;

use std::time::Duration;

use clap::ValueEnum;
use serde_json::json;

use self::report::Figure;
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
    SlowSurge,
    SlowMany,
    SlowCrowded,
    Connections,
    Footprint,
    OtherPods,
    Config,
}

/// Prints each figure as a table row. The plot goes to `dist/bench.svg`, and where the time went
/// to `dist/profile.md`.
pub fn run(cases: &[Case], rounds: impl Into<Option<usize>>) -> std::io::Result<()> {
    let rounds = rounds.into().unwrap_or(5);
    let cases = if cases.is_empty() {
        Case::value_variants()
    } else {
        cases
    };
    let mut figures = Vec::new();
    println!("| Measure | Median | Range | Target | Detail |\n|---|---|---|---|---|");
    for case in cases {
        let measured = case.measure(rounds);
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

impl Case {
    fn measure(self, rounds: usize) -> Vec<Figure> {
        let daemon_sets = |nodes, workloads, limits| Layout {
            kind: "DaemonSet",
            nodes,
            workloads,
            namespaces: 1,
            replicas: nodes,
            limits,
            padded: false,
            startup: Duration::ZERO,
        };
        let tenth = || json!({"maxUnavailable": "10%"});
        let (name, layout, target) = match self {
            Self::Policy => return admission::measure(rounds),
            Self::Config => return config::measure(rounds),
            Self::Footprint => return footprint::measure(rounds),
            Self::OtherPods => return vec![footprint::with_other_pods()],
            Self::Connections => return footprint::connections(),
            Self::OneAtATime => (
                "DaemonSet, 100 nodes, one at a time",
                daemon_sets(100, 1, json!({"maxUnavailable": 1})),
                1.05,
            ),
            Self::Unavailable => (
                "DaemonSet, 1,000 nodes, maxUnavailable 10%",
                daemon_sets(1000, 1, tenth()),
                1.05,
            ),
            Self::Deployment => (
                "Deployment, 1,000 replicas",
                Layout {
                    kind: "Deployment",
                    replicas: 1000,
                    ..daemon_sets(50, 1, json!({}))
                },
                1.05,
            ),
            Self::Surge | Self::SlowSurge => (
                "DaemonSet, 1,000 nodes, maxSurge 10%",
                daemon_sets(1000, 1, json!({"maxUnavailable": 0, "maxSurge": "10%"})),
                1.2,
            ),
            Self::Many | Self::SlowMany => (
                "200 DaemonSets of 20 pods, in 20 namespaces",
                Layout {
                    namespaces: 20,
                    ..daemon_sets(20, 200, tenth())
                },
                1.2,
            ),
            Self::Crowded | Self::SlowCrowded => (
                "200 DaemonSets of 5 pods, in one namespace",
                daemon_sets(5, 200, tenth()),
                1.3,
            ),
        };
        match self {
            Self::SlowSurge | Self::SlowMany | Self::SlowCrowded => {
                let layout = Layout {
                    startup: Duration::from_secs(5),
                    ..layout
                };
                speed::measure(&format!("{name}, 5 s to start"), layout, 1.05, rounds)
            }
            _ => speed::measure(name, layout, target, rounds),
        }
    }
}
