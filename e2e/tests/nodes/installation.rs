//! The chart and the image, in a cluster.

use std::collections::BTreeSet;

use serde_json::json;
use tranche_e2e::api::node_of;
use tranche_e2e::manifests::{V1, V2};
use tranche_e2e::real::contained;
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Scenario, wait};

#[test]
fn two_replicas_run_from_the_image_and_the_leaders_node_goes_last() {
    contained(|sandbox| {
        let s = Scenario::real(sandbox, 3, &[]);
        s.install(&json!({}), json!([{"replicas": 2}, {"replicas": "100%"}]));
        s.tranche("doctor").ok();
        let replicas = s.api().list("/api/v1/namespaces/tranche-system/pods");
        assert_eq!(
            replicas
                .iter()
                .filter_map(node_of)
                .collect::<BTreeSet<_>>()
                .len(),
            2
        );
        let (leader, node) = s.await_leader();
        let exec = |program| {
            s.sh(&format!(
                "kubectl exec -n tranche-system {leader} -- {program}"
            ))
        };
        assert_says(
            &exec("/usr/local/bin/tranche-controller --version").ok(),
            &[env!("CARGO_PKG_VERSION")],
        );
        assert_ne!(exec("/bin/sh -c true").code, 0);

        // Only the chart's quota lets such a pod in.
        let critical =
            r#"--overrides='{"spec": {"priorityClassName": "system-cluster-critical"}}'"#;
        let refused = s.sh(&format!(
            "kubectl -n fleet run other --image={V1} --dry-run=server {critical}"
        ));
        assert_says(&refused.failed(1), &["insufficient quota"]);

        // With --attach, kubectl can wait for ever on a container that does not start.
        s.sh(&format!(
            "kubectl debug -n tranche-system {leader} --image={V1} --profile=general -c visit -- sh -c 'wget -qO- http://[::1]:9478/metrics'"
        ))
        .ok();
        wait::until("the metrics to be read over IPv6", || {
            let log = s.sh(&format!("kubectl logs -n tranche-system {leader} -c visit"));
            log.code == 0 && log.ok().contains("tranche_")
        });

        s.set_image(V2);
        s.await_gate(1);
        assert_eq!(s.nodes_with(V1), [node]);

        s.sh(&format!("kubectl delete pod -n tranche-system {leader}"))
            .ok();
        wait::until("another leader", || s.await_leader().0 != leader);
        s.tranche("approve agent").ok();
        s.await_healthy();
        assert_eq!(s.count(V2), 3);
    });
}
