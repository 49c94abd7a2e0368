//! The controller's memory and connections where it has the most to keep.

use std::time::Duration;

use http::{Method, Response};
use serde_json::{Value, json};

use super::footprint::{UNRELATED, layout, peak, peak_from_cold};
use super::kruise::Kruise;
use super::report::Figure;
use super::rig::{Layout, NAMESPACE, Rig};
use crate::api::{self, items};
use crate::manifests::{merged, probe};
use crate::prometheus::Prometheus;
use crate::server::Server;
use crate::{chart, nodes, ports};

const NODES: usize = 5000;
const TARGET_MIB: f64 = 40.0;
/// How long the checks go on once they have passed.
const CHECKING: Duration = Duration::from_secs(10);

pub fn with_other_pods() -> Figure {
    let checks = json!([{"name": "other-pods", "otherPods": {}, "interval": 1}]);
    let spec = json!({"strategy": {"canary": {"checks": checks}}});
    let peak = peak_up_to_a_gate(Rig::start(layout(NODES)), 30, spec);
    let name = "Peak memory with otherPods, 5,000 nodes of 30 other pods";
    Figure::new(name, vec![peak], " MiB", Some(TARGET_MIB))
}

pub fn with_every_feature() -> Figure {
    let prometheus = Prometheus::start();
    let endpoint = ports::free();
    let passes = |_| async { Ok(Response::new(json!({"pass": true}).to_string())) };
    let _endpoint = Server::start(endpoint, None, passes).expect("serve the HTTP check");
    let values = [
        "traffic.enabled=true",
        &format!("prometheus.url={}", prometheus.url()),
        &format!("endpoints[0].name=up,endpoints[0].url=http://{endpoint}"),
    ];
    let rig = Rig::start_with(&values, layout(NODES));
    let metadata = json!({"name": "agent", "namespace": NAMESPACE});
    for object in [
        merged(probe(), json!({"metadata": metadata})),
        json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": {"minAvailable": NODES / 2, "selector": {"matchLabels": {"app.kubernetes.io/name": "agent-0"}}}}),
    ] {
        chart::store(rig.cluster.api(), &object);
    }
    let healthy =
        json!({"status": {"conditions": [{"type": "KernelDeadlock", "status": "False"}]}});
    let report = |index| {
        let path = format!("/api/v1/nodes/{}/status", nodes::name(NAMESPACE, index));
        (path, healthy.clone())
    };
    rig.send_all(Method::PATCH, api::STRATEGIC, (0..NODES).map(report));
    let checks = json!([
        {"name": "other-pods", "otherPods": {}, "interval": 1},
        {"name": "kernel", "nodeConditions": ["KernelDeadlock"], "interval": 1},
        {"name": "job", "job": {"cronJob": "agent"}},
        {"name": "http", "http": {"endpoint": "up"}, "interval": 1},
        {"name": "query", "prometheus": {"query": "vector(0)", "max": 1}, "interval": 1},
    ]);
    let canary = json!({"checks": checks, "preflight": true, "respectDisruptionBudgets": true, "onFailure": "Rollback", "spreadBy": ["topology.kubernetes.io/zone"]});
    let peak = peak_up_to_a_gate(
        rig,
        2,
        json!({"stageConfig": {}, "strategy": {"canary": canary}}),
    );
    Figure::new(
        "Peak memory with every feature, 5,000 nodes",
        vec![peak],
        " MiB",
        Some(TARGET_MIB),
    )
}

/// The gate is after a tenth of the nodes, by when a whole batch has gone and each check has its full sample.
fn peak_up_to_a_gate(mut rig: Rig, others_per_node: usize, spec: Value) -> f64 {
    let pod = |index: usize| {
        let spec = json!({"nodeName": nodes::name(NAMESPACE, index % NODES), "containers": [{"name": "app", "image": "app"}]});
        (
            "/api/v1/namespaces/kube-public/pods".into(),
            json!({"metadata": {"name": format!("other-{index}")}, "spec": spec}),
        )
    };
    rig.send_all(
        Method::POST,
        api::JSON,
        (0..NODES * others_per_node).map(pod),
    );
    rig.protect(&json!([{"replicas": "10%"}]));
    let path = "/apis/tranche.dev/v1beta1/namespaces/default/rollouts/agent-0";
    let patched = rig
        .cluster
        .api()
        .patch(path, api::MERGE, &json!({"spec": spec}));
    patched.expect("turn the features on");
    let controller = rig.cluster.take_controller();
    rig.push();
    rig.await_ready(NODES / 10);
    let checks = items(&spec["strategy"]["canary"]["checks"]).len();
    rig.await_rollouts("to pass the checks", |rollout| {
        let release = &rollout["status"]["release"];
        let passed = items(&release["checks"])
            .iter()
            .filter(|it| it["result"] == "Passed");
        release["stage"] == "Gate" && passed.count() == checks
    });
    std::thread::sleep(CHECKING);
    peak(&controller)
}

/// Each starts cold, and reports on one Rollout.
pub fn against_kruise(kruise: &Kruise, rounds: usize) -> Figure {
    let rig = Rig::start(Layout::daemon_set(1000, json!({"maxUnavailable": "10%"})));
    rig.add_unrelated_pods(UNRELATED);
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..rounds {
        rig.cluster.take_controller().terminate();
        ours.push(peak_from_cold(&rig));
        rig.cluster.start_controller(&[]);
        rig.unprotect();
        let manager = kruise.protect(&rig, &json!([{"replicas": 1}]));
        theirs.push(manager.peak());
        manager.unprotect(&rig);
    }
    let name = "Memory against OpenKruise, 1,000 nodes and 20,000 other pods";
    Figure::ratio(name, &ours, &theirs, "MiB", 0.1)
}

/// The sockets of a controller that is given 1,000 Rollouts: once all are reported on, and at most.
pub fn connections() -> Vec<Figure> {
    let rig = Rig::start(Layout {
        workloads: 1000,
        namespaces: 50,
        ..Layout::daemon_set(1, json!({}))
    });
    let controller = rig.cluster.take_controller();
    let most = std::thread::scope(|scope| {
        let (protecting, mut most) = (scope.spawn(|| rig.protect(&json!([{"replicas": 1}]))), 0);
        while !protecting.is_finished() {
            most = most.max(controller.sockets());
            std::thread::sleep(Duration::from_millis(50));
        }
        most
    });
    let count = |name, count: usize| Figure::new(name, vec![count as f64], "", Some(200.0));
    vec![
        count(
            "Connections, 1,000 Rollouts in 50 namespaces",
            controller.sockets(),
        ),
        count("↳ the most while all are created at once", most),
        Figure::new("↳ peak memory", vec![peak(&controller)], " MiB", None),
    ]
}
