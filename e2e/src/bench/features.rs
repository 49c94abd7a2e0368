//! What each feature adds to a release in five steps, on a fleet of a usual size and on one of ten times that size.

use std::time::Instant;

use http::Response;
use serde_json::{Value, json};

use super::footprint;
use super::report::median;
use super::rig::{Layout, NAMESPACE, POD_POLICY, Rig};
use super::speed::five_steps;
use crate::manifests::{self, merged};
use crate::scenario::cluster_policy::POLICY;
use crate::server::Server;
use crate::traffic::{self, Route};
use crate::{chart, wait};

const SIZES: [usize; 2] = [30, 300];

/// Each kind of work, and its seconds. The first is done by Kubernetes alone.
type Rows = Vec<(&'static str, f64)>;

pub fn measure(rounds: usize) -> String {
    let mut table = format!(
        "| Work | {} pods | {} pods |\n|---|---|---|\n",
        SIZES[0], SIZES[1]
    );
    for rows in [of_a_daemon_set, of_a_first_install, of_a_deployment] {
        let [small, large] = SIZES.map(|pods| rows(pods, rounds));
        let cell = |seconds: f64, native: f64| format!("{seconds:.1} s, {:.1}×", seconds / native);
        for ((name, on_small), (_, on_large)) in small.iter().zip(&large) {
            table += &format!(
                "| {name} | {} | {} |\n",
                cell(*on_small, small[0].1),
                cell(*on_large, large[0].1)
            );
        }
    }
    table
}

/// Each feature, and the fields of the Rollout's spec that turn it on.
fn features() -> [(&'static str, Value); 7] {
    let check = |check: Value| canary(json!({"checks": [merged(check, json!({"name": "timed"}))]}));
    [
        ("A release with no feature", json!({})),
        ("With `preflight`", canary(json!({"preflight": true}))),
        (
            "With `otherPods`",
            check(json!({"otherPods": {}, "interval": 1})),
        ),
        (
            "With a Job check",
            check(json!({"job": {"cronJob": "probe"}})),
        ),
        (
            "With `podMetric`",
            check(json!({"podMetric": {"name": "queued"}, "interval": 1})),
        ),
        (
            "With `prepareNode`",
            canary(json!({"prepareNode": {"mode": "Drain"}})),
        ),
        // Last, as it leaves its stamp on the template.
        ("With `stageConfig`", json!({"stageConfig": {}})),
    ]
}

fn of_a_daemon_set(nodes: usize, rounds: usize) -> Rows {
    let mut rig = Rig::start_with(&["prepareNode.enabled=true"], footprint::layout(nodes));
    store(&rig, manifests::probe());
    let page = |_| async { Ok(Response::new("# TYPE queued gauge\nqueued 5\n".into())) };
    let _metrics = Server::start(rig.metrics, None, page).expect("serve the pods' metrics");
    rig.kubelets.report_ip(rig.metrics.ip());
    let mut rows = vec![
        (
            "A DaemonSet's native update",
            time(rounds, || update(&mut rig)),
        ),
        (
            "A rollback from half of the nodes",
            time(rounds, || roll_back(&mut rig)),
        ),
    ];
    for (name, spec) in features() {
        rig.protect_with(&five_steps(), &spec);
        rows.push((name, time(rounds, || release(&mut rig))));
    }
    rows
}

fn of_a_first_install(nodes: usize, rounds: usize) -> Rows {
    let mut rig = Rig::start(footprint::layout(nodes));
    let native = time(rounds, || {
        rig.uninstall();
        update(&mut rig)
    });
    let spec = json!({"firstInstall": {"minClusterAge": 0}, "template": canary(json!({"steps": five_steps()}))});
    let policy = json!({"apiVersion": "tranche.dev/v1beta1", "kind": "ClusterRolloutPolicy", "metadata": {"name": "agents"}, "spec": spec});
    let staged = time(rounds, || {
        rig.uninstall();
        rig.cluster.kubewarden.register(POD_POLICY, true);
        chart::store(rig.cluster.api(), &policy);
        wait::until("the policy to be taken on", || {
            let stored = rig.cluster.api().get(POLICY);
            stored.is_ok_and(|it| it["status"]["observedGeneration"] == 1)
        });
        let seconds = release(&mut rig);
        // Or the next round's DaemonSet would replace a protected one, and start everywhere.
        rig.cluster.api().delete(POLICY).expect("delete the policy");
        rig.unprotect();
        seconds
    });
    vec![
        ("A native first install", native),
        ("With `firstInstall`", staged),
    ]
}

fn of_a_deployment(replicas: usize, rounds: usize) -> Rows {
    let layout = Layout {
        kind: "Deployment",
        replicas,
        ..footprint::layout(10)
    };
    let mut rig = Rig::start_with(&["traffic.enabled=true"], layout);
    let selector = json!({"spec": {"selector": {"app.kubernetes.io/name": "agent-0"}}});
    store(&rig, merged(traffic::service(), selector));
    store(&rig, Route::Gateway.manifest());
    let native = time(rounds, || update(&mut rig));
    rig.protect(&five_steps());
    let plain = time(rounds, || release(&mut rig));
    let mut steps = five_steps();
    for (index, share) in ["1%", "10%", "25%", "50%", "100%"].into_iter().enumerate() {
        steps[index]["traffic"] = share.into();
    }
    let routing = canary(json!({"trafficRoutings": [Route::Gateway.routing()]}));
    rig.protect_with(&steps, &routing);
    vec![
        ("A Deployment's native update", native),
        ("A release with no feature", plain),
        ("With traffic steps", time(rounds, || release(&mut rig))),
    ]
}

fn canary(fields: Value) -> Value {
    json!({"strategy": {"canary": fields}})
}

fn store(rig: &Rig, object: Value) {
    let placed = merged(object, json!({"metadata": {"namespace": NAMESPACE}}));
    chart::store(rig.cluster.api(), &placed);
}

fn time(rounds: usize, work: impl FnMut() -> f64) -> f64 {
    median(&Vec::from_iter(std::iter::repeat_with(work).take(rounds)))
}

fn update(rig: &mut Rig) -> f64 {
    let start = rig.push();
    let end = rig.await_ready(rig.total());
    rig.await_quiet();
    (end - start).as_secs_f64()
}

fn release(rig: &mut Rig) -> f64 {
    rig.releasing(update)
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
