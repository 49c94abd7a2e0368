//! Pods that have no stable revision.

use serde_json::{Value, json};
use tranche_e2e::api::{self, condition};
use tranche_e2e::manifests::{APP, V1, V2, V3, canary_then_all};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Behaviour, Scenario, wait};

use super::{await_reason, install, named, with_policy};

#[test]
fn a_bad_first_install_runs_on_one_node_and_then_on_none_and_its_fix_begins_at_step_one() {
    let s = with_policy(4);
    s.kubelets.image(V1, Behaviour::CrashLoop);

    s.helm_upgrade(&s.agent(V1, &json!({}))).unwrap();

    assert_says(&s.await_failure("Restarts"), &["first install"]);
    s.await_gated(4, &[]);
    s.tranche("wait agent --timeout 90s").failed(3);
    assert_eq!(
        s.events("DaemonSet")
            .iter()
            .filter(|it| it["type"] == "Warning")
            .count(),
        0
    );
    s.nodes.join(1);
    s.await_gated(5, &[]);

    s.helm_upgrade(&s.agent(V2, &json!({}))).unwrap();
    s.await_gate(1);
    s.await_gated(4, &[V2]);
    assert_says(
        &s.tranche("status agent").ok(),
        &["1 pod", "4 nodes have no pod running yet"],
    );
    s.approve();
    s.await_healthy();
    assert_eq!(s.strategy()["type"], "RollingUpdate");
}

#[test]
fn a_new_agent_that_is_ready_and_harms_the_other_pods_of_its_node_stops_there() {
    let s = with_policy(4);
    s.edit_policy(json!({"template": {"strategy": {"canary": {"checks": [{"name": "other-pods", "interval": 1, "otherPods": {"maxFailing": 1}}]}}}}));
    (0..4).for_each(|node| drop(s.add_other_pods(node, 3, &json!({}))));
    s.await_other_pods();

    s.apply(&s.agent(V1, &json!({})));
    s.await_gate(1);
    let on_the_canary = s
        .pods_with(APP)
        .into_iter()
        .filter(|it| api::node_of(it) == Some(&s.nodes.name(0)));
    on_the_canary.for_each(|pod| {
        s.kubelets
            .pod(api::text(&pod["metadata"]["name"]), Behaviour::CrashLoop)
    });

    s.await_failure("CheckFailed/other-pods");
    wait::until("the agent to run nowhere", || {
        s.pods_with(V1).iter().all(api::is_gated)
    });
}

#[test]
fn a_gate_never_keeps_a_needed_agent_from_starting() {
    let mut s = with_policy(3);
    s.apply(&s.agent(V1, &json!({})));
    s.await_gate(1);
    s.await_gated(2, &[V1]);

    // A node that reports NotReady may be waiting for this very agent.
    let pods = s.pods();
    let waiting = pods
        .iter()
        .find(|it| api::is_gated(it))
        .and_then(api::node_of)
        .unwrap();
    s.nodes.break_network(waiting);
    s.await_gated(1, &[V1, V1]);

    // With no controller, the plugin starts the rest.
    let stopped = s.cluster().take_controller().kill();
    s.tranche("release daemonset/agent").ok();
    s.await_gated(0, &[V1; 3]);
    let _restarted = stopped.start();
    s.nodes.revive(waiting);

    // Each of these is in a namespace with no departed DaemonSet, so none is taken for a rename.
    s.run_pods_everywhere();
    let starts_everywhere = |namespace: &str, mut agent: Value| {
        s.sh(&format!("kubectl create namespace {namespace}")).ok();
        agent["spec"]["template"]["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
        let path = format!("/apis/apps/v1/namespaces/{namespace}/daemonsets/agent");
        let stored = s.api().apply(&path, &agent).unwrap();
        assert_eq!(
            stored["spec"]["updateStrategy"]["type"], "RollingUpdate",
            "{namespace}"
        );
        wait::until("a running pod on every node", || {
            let pods = s
                .api()
                .list(&format!("/api/v1/namespaces/{namespace}/pods"));
            pods.iter()
                .filter(|it| it["spec"]["nodeName"].is_string())
                .count()
                == 3
        });
    };
    let mut restored = s.agent(V2, &json!({}));
    restored["metadata"]["annotations"] = json!({"deprecated.daemonset.template.generation": "1"});
    starts_everywhere("restored", restored);
    s.edit_policy(json!({"firstInstall": {"minClusterAge": "1h"}}));
    starts_everywhere("young", s.agent(V2, &json!({})));
    s.edit_policy(json!({"firstInstall": {"minClusterAge": 0}}));
    s.cluster().kubewarden.stop_server();
    starts_everywhere("no-kubewarden", s.agent(V2, &json!({})));
}

#[test]
fn a_first_install_can_be_aborted_and_disabling_its_rollout_starts_every_pod() {
    let s = with_policy(3);
    s.apply(&s.agent(V1, &json!({})));
    s.await_gate(1);

    s.tranche("abort agent").ok();
    s.await_gated(3, &[]);

    s.tranche("recheck agent").ok();
    s.await_gated(2, &[V1]);
    s.patch_rollout(json!({"spec": {"disabled": true}}));
    s.await_gated(0, &[V1; 3]);
}

#[test]
fn a_renamed_daemon_set_starts_everywhere_is_told_of_and_can_be_undone() {
    let s = with_policy(3);
    install(&s, "agent", V1);
    s.settle();

    // Helm creates the new object first, and deletes the old one afterwards.
    let renamed = s.apply(&named(&s, "renamed", V2));
    s.excuse_release_of(&renamed);
    await_reason(&s, "renamed", "AwaitingApproval");
    s.pods_with(V1)
        .iter()
        .for_each(|pod| s.excuse_deletion(pod));
    s.api().delete(&s.workload_path()).unwrap();

    s.await_gated(0, &[V2; 3]);
    assert_says(
        &s.await_event("Rollout", "Replaced"),
        &["agent was deleted", "undo renamed"],
    );
    s.tranche("approve renamed").ok();
    s.tranche("wait renamed --timeout 90s").ok();

    s.tranche("undo renamed").ok();
    await_reason(&s, "renamed", "AwaitingApproval");
    s.tranche("approve renamed").ok();
    s.await_gated(0, &[V1; 3]);
}

#[test]
fn nodes_that_only_the_new_template_fits_are_taken_in_steps_and_judged() {
    let s = Scenario::new(5);
    let in_pool = json!({"metadata": {"labels": {"pool": "old"}}});
    (0..2).for_each(|index| s.nodes.patch(&s.nodes.name(index), in_pool.clone()));
    s.apply(&s.agent(
        V1,
        &json!({"template": {"spec": {"nodeSelector": {"pool": "old"}}}}),
    ));
    s.await_ready_pods(2);
    s.add_rollout(canary_then_all());
    s.judge_by(json!({"onFailure": "Rollback"}));
    let stable = s.pod_names();
    s.kubelets.image(V2, Behaviour::CrashLoop);

    s.apply(&s.agent(V2, &json!({})));

    s.await_status("a rollback", |it| {
        it["lastRelease"]["outcome"] == "RolledBack"
    });
    s.await_gated(0, &[V1; 2]);
    assert_eq!(s.pod_names(), stable);

    s.apply(&s.agent(V3, &json!({})));
    s.await_gate(1);
    s.await_gated(2, &[V1, V1, V3]);
    s.approve();
    s.await_healthy();
    assert_eq!(condition(&s.rollout(), "Protected")["status"], "True");
}
