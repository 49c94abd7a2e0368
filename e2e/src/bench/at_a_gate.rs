//! What happens to a release that waits at its first gate: its canary fails, nodes join, or someone aborts it.

use std::time::Instant;

use serde_json::json;

use super::footprint;
use super::profile::{self, Profile};
use super::report::Figure;
use super::rig::{Layout, PODS, Rig};
use crate::api::{self, text};

const WORKLOADS: usize = 10;
const JOINING: usize = 500;

/// From just before the status of the crashed canary is written, until a watch shows that its pod is being deleted.
pub fn reaction(rounds: usize) -> Vec<Figure> {
    let mut rig = Rig::start(footprint::layout(5000));
    rig.protect(&json!([{"replicas": 1}]));
    let rolls_back = json!({"spec": {"strategy": {"canary": {"onFailure": "Rollback"}}}});
    let path = "/apis/tranche.dev/v1beta1/namespaces/default/rollouts/agent-0";
    (rig.cluster.api())
        .patch(path, api::MERGE, &rolls_back)
        .expect("ask for rollbacks");
    let round = |_| {
        rig.push();
        rig.await_ready(1);
        drop(rig.await_gate(1));
        rig.take_first_deletion();
        let api = rig.cluster.api();
        let rollout = rig.await_rollouts("to be read", |_| true).remove(0);
        let revision = text(&rollout["status"]["release"]["revision"]);
        let canaries = format!("{PODS}?labelSelector=controller-revision-hash%3D{revision}");
        let canary = api.list(&canaries).remove(0);
        let mut status = canary["status"].clone();
        status["containerStatuses"][0]["restartCount"] = 5.into();
        let path = format!("{PODS}/{}/status", text(&canary["metadata"]["name"]));
        let start = Instant::now();
        api.patch(&path, api::MERGE, &json!({"status": status}))
            .expect("crash the canary");
        rig.await_quiet();
        (rig.take_first_deletion() - start).as_secs_f64()
    };
    let name = "From a canary's failure to its deletion, 5,000 nodes";
    vec![Figure::new(
        name,
        (0..rounds).map(round).collect(),
        " s",
        Some(1.0),
    )]
}

pub fn joining(rounds: usize) -> Vec<Figure> {
    let ((held, ours), (native, theirs)): ((Vec<_>, Vec<_>), (Vec<_>, Vec<_>)) =
        (0..rounds).map(|_| (join(true), join(false))).unzip();
    let name = "500 nodes join ten DaemonSets, one of them held";
    vec![Figure {
        profile: profile::table(name, &[("Tranche", &ours), ("Native", &theirs)]),
        ..Figure::ratio(name, &held, &native, "s", 1.1)
    }]
}

/// Only pods of the stable image are counted, so a single unreleased pod on a new node makes this time out.
fn join(with_tranche: bool) -> (f64, Profile) {
    let layout = Layout {
        workloads: WORKLOADS,
        ..Layout::daemon_set(3, json!({}))
    };
    let rig = Rig::start(layout);
    if with_tranche {
        rig.protect(&json!([{"replicas": 1}]));
        let image = json!([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "registry.example/agent:held"}]);
        let path = "/apis/apps/v1/namespaces/default/daemonsets/agent-0";
        (rig.cluster.api())
            .patch(path, "application/json-patch+json", &image)
            .expect("change the image");
        rig.await_rollouts("to reach the gate", |it| {
            it["metadata"]["name"] != "agent-0" || it["status"]["phase"] == "Paused"
        });
    }
    let (profile, start) = (Profile::start(&rig.cluster), Instant::now());
    rig.nodes.join(JOINING);
    let stable = rig.total() - usize::from(with_tranche) + WORKLOADS * JOINING;
    let seconds = (rig.await_ready(stable) - start).as_secs_f64();
    (seconds, profile.per_pod(&rig.cluster, WORKLOADS * JOINING))
}

/// A DaemonSet of the most pods that a workload may have, released to its second gate and then aborted.
pub fn largest() -> Vec<Figure> {
    const NODES: usize = 50_000;
    let mut rig = Rig::start(Layout::daemon_set(NODES, json!({"maxUnavailable": "10%"})));
    rig.protect(&json!([{"replicas": 1}, {"replicas": "1%"}]));
    let controller = rig.cluster.take_controller();
    let seconds = |name, start: Instant, end: Instant| {
        Figure::new(name, vec![(end - start).as_secs_f64()], " s", None)
    };
    let start = Instant::now();
    rig.cluster.sh("kubectl tranche plan agent-0").ok();
    let plan = seconds("↳ plan", start, Instant::now());
    let pushed = rig.push();
    let mut figures = vec![seconds(
        "50,000 pods: from the apply to a ready canary",
        pushed,
        rig.await_ready(1),
    )];
    let approved = rig.await_gate(1)();
    figures.push(seconds(
        "↳ from an approval to 500 new pods",
        approved,
        rig.await_ready(NODES / 100),
    ));
    drop(rig.await_gate(2));
    let start = Instant::now();
    rig.cluster.sh("kubectl tranche status agent-0").ok();
    let aborted = Instant::now();
    rig.cluster.sh("kubectl tranche abort agent-0").ok();
    rig.await_rollouts("to go back", |it| {
        it["status"]["lastRelease"]["outcome"] == "RolledBack"
    });
    figures.extend([
        seconds(
            "↳ from an abort to the end of the rollback",
            aborted,
            Instant::now(),
        ),
        seconds("↳ status", start, aborted),
        plan,
        Figure::new(
            "↳ peak memory",
            vec![footprint::peak(&controller)],
            " MiB",
            None,
        ),
    ]);
    figures
}
