//! A ConfigMap that the agent reads through the API, in the way that Cilium's chart has it.

use serde_json::{Value, json};
use tranche_e2e::api::text;
use tranche_e2e::manifests::{V1, canary_then_all};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Scenario, wait};

use super::list;

const SOURCE: &str = "--source=config-map:cilium-config,cilium-node-config";

fn config(routing: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "cilium-config"}, "data": {"routing-mode": routing, "clean-cilium-state": "false"}})
}

fn cilium(s: &Scenario, arguments: &[&str]) -> Value {
    let state = json!({"configMapKeyRef": {"name": "cilium-config", "key": "clean-cilium-state", "optional": true}});
    let command = [&["cilium-dbg", "build-config"], arguments].concat();
    let init = json!({"name": "config", "image": V1, "command": command, "env": [{"name": "CILIUM_ALL_STATE", "valueFrom": state}]});
    s.agent(
        V1,
        &json!({"template": {"spec": {"initContainers": [init]}}}),
    )
}

fn plan(s: &Scenario, arguments: &[&str], routing: &str) -> String {
    s.tranche(&format!(
        "plan agent -f {}",
        s.file(&list(&[cilium(s, arguments), config(routing)]))
    ))
    .ok()
}

/// What each pod's `build-config` would read, in order.
fn routings(s: &Scenario) -> Vec<String> {
    let read = |pod: &Value| {
        let source = text(&pod["spec"]["initContainers"][0]["command"][2]);
        let name = source.split([':', ',']).nth(1).unwrap();
        let config = s
            .api()
            .get(&s.path("/api/v1", &format!("configmaps/{name}")))
            .unwrap();
        text(&config["data"]["routing-mode"]).to_owned()
    };
    let mut routings: Vec<_> = s.pods().iter().map(read).collect();
    routings.sort();
    routings
}

#[test]
fn an_argument_that_names_it_gets_the_snapshot_so_pinning_and_rollback_work() {
    let s = Scenario::new(3);
    s.apply(&config("tunnel"));
    s.apply(&cilium(&s, &[SOURCE]));
    s.protect(canary_then_all());
    assert_says(
        &s.tranche("init agent").ok(),
        &[r#"include: ["cilium-config"]"#],
    );
    s.stage_config(json!({"include": ["cilium-config"]}));
    let said = plan(&s, &[SOURCE], "native");
    assert_says(
        &said,
        &[
            "Staged the ConfigMap cilium-config",
            "Every key of the ConfigMap cilium-config is staged",
        ],
    );
    assert!(!said.contains("At once"), "{said}");

    s.release_to_gate(|| drop(s.apply(&config("native"))));
    s.nodes.join(1);
    wait::until("the new node's pod", || s.pods().len() == 4);
    assert_eq!(routings(&s), ["native", "tunnel", "tunnel", "tunnel"]);

    s.tranche("abort agent").ok();
    s.await_config("ConfigNotReleased");
    wait::until("every pod to be back", || routings(&s) == ["tunnel"; 4]);
}

#[test]
fn where_nothing_names_it_plan_and_the_status_say_what_is_not_staged() {
    let s = Scenario::new(3);
    s.apply(&config("tunnel"));
    s.apply(&cilium(&s, &[]));
    s.protect(canary_then_all());
    s.stage_config(json!({}));
    assert_says(
        &plan(&s, &[], "native"),
        &[
            "At once the ConfigMap cilium-config, if an agent reads it through the API: the template does not refer to routing-mode",
            "only they are staged: clean-cilium-state",
        ],
    );

    s.release_to_gate(|| {
        drop(s.patch_rollout(json!({"spec": {"stageConfig": {"include": ["cilium-config"]}}})))
    });
    s.approve();
    s.await_healthy();
    assert_says(
        &plan(&s, &[], "native"),
        &["At once the ConfigMap cilium-config, for any pod that starts"],
    );

    let before = s.pod_names();
    s.release_to_gate(|| drop(s.apply(&config("native"))));
    assert_eq!(before.difference(&s.pod_names()).count(), 1);
    s.tranche("abort agent").ok();
    assert_says(
        &s.await_config("ConfigNotReleased"),
        &["A person must revert it"],
    );
}
