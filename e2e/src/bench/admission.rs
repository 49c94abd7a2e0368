//! What a hold costs the policy server, against a policy that does nothing.

use std::path::Path;
use std::time::Instant;

use serde_json::{Value, json};
use tranche_policy_host::Policy;

use super::report::{Figure, median};
use super::rig::{NAMESPACE, variables};
use crate::cluster::Cluster;
use crate::manifests::{self, V1, V2};
use crate::runtime::block_on;
use crate::{api, kubewarden, paths};

const BASELINE: &str = "dist/baseline.wasm";
const REQUESTS: usize = 300;

pub fn measure(rounds: usize) -> Vec<Figure> {
    let cluster = Cluster::start(&[]);
    deploy_beside_baseline(&cluster, cluster.policy("tranche-hold"));
    let review = review(&cluster);
    let mut figures = against_baseline(&cluster, "tranche-hold", "Holding", &review, 1.35, rounds);
    let module = std::fs::metadata(paths::module()).expect("the module");
    let size = vec![module.len() as f64 / 1024.0];
    figures.push(Figure::new("Module size", size, " KiB", Some(600.0)));
    figures
}

pub fn deploy_beside_baseline(cluster: &Cluster, policy: Value) {
    let module = format!("file://{}", paths::repository(BASELINE).display());
    let nothing = manifests::merged(
        policy.clone(),
        json!({"metadata": {"name": "baseline"}, "spec": {"module": module}}),
    );
    cluster.kubewarden.deploy(vec![policy, nothing]);
}

/// The time that a policy takes over the baseline's, in each server that is at hand, and the module's own share of it.
pub fn against_baseline(
    cluster: &Cluster,
    policy: &str,
    work: &str,
    review: &Value,
    target: f64,
    rounds: usize,
) -> Vec<Figure> {
    let settings = &cluster.policy(policy)["spec"]["settings"];
    let payload = json!({"request": review["request"], "settings": settings}).to_string();
    let baseline = median(&in_module(&paths::repository(BASELINE), &payload, rounds));
    let own = in_module(&paths::module(), &payload, rounds);
    let own = Figure {
        detail: format!("the baseline: {baseline:.2} ms"),
        ..Figure::new("↳ in the module itself", own, " ms", None)
    };
    let review = review.to_string();
    let real = kubewarden::real_binary().map(|binary| ("Kubewarden's server", Some(binary)));
    let measure = |(host, binary): (&str, Option<String>)| {
        cluster.kubewarden.start_server_from(binary.as_deref());
        let (own, baseline) = in_server(&cluster.kubewarden.client(), policy, &review, rounds);
        let name = format!("{work} {} KB, in {host}", review.len() / 1000);
        Figure::ratio(&name, &own, &baseline, "ms", target)
    };
    real.into_iter()
        .chain([("the thin host", None)])
        .map(measure)
        .chain([own])
        .collect()
}

fn in_server(
    server: &kube::Client,
    policy: &str,
    review: &str,
    rounds: usize,
) -> (Vec<f64>, Vec<f64>) {
    let time = |policy: &str, mutates: bool| {
        let request = http::Request::post(format!("/validate/clusterwide-{policy}"))
            .header("content-type", api::JSON)
            .body(review.into())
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
            .map(|_| (time(policy, true), time("baseline", false)))
            .unzip();
        (median(&held), median(&baseline))
    };
    (0..rounds).map(round).unzip()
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
    manifest["spec"]["template"]["spec"]["containers"][1]["env"] = variables(178);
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
