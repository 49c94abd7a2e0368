//! `init --cluster`'s policy, and agents that nobody has mentioned to Tranche.

use serde_json::json;
use tranche_e2e::api::{condition, text};
use tranche_e2e::manifests::{V1, V2};
use tranche_e2e::real::contained;
use tranche_e2e::real::images::CRASHING;
use tranche_e2e::{Scenario, wait};

#[test]
fn a_new_chart_is_staged_from_its_first_pod_and_with_kubewarden_down_a_cni_starts_everywhere() {
    contained(|sandbox| {
        // On a busy machine, the default timeout would let pods past the pod policy.
        let mut s = Scenario::real(sandbox, 3, &["pinStable.timeoutSeconds=30"]);
        s.protect_cluster("5s");

        s.helm_upgrade(&s.agent(CRASHING, &json!({}))).unwrap();
        s.await_gated(2, &[CRASHING]);
        s.tranche("wait agent --timeout 3m").failed(3);
        s.await_gated(3, &[]);

        s.helm_upgrade(&s.agent(V1, &json!({}))).unwrap();
        s.await_gated(2, &[V1]);
        s.await_gated(1, &[V1, V1]);
        s.tranche("wait agent --timeout 3m").ok();
        s.await_ready_pods(3);

        s.pods().iter().for_each(|pod| s.excuse_deletion(pod));
        s.sh("helm uninstall agent -n fleet --cascade=foreground --wait")
            .ok();
        s.sh("kubectl create namespace network").ok();
        s.cluster().kubewarden.stop_server();
        let cni = s
            .api()
            .apply(
                "/apis/apps/v1/namespaces/network/daemonsets/agent",
                &s.agent(V2, &json!({})),
            )
            .unwrap();
        assert_eq!(
            text(&cni["spec"]["updateStrategy"]["type"]),
            "RollingUpdate"
        );
        wait::until("the CNI on every node", || {
            let pods = s.api().list("/api/v1/namespaces/network/pods");
            pods.iter()
                .filter(|it| condition(it, "Ready")["status"] == "True")
                .count()
                == 3
        });
    });
}
