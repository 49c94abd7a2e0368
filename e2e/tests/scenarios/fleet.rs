//! Dead nodes, sick pods, and nodes that come and go.

use std::time::Duration;

use serde_json::{Value, json};
use tranche_e2e::api::{items, text};
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all, rolling_update};
use tranche_e2e::{Behaviour, Scenario, Workload, wait};

/// The end of a release that leaves some node without an available pod.
fn await_last_release(s: &Scenario) -> Value {
    s.await_status("the release to end", |status| {
        !status["lastRelease"].is_null()
    })["lastRelease"]
        .take()
}

fn await_message(s: &Scenario, words: &str) -> Value {
    s.await_status(words, |status| text(&status["message"]).contains(words))
}

#[test]
fn nodes_that_were_dead_before_are_skipped_listed_and_free_of_the_budget() {
    let s = Scenario::new(5);
    s.install(&json!({}), canary_then_all());
    let dead = [0, 3].map(|node| s.nodes.name(node));
    dead.iter().for_each(|node| s.nodes.kill(node));
    s.await_ready_pods(3);

    s.set_image(V2);
    let status = s.await_gate(1);
    assert_eq!(status["release"]["skipped"], json!(dead));
    assert!(text(&status["message"]).contains(&dead[1]), "{status}");
    assert_eq!(s.nodes_with(V2), [1]);
    s.approve();

    let ended = await_last_release(&s);
    assert_eq!(ended["outcome"], "Completed");
    assert_eq!(ended["skipped"], json!(dead));
    dead.iter().for_each(|node| s.nodes.revive(node));
    s.await_healthy();
    assert_eq!(s.count(V2), 5);
}

#[test]
fn a_node_that_dies_with_its_new_pod_fails_the_release_and_is_never_skipped() {
    let s = Scenario::new(3);
    s.install(
        &rolling_update(json!({"maxUnavailable": 2})),
        canary_then_all(),
    );
    s.set_image(V2);
    let gate = s.await_gate(1)["release"]["gate"].take();

    s.nodes.kill(&s.nodes.name(0));
    s.await_status("a failure", |status| status["phase"] == "Degraded");
    s.write_approval(text(&gate));
    s.settle();

    let status = s.status();
    assert_eq!(status["phase"], "Degraded");
    assert_eq!(status["blockers"][0]["node"], s.nodes.name(0));
    assert!(status["release"]["skipped"].is_null());
    assert_eq!(s.nodes_with(V1), [1, 2]);
}

#[test]
fn a_node_that_dies_with_its_old_pod_during_a_pause_is_skipped_by_the_next_step() {
    let s = Scenario::new(4);
    s.install(&json!({}), canary_then_all());
    s.set_image(V2);
    s.await_gate(1);

    s.nodes.kill(&s.nodes.name(1));
    s.await_ready_pods(3);
    s.approve();

    let ended = await_last_release(&s);
    assert_eq!(ended["outcome"], "Completed");
    assert_eq!(ended["skipped"], json!([s.nodes.name(1)]));
}

#[test]
fn a_node_that_dies_with_its_old_pod_mid_step_uses_up_the_budget_until_the_deadline() {
    let s = Scenario::new(3);
    s.install(&json!({}), json!([{"replicas": "100%"}]));
    s.kubelets.image(V2, Behaviour::Unready);
    s.set_image(V2);
    s.await_nodes_with(V2, &[0]);

    s.nodes.kill(&s.nodes.name(2));
    await_message(&s, "node is NotReady");
    s.kubelets.image(V2, Behaviour::Healthy);
    await_message(&s, "1 of 2 new pods");
    s.settle();
    assert_eq!(s.nodes_with(V1), [1, 2]);

    s.patch_rollout(json!({"spec": {"strategy": {"canary": {"progressDeadlineSeconds": 6}}}}));
    let ended = await_last_release(&s);
    assert_eq!(ended["outcome"], "Completed");
    assert_eq!(ended["skipped"], json!([s.nodes.name(2)]));
}

#[test]
fn a_pod_that_never_finishes_terminating_is_named_and_not_forced() {
    let s = Scenario::new(2);
    s.install(&json!({}), json!([{"replicas": "100%"}]));
    let stuck = s.pod_on(0)["metadata"]["name"].take();
    s.kubelets.pod(text(&stuck), Behaviour::StuckTerminating);

    s.set_image(V2);
    let status = await_message(&s, "still terminating");
    s.settle();

    assert_eq!(status["blockers"][0]["pod"], stuck);
    let path = s.path("/api/v1", &format!("pods/{}", text(&stuck)));
    assert_eq!(
        s.api().get(&path).unwrap()["metadata"]["deletionGracePeriodSeconds"],
        30
    );
    let writes = s.controller_writes();
    assert_eq!(
        writes
            .iter()
            .filter(|write| write.starts_with("delete"))
            .count(),
        1
    );
}

#[test]
fn broken_revisions_in_a_row_replace_each_other_and_spare_the_healthy_pods() {
    let s = Scenario::new(5);
    s.install(
        &rolling_update(json!({"maxUnavailable": 2})),
        json!([{"replicas": 2}]),
    );
    let healthy = [2, 3, 4].map(|node| s.pod_on(node));

    for attempt in 1..=3 {
        let image = format!("registry.example/agent:broken-{attempt}");
        // After a verdict, a node that is still without its pod would get the stable one.
        s.kubelets
            .image(&image, Behaviour::Slow(Duration::from_secs(3600)));
        s.set_image(&image);
        s.await_nodes_with(&image, &[0, 1]);
        s.kubelets.image(&image, Behaviour::ImagePullBackOff);
        s.await_status("a verdict", |status| {
            items(&status["failedRevisions"]).len() == attempt
        });
    }
    s.set_image(V3);
    s.await_gate(1);

    assert_eq!(s.nodes_with(V3), [0, 1]);
    assert_eq!([2, 3, 4].map(|node| s.pod_on(node)), healthy);
}

#[test]
fn old_pods_that_all_turn_unready_are_still_replaced_within_the_step_and_the_budget() {
    let s = Scenario::new(7);
    s.install(
        &rolling_update(json!({"maxUnavailable": 2})),
        json!([{"replicas": 1}, {"replicas": 5}]),
    );
    s.set_image(V2);
    s.await_gate(1);

    s.kubelets.image(V1, Behaviour::Unready);
    s.await_ready_pods(1);
    s.settle();
    assert_eq!(s.count(V1), 6);

    let others = || (1..7).map(|node| s.nodes.name(node));
    others().for_each(|node| s.kubelets.node(&node, Behaviour::Unready));
    s.approve();
    wait::until("one batch", || s.count(V2) >= 3);
    s.settle();
    assert_eq!(s.count(V1), 4);

    others().for_each(|node| s.kubelets.node(&node, Behaviour::Healthy));
    s.await_gate(2);
    s.settle();
    assert_eq!(s.count(V1), 2);
}

#[test]
fn a_fix_rolls_over_a_stable_revision_that_is_crash_looping() {
    let s = Scenario::new(3);
    s.install(&json!({}), canary_then_all());
    s.kubelets.image(V1, Behaviour::CrashLoop);
    s.await_ready_pods(0);

    s.set_image(V2);
    s.await_mix(&[(V2, 3)]);
    s.await_gate(1);
    s.approve();

    assert_eq!(s.await_healthy()["lastRelease"]["outcome"], "Completed");
}

#[test]
fn a_steps_goal_follows_the_nodes_that_join_and_leave_during_it() {
    let s = unpinned(4);
    s.install(&json!({}), json!([{"replicas": "50%"}]));
    s.kubelets
        .node(&s.nodes.name(0), Behaviour::StuckTerminating);
    s.set_image(V2);
    await_message(&s, "still terminating");

    s.nodes.join(2);
    await_message(&s, "2 of 3 new pods");
    s.nodes.leave(&s.nodes.name(0));

    s.await_gate(1);
    let status = s.await_status("the counts", |status| status["replicas"] == 5);
    assert_eq!(status["updatedReplicas"], 3);
    assert_eq!(s.nodes_with(V1), [2, 3]);
}

#[test]
fn nodes_that_join_and_leave_during_a_pause_delete_nothing_and_open_no_gate() {
    let s = unpinned(4);
    s.install(&json!({}), json!([{"replicas": "50%"}]));
    s.set_image(V2);
    let gate = s.await_gate(1)["release"]["gate"].take();
    let old = s.names_with(V1);

    let joined = s.nodes.join(3);
    s.await_status("the counts to grow", |status| {
        status["replicas"] == 7 && status["updatedAvailableReplicas"] == 5
    });
    joined.iter().for_each(|node| s.nodes.leave(node));
    s.nodes.leave(&s.nodes.name(0));
    s.await_status("the counts to shrink", |status| {
        status["replicas"] == 3 && status["updatedReplicas"] == 1
    });
    s.settle();

    assert_eq!(s.await_gate(1)["release"]["gate"], gate);
    assert_eq!(s.names_with(V1), old);
    s.approve();
    s.await_healthy();
}

#[test]
fn a_fleet_that_shrinks_to_its_canaries_opens_no_gate() {
    let s = Scenario::new(4);
    s.install(&json!({}), json!([{"replicas": 2}]));
    s.set_image(V2);
    s.await_gate(1);

    [2, 3]
        .iter()
        .for_each(|node| s.nodes.leave(&s.nodes.name(*node)));
    s.await_status("the counts", |status| status["replicas"] == 2);
    s.settle();

    assert_eq!(s.status()["phase"], "Paused");
    assert!(s.is_held());
    s.approve();
    s.await_healthy();
}

#[test]
fn a_quota_that_refuses_the_new_pods_stops_deletion_at_the_budget_and_is_quoted() {
    let s = Scenario::new(4);
    s.install(
        &rolling_update(json!({"maxUnavailable": 2})),
        json!([{"replicas": "100%"}]),
    );
    s.kubectl(&["create", "quota", "full", "--hard=pods=0"])
        .unwrap();
    wait::until("the quota to bite", || {
        let attempt = s.kubectl(&["run", "probe", "--image", V1, "--dry-run=server"]);
        attempt.is_err_and(|refusal| refusal.contains("exceeded quota"))
    });

    s.set_image(V2);
    await_message(&s, "exceeded quota: full");
    s.settle();
    assert_eq!((s.count(V1), s.count(V2)), (2, 0));

    s.kubectl(&["delete", "quota", "full"]).unwrap();
    s.await_healthy();
}

#[test]
fn a_template_that_is_allowed_to_narrow_where_the_pod_runs_gets_a_warning() {
    let s = Scenario::new(3);
    s.install(&json!({}), canary_then_all());
    allow_narrowing(&s);
    let zone =
        json!({"template": {"spec": {"nodeSelector": {"topology.kubernetes.io/zone": "a"}}}});
    let file = s.file(&s.agent(V1, &zone));

    let warning = s
        .kubectl(&[
            "apply",
            "--server-side",
            "--dry-run=server",
            "--warnings-as-errors",
            "--field-manager=gitops",
            "-f",
            &file,
        ])
        .unwrap_err();

    assert!(
        warning.contains("Warning") && warning.contains("nodeSelector"),
        "{warning}"
    );
}

/// A node that joins gets the new pod, as it does while Kubewarden is down.
fn unpinned(nodes: usize) -> Scenario {
    Scenario::exclusive_of(Workload::DaemonSet, nodes, &["pinStable.enabled=false"])
}

fn allow_narrowing(s: &Scenario) {
    s.kubectl(&[
        "annotate",
        "daemonset/agent",
        "tranche.dev/allow-narrowing=true",
    ])
    .unwrap();
}

#[test]
fn a_template_that_fits_no_node_waits_at_its_gate_and_then_finishes() {
    let s = Scenario::new(2);
    s.install(&json!({}), canary_then_all());
    allow_narrowing(&s);
    let original = s.strategy();

    for image in [V2, V3] {
        s.apply(&s.agent(
            image,
            &json!({"template": {"spec": {"nodeSelector": {"pool": "mistyped"}}}}),
        ));
        s.excuse_release();
        s.await_gate(1);
    }
    assert!(text(&s.await_gate(1)["message"]).contains("wants no pod"));
    s.approve();

    s.await_status("the end", |status| {
        status["lastRelease"]["outcome"] == "Completed"
    });
    assert_eq!(s.strategy(), original);
}
