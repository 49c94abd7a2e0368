//! A change to a ConfigMap or a Secret alone, for an agent that reloads it.

use serde_json::{Value, json};
use tranche_e2e::api::text;
use tranche_e2e::manifests::V1;
use tranche_e2e::real::contained;
use tranche_e2e::scenario::config::{secret, settings};
use tranche_e2e::terminal::{assert_says, quoted};
use tranche_e2e::{Scenario, wait};

/// The agent also reloads a ConfigMap that stays live, which shows when an edit has reached a node.
fn chart(s: &Scenario, in_a_secret: bool, value: &str) -> Value {
    let (mut agent, staged) = match in_a_secret {
        true => (
            s.agent_reading_secret(V1, "settings"),
            secret("settings", value),
        ),
        false => (
            s.agent_reading(V1, json!({"name": "settings"})),
            settings("settings", value),
        ),
    };
    let pod = &mut agent["spec"]["template"]["spec"];
    pod["volumes"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "live", "configMap": {"name": "live"}}));
    pod["containers"][0]["volumeMounts"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "live", "mountPath": "/live"}));
    json!({"apiVersion": "v1", "kind": "List", "items": [staged, settings("live", value), agent]})
}

/// For each node, every pair of values that an agent there has read, oldest first.
fn readings(s: &Scenario) -> Vec<String> {
    let read = |pod: &Value| {
        s.sh(&format!(
            "kubectl -n fleet exec {} -- busybox cat /host/cni/readings",
            text(&pod["metadata"]["name"])
        ))
        .stdout
    };
    s.pods().iter().map(read).collect()
}

#[test]
fn a_bad_value_is_read_on_one_node_which_goes_back_to_the_old_one() {
    release_a_bad_value(false);
}

#[test]
fn a_bad_value_in_a_staged_secret_is_read_on_one_node() {
    release_a_bad_value(true);
}

fn release_a_bad_value(in_a_secret: bool) {
    contained(|sandbox| {
        let s = Scenario::real(sandbox, 3, &["pinStable.timeoutSeconds=30"]);
        if in_a_secret {
            let (chart, value) = (
                quoted("charts/tranche"),
                "stageConfig.secretNamespaces={fleet}",
            );
            s.sh(&format!(
                "helm upgrade tranche {chart} -n tranche-system --reuse-values --set '{value}'"
            ))
            .ok();
        }
        s.helm_upgrade(&chart(&s, in_a_secret, "good")).unwrap();
        s.protect(json!([{"replicas": 1, "pause": {"duration": "60s"}}]));
        s.stage_config(json!({"except": ["live"], "secrets": Vec::from_iter(in_a_secret.then_some("settings"))}));
        s.judge_by(json!({"onFailure": "Rollback", "maxRestarts": 0}));
        let before = s.pod_names();

        s.helm_upgrade(&chart(&s, in_a_secret, "bad")).unwrap();

        let status = s.await_rolled_back();
        assert_says(text(&status["message"]), &["exited with 7"]);
        assert!(
            !status.to_string().contains("bad setting"),
            "the container's own words"
        );
        // A kubelet refreshes a pod's volumes when the pod changes, and otherwise every minute or so.
        s.kubectl(&["annotate", "pods", "--all", "example.com/refresh=now"])
            .unwrap();
        let readings = wait::value("every node to have the edit, and the old value", || {
            Some(readings(&s)).filter(|nodes| nodes.iter().all(|node| node.ends_with("good bad\n")))
        });
        assert_eq!(
            readings
                .iter()
                .filter(|node| node.contains("bad bad"))
                .count(),
            1,
            "{readings:?}"
        );
        assert_eq!(
            (readings.len(), before.difference(&s.pod_names()).count()),
            (3, 1)
        );
    });
}
