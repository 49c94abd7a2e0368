//! What each feature adds to a release in five steps, on a fleet of a usual size and on one of ten times that size.

use std::time::Instant;

use serde_json::{Value, json};

use super::footprint;
use super::report::median;
use super::rig::Rig;
use super::speed::five_steps;

const SIZES: [usize; 2] = [30, 300];

/// Each feature, and the fields of the Rollout's spec that turn it on.
fn features() -> [(&'static str, Value); 5] {
    let canary = |fields: Value| json!({"strategy": {"canary": fields}});
    [
        ("A release with no feature", json!({})),
        ("With `preflight`", canary(json!({"preflight": true}))),
        (
            "With `otherPods`",
            canary(json!({"checks": [{"name": "other-pods", "otherPods": {}, "interval": 1}]})),
        ),
        (
            "With `prepareNode`",
            canary(json!({"prepareNode": {"mode": "Drain"}})),
        ),
        // Last, as it leaves its stamp on the template.
        ("With `stageConfig`", json!({"stageConfig": {}})),
    ]
}

pub fn measure(rounds: usize) -> String {
    let [small, large] = SIZES.map(|nodes| seconds(nodes, rounds));
    let mut table = format!(
        "| Work | {} nodes | {} nodes |\n|---|---|---|\n",
        SIZES[0], SIZES[1]
    );
    for ((name, on_small), (_, on_large)) in small.iter().zip(&large) {
        let cell = |seconds: f64, native: f64| format!("{seconds:.1} s, {:.2}×", seconds / native);
        table += &format!(
            "| {name} | {} | {} |\n",
            cell(*on_small, small[0].1),
            cell(*on_large, large[0].1)
        );
    }
    table
}

/// The first row is a native update.
fn seconds(nodes: usize, rounds: usize) -> Vec<(&'static str, f64)> {
    let mut rig = Rig::start_with(&["prepareNode.enabled=true"], footprint::layout(nodes));
    let mut time = |work: &dyn Fn(&mut Rig) -> f64| {
        median(&Vec::from_iter((0..rounds).map(|_| work(&mut rig))))
    };
    let mut rows = vec![
        ("A native update", time(&release)),
        ("A rollback from half of the nodes", time(&roll_back)),
    ];
    for (name, spec) in features() {
        let with_feature = |rig: &mut Rig| {
            rig.protect_with(&five_steps(), &spec);
            release(rig)
        };
        rows.push((name, time(&with_feature)));
    }
    rows
}

fn release(rig: &mut Rig) -> f64 {
    let start = rig.push();
    let end = rig.await_ready(rig.total());
    rig.await_quiet();
    (end - start).as_secs_f64()
}

fn roll_back(rig: &mut Rig) -> f64 {
    rig.protect(&json!([{"replicas": "50%"}]));
    rig.push();
    drop(rig.await_gate(1));
    let start = Instant::now();
    rig.cluster.sh("kubectl tranche abort agent-0").ok();
    rig.await_quiet();
    start.elapsed().as_secs_f64()
}
