//! How long the plugin's commands take, in a cluster of a usual size and in two of ten times that size.

use std::time::Instant;

use serde_json::json;

use super::report::median;
use super::rig::{Layout, Rig};

/// The nodes and the DaemonSets of each cluster. Every DaemonSet has a release that waits at its first gate.
const SIZES: [(usize, usize); 3] = [(50, 10), (500, 10), (50, 100)];
/// The first is the baseline.
const COMMANDS: [&str; 8] = [
    "get daemonsets -A",
    "tranche status agent-0",
    "tranche list -A",
    "tranche doctor",
    "tranche plan agent-0",
    "tranche wait agent-0 --until-paused",
    "tranche init daemonset/agent-0",
    "tranche init --cluster",
];

pub fn measure(rounds: usize) -> String {
    let columns = SIZES.map(|size| milliseconds(size, rounds));
    let heads =
        SIZES.map(|(nodes, daemon_sets)| format!("{nodes} nodes, {daemon_sets} DaemonSets"));
    let mut table = format!("| Command | {} |\n|---|---|---|---|\n", heads.join(" | "));
    for (row, command) in COMMANDS.iter().enumerate() {
        let cells = columns.map(|it| format!("{:.0} ms, {:.1}×", it[row], it[row] / it[0]));
        table += &format!("| `kubectl {command}` | {} |\n", cells.join(" | "));
    }
    table
}

fn milliseconds((nodes, workloads): (usize, usize), rounds: usize) -> [f64; COMMANDS.len()] {
    let mut rig = Rig::start(Layout {
        workloads,
        ..Layout::daemon_set(nodes, json!({}))
    });
    rig.protect(&json!([{"replicas": 1}]));
    rig.push();
    rig.await_rollouts("to pause", |it| it["status"]["phase"] == "Paused");
    COMMANDS.map(|command| {
        let time = |_| {
            let start = Instant::now();
            rig.cluster.sh(&format!("kubectl {command}")).ok();
            start.elapsed().as_secs_f64() * 1e3
        };
        median(&Vec::from_iter((0..rounds).map(time)))
    })
}
