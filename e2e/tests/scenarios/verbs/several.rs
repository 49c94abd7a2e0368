//! One command for several Rollouts.

use serde_json::{Value, json};
use tranche_e2e::api::items;
use tranche_e2e::manifests::{V1, V2, canary_then_all, merged};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Scenario, Workload};

#[test]
fn init_all_covers_a_namespace_and_verbs_take_names_a_selector_or_all() {
    let s = Scenario::new(2);
    s.install(&json!({}), canary_then_all());
    for name in ["logs", "metrics"] {
        let labels = json!({"app.kubernetes.io/name": name});
        let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": {"nodeSelector": {"nowhere": "true"}}}});
        s.apply(&merged(
            s.agent(V1, &spec),
            json!({"metadata": {"name": name}}),
        ));
    }
    let init = s.tranche("init --all");
    assert_says(&init.stderr, &["agent has a Rollout already"]);
    s.kubectl(&["apply", "-f", &s.write("all.yaml", &init.ok())])
        .unwrap();
    s.kubectl(&["label", "rollout/logs", "team=logs"]).unwrap();
    let paused = || -> Value {
        items(&s.tranche("list -o json").json())
            .iter()
            .map(|it| it["spec"]["strategy"]["paused"] == true)
            .collect()
    };

    s.tranche("pause -l team=logs").ok();
    assert_eq!(paused(), json!([false, true, false]));
    assert_says(
        &s.tranche("pause typo agent metrics").failed(1),
        &["typo", "metrics is paused"],
    );
    assert_eq!(paused(), json!([true, true, true]));
    s.tranche("resume --all").ok();
    assert_eq!(paused(), json!([false, false, false]));

    s.tranche("approve --all").failed(1);
    assert_says(
        &s.tranche("approve -l team=none").failed(1),
        &["no Rollout is selected"],
    );
    for usage in ["approve", "approve agent --all", "abort -l ''"] {
        s.tranche(usage).failed(2);
    }
    s.set_image(V2);
    s.await_gate(1);
    assert_says(
        &s.tranche("approve --all").ok(),
        &["agent: Approved", "logs: passed over"],
    );
    s.await_healthy();
}

#[test]
fn init_and_plan_warn_of_an_owners_on_delete_and_init_all_leaves_it_out() {
    const CAUTION: &str = "agent has the strategy OnDelete";
    for kind in [Workload::DaemonSet, Workload::StatefulSet] {
        for (strategy, warns) in [("OnDelete", true), ("RollingUpdate", false)] {
            let s = Scenario::of(kind, 2);
            s.apply(&s.agent(V1, &json!({"updateStrategy": {"type": strategy}})));

            let init = s.tranche("init agent");
            assert_eq!(init.stderr.contains(CAUTION), warns, "{}", init.stderr);
            assert_eq!(
                init.stdout.contains("prepareNode"),
                warns && kind == Workload::DaemonSet
            );
            assert_says(&init.ok(), &["kind: Rollout"]);
            if kind == Workload::DaemonSet {
                let all = s.tranche("init --all");
                assert_eq!(all.stderr.contains(CAUTION), warns, "{}", all.stderr);
                assert_eq!(all.ok().contains("kind: Rollout"), !warns);
            }

            s.protect(canary_then_all());
            assert_eq!(s.tranche("plan agent").ok().contains(CAUTION), warns);
            // A hold makes every DaemonSet OnDelete, which is not its owner's choice.
            s.set_image(V2);
            s.await_gate(1);
            let exported = format!("plan agent -f {}", s.file(&s.workload()));
            for plan in ["plan agent", &exported] {
                assert_eq!(s.tranche(plan).ok().contains(CAUTION), warns, "{plan}");
            }
        }
    }
}
