//! How long a ClusterRolloutPolicy takes to protect a cluster, as the number of DaemonSets grows.

use std::time::{Duration, Instant};

use serde_json::json;

use super::report::Figure;
use crate::cluster::Cluster;
use crate::manifests::{self, V1, merged};
use crate::scenario::cluster_policy::POLICY;
use crate::{chart, wait};

const PER_NAMESPACE: usize = 20;

pub fn measure(rounds: usize) -> Vec<Figure> {
    let (small, large): (Vec<_>, Vec<_>) = (0..rounds)
        .map(|_| (protect(100).1, protect(1000).1))
        .unzip();
    vec![Figure::ratio(
        "A policy's time to protect each DaemonSet, 1,000 against 100",
        &large,
        &small,
        "ms",
        1.0,
    )]
}

/// A cluster under the policy that `init` prints, and the milliseconds from applying that until it reports every DaemonSet
/// as protected, divided by their number.
pub(super) fn protect(daemon_sets: usize) -> (Cluster, f64) {
    let cluster = Cluster::start(&[]);
    for index in 0..daemon_sets {
        let (name, namespace) = (
            format!("agent-{index}"),
            format!("team-{}", index / PER_NAMESPACE),
        );
        if index % PER_NAMESPACE == 0 {
            chart::store(
                cluster.api(),
                &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}),
            );
        }
        let labels = json!({"app.kubernetes.io/name": name});
        let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}});
        let agent = manifests::agent(&namespace, V1, &spec);
        chart::store(
            cluster.api(),
            &merged(
                agent,
                json!({"metadata": {"name": name, "namespace": namespace}}),
            ),
        );
    }
    let await_all = |what, holds: &dyn Fn() -> bool| {
        wait::within(Duration::from_secs(600), what, || holds().then_some(()))
    };
    await_all("Kubernetes to record each template", &|| {
        let revisions = cluster
            .api()
            .get("/apis/apps/v1/controllerrevisions?limit=1");
        revisions.is_ok_and(|it| it["metadata"]["remainingItemCount"] == daemon_sets - 1)
    });
    let printed = cluster.sh("kubectl tranche init --cluster").ok();
    let started = Instant::now();
    chart::store(
        cluster.api(),
        &serde_saphyr::from_str(&printed).expect("read the policy"),
    );
    await_all("the policy to settle", &|| {
        cluster
            .api()
            .get(POLICY)
            .is_ok_and(|it| it["status"]["protected"] == daemon_sets)
    });
    let each = started.elapsed().as_secs_f64() * 1e3 / daemon_sets as f64;
    (cluster, each)
}
