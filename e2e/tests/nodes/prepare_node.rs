//! An application whose pods fail if their node's agent restarts beneath them.

use serde_json::{Value, json};
use tranche_e2e::api::text;
use tranche_e2e::manifests::{APP, V1, V2, V3};
use tranche_e2e::real::contained;
use tranche_e2e::real::images::CRASHING;
use tranche_e2e::{Scenario, wait};

/// Each pod holds a connection to its node's agent, and notes on the node if that breaks or cannot be made.
fn shop() -> Value {
    let script = "trap 'exit 0' TERM; while busybox nc $NODE 9879 -e busybox true; do busybox sleep 0.1; done; echo $HOSTNAME >>/host/failures; exit 1";
    let container = json!({
        "name": "app", "image": APP, "command": ["/bin/busybox", "sh", "-c", script], "securityContext": {"runAsUser": 0},
        "env": [{"name": "PATH", "value": "/bin"}, {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}}],
        "volumeMounts": [{"name": "host", "mountPath": "/host"}],
    });
    let pod = json!({"containers": [container], "volumes": [{"name": "host", "hostPath": {"path": "/var/lib/cni/net.d"}}]});
    let (labels, name) = (json!({"app": "shop"}), json!({"name": "shop"}));
    let spec = json!({"replicas": 3, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": name, "spec": spec})
}

fn failures(s: &Scenario) -> String {
    let read = |pod: &Value| {
        let name = text(&pod["metadata"]["name"]);
        s.sh(&format!("kubectl -n fleet exec {name} -- sh -c 'touch /host/cni/failures; cat /host/cni/failures'")).ok()
    };
    s.pods_with(&s.image()).iter().map(read).collect()
}

fn cordoned(s: &Scenario) -> usize {
    s.api()
        .list("/api/v1/nodes")
        .iter()
        .filter(|it| it["spec"]["unschedulable"] == true)
        .count()
}

#[test]
fn it_sees_no_failure_through_a_release_a_killed_controller_and_a_rollback_and_an_uninstall_leaves_no_cordon()
 {
    contained(|sandbox| {
        let s = Scenario::real(sandbox, 3, &["prepareNode.enabled=true"]);
        s.install(
            &json!({}),
            json!([{"replicas": 1, "pause": {"duration": 1}}, {"replicas": "100%"}]),
        );
        s.judge_by(json!({"onFailure": "Rollback", "maxRestarts": 0, "prepareNode": {}}));
        s.sh(&format!("kubectl -n fleet apply -f {} && kubectl -n fleet rollout status deployment/shop --timeout 90s", s.file(&shop()))).ok();
        s.sh("kubectl -n fleet create poddisruptionbudget shop --selector app=shop --max-unavailable 1").ok();

        s.set_image(V2);
        wait::until("a cordon", || cordoned(&s) == 1);
        s.sh("kubectl -n tranche-system delete pods -l app.kubernetes.io/name=tranche --force --grace-period 0").ok();
        for count in 1..=3 {
            wait::until("the next node", || s.count(V2) >= count);
        }
        s.await_healthy();

        s.set_image(CRASHING);
        s.await_rolled_back();
        wait::until("every node to be schedulable", || cordoned(&s) == 0);
        assert_eq!((s.count(V2), failures(&s)), (3, String::new()));

        s.judge_by(json!({"prepareNode": {"mode": "Cordon", "podSelector": {"matchLabels": {"app": "shop"}}}}));
        s.set_image(V3);
        s.await_status("a node that stays cordoned", |it| {
            text(&it["message"]).contains("it still has fleet/shop-")
        });
        assert_eq!(s.cluster().audit.refusals(), Vec::<String>::new());
        s.sh("helm uninstall tranche -n tranche-system --wait --timeout 80s")
            .ok();
        assert_eq!(cordoned(&s), 0);

        // The application does notice an agent that is replaced beneath it.
        s.set_image(V1);
        s.excuse_release();
        s.tranche("release agent").ok();
        s.await_rolled_out();
        // Helm took the controller's rights away before its pods had ended.
        s.cluster().audit.excuse_refusals();
        assert_ne!(failures(&s), "");
    });
}
