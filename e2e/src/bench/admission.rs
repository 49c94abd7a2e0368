//! What a hold costs the policy server, against a policy that does nothing.

use std::path::Path;
use std::time::Instant;

use http::Method;
use serde_json::{Value, json};
use tranche_policy_host::Policy;

use super::report::{Figure, median};
use super::rig::{NAMESPACE, variables};
use crate::manifests::{self, V1, V2};
use crate::runtime::block_on;
use crate::{Cluster, api, paths};

const REQUESTS: usize = 300;

pub fn measure(rounds: usize) -> Vec<Figure> {
    let cluster = Cluster::start(&[]);
    let hold = cluster.policies(&[]).remove(0);
    let baseline_module = paths::repository("dist/baseline.wasm");
    let module = format!("file://{}", baseline_module.display());
    let nothing = manifests::merged(
        hold.clone(),
        json!({"metadata": {"name": "baseline"}, "spec": {"module": module}}),
    );
    cluster.kubewarden.deploy(vec![hold, nothing]);
    let review = review(&cluster);
    let payload = json!({"request": review["request"], "settings": {}}).to_string();
    let (server, review) = (cluster.kubewarden.client(), review.to_string());
    let time = |policy: &str, mutates: bool| {
        let request = http::Request::builder()
            .method(Method::POST)
            .uri(format!("/validate/clusterwide-{policy}"));
        let request = request
            .header("content-type", api::JSON)
            .body(review.clone().into_bytes())
            .expect("a request");
        let start = Instant::now();
        let answer: Value = block_on(server.request(request)).expect("call the policy server");
        let elapsed = start.elapsed().as_secs_f64() * 1e3;
        assert_eq!(
            (
                &answer["response"]["allowed"],
                answer["response"]["patch"].is_string()
            ),
            (&json!(true), mutates)
        );
        elapsed
    };
    let round = |_| {
        let (held, baseline): (Vec<_>, Vec<_>) = (0..REQUESTS)
            .map(|_| (time("tranche-hold", true), time("baseline", false)))
            .unzip();
        (median(&held), median(&baseline))
    };
    let (held, baseline): (Vec<_>, Vec<_>) = (0..rounds).map(round).unzip();
    let size = std::fs::metadata(paths::module())
        .expect("the module")
        .len() as f64
        / 1024.0;
    let detail = format!(
        "the baseline: {:.2} ms",
        median(&in_module(&baseline_module, &payload, rounds))
    );
    vec![
        Figure::ratio(
            &format!("Holding a {} KB request", review.len() / 1000),
            &held,
            &baseline,
            "ms",
            1.35,
        ),
        Figure {
            detail,
            ..Figure::new(
                "↳ in the module itself",
                in_module(&paths::module(), &payload, rounds),
                " ms",
                None,
            )
        },
        Figure::new("Module size", vec![size], " KiB", Some(400.0)),
    ]
}

/// Milliseconds to start an instance and call it, with none of a server's work around that.
fn in_module(module: &Path, payload: &str, rounds: usize) -> Vec<f64> {
    let policy = Policy::load(module).expect("load a policy");
    let time = |_| {
        let start = Instant::now();
        policy
            .call("validate", payload.as_bytes())
            .expect("call a policy");
        start.elapsed().as_secs_f64() * 1e3
    };
    (0..rounds)
        .map(|_| median(&(0..REQUESTS).map(time).collect::<Vec<_>>()))
        .collect()
}

/// A change of image, on a DaemonSet as the API server stores it.
fn review(cluster: &Cluster) -> Value {
    let mut manifest = manifests::merged(
        manifests::agent(NAMESPACE, V1, &json!({})),
        json!({"metadata": {"labels": {"tranche.dev/rollout": "agent"}}}),
    );
    manifest["spec"]["template"]["spec"]["containers"][1]["env"] = variables(172);
    let old = cluster
        .api()
        .apply(
            "/apis/apps/v1/namespaces/default/daemonsets/agent",
            &manifest,
        )
        .expect("create a DaemonSet");
    let mut new = old.clone();
    new["spec"]["template"]["spec"]["containers"][0]["image"] = json!(V2);
    let (kind, resource) = (
        json!({"group": "apps", "version": "v1", "kind": "DaemonSet"}),
        json!({"group": "apps", "version": "v1", "resource": "daemonsets"}),
    );
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1", "kind": kind, "resource": resource, "name": "agent", "namespace": NAMESPACE, "operation": "UPDATE",
        "userInfo": {"username": "admin"}, "object": new, "oldObject": old, "dryRun": false,
    }})
}
