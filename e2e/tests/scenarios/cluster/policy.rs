use serde_json::json;
use tranche_e2e::api::{items, text};
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all, merged, rollout};
use tranche_e2e::scenario::cluster_policy::{KEPT, POLICY};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Cluster, Scenario, wait};

use super::{await_reason, install, named, with_policy};

#[test]
fn one_policy_protects_what_it_can_restarts_nothing_and_names_the_rest() {
    // The oldest API server has the strictest limits on a CRD's rules.
    let mut s = Scenario::owning(Cluster::start_oldest(&[]), "fleet", 3);
    s.set_config("one");
    s.apply(&s.agent_reading(V1, json!({"name": "settings"})));
    s.apply(&merged(
        named(&s, "by-hand", V3),
        json!({"spec": {"updateStrategy": {"type": "OnDelete"}}}),
    ));
    s.apply(&merged(
        named(&s, "opted-out", V3),
        json!({"metadata": {"labels": {"tranche.dev/opt-out": "true"}}}),
    ));
    s.await_ready_pods(9);
    assert_says(
        &s.sh("kubectl tranche list -A").ok(),
        &["DaemonSet/agent", "NotSelected"],
    );
    let pods = s.pod_names();

    let status = s.protect_cluster("1h");

    s.await_healthy();
    assert_eq!(s.pod_names(), pods);
    let gaps = items(&status["unprotected"]).iter();
    let gaps: Vec<_> = gaps
        .map(|it| [text(&it["name"]), text(&it["reason"])])
        .collect();
    assert_eq!(
        (gaps, &status["protected"]),
        (
            vec![["by-hand", "OnDelete"], ["opted-out", "OptedOut"]],
            &json!(1)
        )
    );
    assert_says(
        &s.sh("kubectl tranche list -A").ok(),
        &[KEPT, "DaemonSet/by-hand", "OnDelete", "OptedOut"],
    );
    assert_says(
        &s.sh("kubectl tranche doctor").stdout,
        &["by-hand", "has chosen OnDelete"],
    );

    // On three nodes, 10% is the node that the first step took. Its hour is not waited for.
    s.edit_policy(json!({"template": {"strategy": {"canary": {"steps": [
        {"replicas": 1}, {"replicas": "10%", "pause": {"duration": "1h"}}, {"replicas": "100%"},
    ]}}}}));
    s.set_image(V2);
    s.tranche("wait agent --until-paused --timeout 90s").ok();
    s.tranche("approve agent").ok();
    s.tranche("wait agent --timeout 90s").ok();
    assert_eq!(s.count(V2), 3);
}

#[test]
fn an_edit_keeps_a_pause_and_deleting_the_policy_hands_no_release_to_kubernetes() {
    let s = with_policy(3);
    install(&s, "agent", V1);
    s.set_image(V2);
    s.await_gate(1);
    s.tranche("pause agent").ok();
    s.approve();

    s.edit_policy(json!({"template": {"strategy": {"canary": {"progressDeadlineSeconds": 900}}}}));
    let spec = s.rollout()["spec"]["strategy"].take();
    assert_eq!(
        (&spec["paused"], &spec["canary"]["progressDeadlineSeconds"]),
        (&json!(true), &json!(900))
    );

    // Of two policies, the one whose name sorts first has the workload.
    let other = merged(
        s.api().get(POLICY).unwrap()["spec"].take(),
        json!({"template": {"strategy": {"canary": {"progressDeadlineSeconds": 901}}}}),
    );
    let first = POLICY.replace("/agents", "/a-first");
    s.api().apply(&first, &json!({"apiVersion": "tranche.dev/v1beta1", "kind": "ClusterRolloutPolicy", "metadata": {"name": "a-first"}, "spec": other})).unwrap();
    s.await_rollout(KEPT, "the other policy's spec", |it| {
        it["spec"]["strategy"]["canary"]["progressDeadlineSeconds"] == 901
    });
    wait::until("the overlap to be counted", || {
        s.await_policy()["overridden"] == 1
    });

    s.sh("kubectl delete clusterrolloutpolicies --all").ok();
    s.settle();
    assert_eq!((s.is_held(), s.count(V2)), (true, 1));
    s.tranche("resume agent").ok();
    s.await_gone(&s.rollout_path(KEPT));
    s.await_rolled_out();
    assert_eq!(
        (
            s.is_held(),
            &s.workload()["metadata"]["labels"]["tranche.dev/rollout"]
        ),
        (false, &json!(null))
    );
}

#[test]
fn a_hand_written_rollout_takes_over_in_mid_release_with_no_pod_touched() {
    let mut s = with_policy(3);
    install(&s, "agent", V1);
    s.set_image(V2);
    let before = s.await_gate(1);
    let pods = s.pod_names();

    s.tranche("pause agent").ok();

    s.apply(&rollout(canary_then_all()));

    // A person's pause does not end unseen.
    s.rollout_name = "agent".into();
    s.await_status("the pause to be named", |it| {
        text(&it["message"]).contains("resume agent.daemonset")
    });
    s.tranche("resume agent.daemonset").ok();
    s.await_gone(&s.rollout_path(KEPT));
    let after = s.await_gate(1);
    let essence = |status: &serde_json::Value| {
        [&status["stableRevision"], &status["release"]["id"]].map(Clone::clone)
    };
    assert_eq!((essence(&after), s.pod_names()), (essence(&before), pods));
    s.approve();
    s.await_healthy();

    s.delete_rollout();
    s.rollout_name = KEPT.into();
    s.await_protected();
}

#[test]
fn releases_queue_in_order_across_a_restart_and_one_that_waits_for_a_person_starves_none() {
    let s = with_policy(2);
    let names = ["c", "b", "a"];
    names.iter().for_each(|name| install(&s, name, V1));
    let steps = json!([{"replicas": 1, "pause": {"duration": "1h"}}, {"replicas": "100%"}]);
    s.edit_policy(
        json!({"maxConcurrentReleases": 1, "template": {"strategy": {"canary": {"steps": steps}}}}),
    );

    for (name, reason) in names.into_iter().zip(["Soaking", "Queued", "Queued"]) {
        s.apply(&named(&s, name, V2));
        await_reason(&s, name, reason);
    }
    let _restarted = s.cluster().take_controller().kill().start();
    s.tranche("pause c").ok();

    await_reason(&s, "b", "Soaking");
    await_reason(&s, "a", "Queued");
    assert_eq!(s.count(V2), 2);

    // A rollback does not queue.
    s.tranche("abort c").ok();
    s.tranche("resume c").ok();
    wait::until("the rollback", || s.count(V2) == 1 && s.count(V1) == 5);
    s.tranche("promote b").ok();
    await_reason(&s, "a", "Soaking");
}
