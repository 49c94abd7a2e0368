//! What staged config costs the policy server and the controller.

use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use serde_json::json;

use super::admission::{against_baseline, deploy_beside_baseline};
use super::footprint::peak;
use super::report::Figure;
use super::rig::{POD_POLICY, variables};
use crate::api;
use crate::cluster::Cluster;
use crate::manifests::canary_then_all;
use crate::runtime::block_on;
use crate::scenario::Scenario;
use crate::scenario::config::settings;

const UNRELATED: usize = 5_000;

pub fn measure(rounds: usize) -> Vec<Figure> {
    let s = Scenario::owning(Cluster::start(&[]), "fleet", 3);
    s.install_staged(canary_then_all());
    let mut figures = vec![memory(&s, rounds)];

    let mut pod = s.workload()["spec"]["template"].take();
    (pod["apiVersion"], pod["kind"]) = (json!("v1"), json!("Pod"));
    pod["spec"]["containers"][1]["env"] = variables(100);
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1", "kind": {"group": "", "version": "v1", "kind": "Pod"}, "resource": {"group": "", "version": "v1", "resource": "pods"},
        "namespace": "fleet", "operation": "CREATE", "userInfo": {"username": "admin"}, "object": pod, "dryRun": false,
    }});
    deploy_beside_baseline(s.cluster(), s.cluster().policy(POD_POLICY));
    figures.extend(against_baseline(
        s.cluster(),
        POD_POLICY,
        "Staging a pod of",
        &review,
        1.4,
        rounds,
    ));
    figures
}

fn memory(s: &Scenario, rounds: usize) -> Figure {
    s.cluster().take_controller().terminate();
    let peak_from_cold = |_| {
        let controller = s.cluster().start_replica(&[]);
        s.settle();
        let peak = peak(&controller);
        controller.terminate();
        peak
    };
    let alone: Vec<_> = (0..rounds).map(peak_from_cold).collect();
    let path = &s.path("/api/v1", "configmaps");
    let created = stream::iter(0..UNRELATED).map(|index| async move {
        let other = settings(&format!("other-{index}"), &"x".repeat(4096));
        s.api()
            .send(Method::POST, path, api::JSON, &other)
            .await
            .map(drop)
    });
    block_on(created.buffer_unordered(16).try_collect::<()>()).expect("create ConfigMaps");
    let crowded: Vec<_> = (0..rounds).map(peak_from_cold).collect();
    Figure::ratio(
        "Memory with 5,000 unrelated ConfigMaps",
        &crowded,
        &alone,
        "MiB",
        1.1,
    )
}
