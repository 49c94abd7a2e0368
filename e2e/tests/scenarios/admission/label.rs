//! The opt-in label stays, unless someone means to remove it.

use serde_json::{Value, json};
use tranche_e2e::manifests::{V1, V2, canary_then_all, merged};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Scenario, Workload, wait};

for_each_kind! {
    a_manifest_that_is_sent_whole_keeps_the_label_and_its_next_change_is_held,
}

fn label(workload: &Value) -> &Value {
    &workload["metadata"]["labels"]["tranche.dev/rollout"]
}

fn a_manifest_that_is_sent_whole_keeps_the_label_and_its_next_change_is_held(kind: Workload) {
    let s = Scenario::of(kind, 2);
    s.install(&json!({}), canary_then_all());
    let unchanged = s.file(&s.agent(V1, &json!({})));

    // Each reply is what was stored, before the controller could put the label back.
    let by_kubectl = s.replace(&format!("-o json -f {unchanged}"));
    assert_says(&by_kubectl.stderr, &["tranche.dev/rollout, which was kept"]);
    assert_eq!(label(&by_kubectl.json()), "agent");
    let put = s.replace(&format!("--raw {} -f {unchanged}", s.workload_path()));
    assert_eq!(label(&put.json()), "agent");

    s.replace(&format!("-f {}", s.file(&s.agent(V2, &json!({})))))
        .ok();
    s.await_gate(1);
    s.await_mix(&[(V1, 1), (V2, 1)]);
    s.approve();
    s.await_healthy();
    s.delete_rollout();
    assert_eq!(*label(&s.workload()), Value::Null);
}

#[test]
fn the_label_can_be_removed_on_purpose_with_the_policy_server_up_or_down() {
    let s = Scenario::exclusive(1);
    let is_labelled = || label(&s.workload()).is_string();
    let disable = |disabled: bool| s.patch_rollout(json!({"spec": {"disabled": disabled}}));
    let kubectl_label = |edit| s.kubectl(&["label", "daemonset/agent", edit]).unwrap();
    let manifest = s.agent(V1, &json!({}));
    let labelled = json!({"metadata": {"labels": {"tranche.dev/rollout": "agent"}}});

    for server_is_up in [true, false] {
        s.cluster().kubewarden.start_server();
        s.install(&json!({}), canary_then_all());
        if !server_is_up {
            s.cluster().kubewarden.stop_server();
        }

        // An operator replaces the labels with its own.
        let replaced =
            s.try_patch_agent(json!({"metadata": {"labels": {"tranche.dev/rollout": null}}}));
        assert_eq!((replaced.is_ok(), is_labelled()), (server_is_up, true));

        disable(true);
        wait::until("the controller to remove the label", || !is_labelled());
        disable(false);
        wait::until("the controller to add the label", is_labelled);
        s.delete_rollout();
        assert!(!is_labelled());

        kubectl_label("tranche.dev/rollout=agent");
        kubectl_label("tranche.dev/rollout-");
        assert!(!is_labelled());

        s.apply(&merged(manifest.clone(), labelled.clone()));
        s.apply(&manifest);
        assert!(!is_labelled());
    }
}
