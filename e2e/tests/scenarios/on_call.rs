//! What the person on call reads, and whether they can act on it.

use serde_json::json;
use tranche_e2e::api::text;
use tranche_e2e::manifests::{V1, V2, canary_then_all, mount_settings};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Behaviour, Scenario, wait};

use crate::roles::bind;

/// The commands that a message has between backticks.
fn commands(message: &str) -> Vec<&str> {
    message.split('`').skip(1).step_by(2).collect()
}

#[test]
fn an_idle_agent_with_crashing_pods_is_not_shown_as_healthy() {
    let s = Scenario::new(3);
    s.install(&json!({}), canary_then_all());

    s.kubelets.node(&s.nodes.name(1), Behaviour::CrashLoop);
    s.await_status("the failure", |it| {
        it["failingReplicas"] == 1 && it["readyReplicas"] == 2
    });

    let tables = [
        s.tranche("list").ok(),
        s.kubectl(&["get", "tranche"]).unwrap(),
        s.tranche("status agent").ok(),
    ];
    for table in &tables {
        assert!(
            table.contains("PodsFailing") && !table.contains("Healthy"),
            "{table}"
        );
    }
    assert_says(&tables[0], &["2/3", "1 pod is failing"]);
    assert_says(&tables[1], &["3 2 3", "1 pod is failing"]);
    assert_says(&tables[2], &["2/3 ready, 1 failing", &s.nodes.name(1)]);
}

#[test]
fn the_status_of_a_failed_release_gives_one_account_and_commands_that_can_be_pasted() {
    let s = Scenario::new(3);
    let containers = |image: &str| {
        let containers = ["agent", "helper"].map(|name| json!({"name": name, "image": image}));
        json!({"template": {"spec": {"containers": containers}}})
    };
    s.install(&containers(V1), canary_then_all());
    s.judge_by(json!({"onFailure": "Pause"}));
    s.kubelets.image(V2, Behaviour::CrashLoop);
    s.apply(&s.agent(V2, &containers(V2)));
    s.await_failure("Restarts");
    s.await_status("the counts", |it| it["readyReplicas"] == 2);

    let status = s.tranche("status agent").ok();

    assert_says(
        &status,
        &[
            "Pods 2/3 ready",
            "1/3 updated, 0 of them available",
            &format!("containers[helper].image: {V1} -> {V2}"),
        ],
    );
    assert!(
        !status.contains("retry") && !status.contains(&format!("{V2}, {V2}")),
        "{status}"
    );
    let [abort, recheck, logs, diff] = commands(&status)[..] else {
        panic!("{status}")
    };
    let paste = |command: &str| s.sh(command).ok();
    assert_says(&paste(diff), &[V2]);
    wait::until("the log to be saved", || s.tranche("logs agent").code == 0);
    assert_says(&paste(logs), &["container agent"]);
    assert_says(&paste(recheck), &["judged afresh"]);
    assert_says(&paste(abort), &["rolling back"]);

    s.await_rolled_back();
    assert_says(
        &s.tranche("list").ok(),
        &["RolledBack", "the applied template is kept out"],
    );
    assert_says(&s.tranche("status agent").ok(), &[&format!("{V1} -> {V2}")]);
    assert_says(&paste(diff), &["--- revision 3", V1, V2]);
}

#[test]
fn a_saved_log_is_not_for_those_who_may_only_read_the_rollout_and_goes_with_it() {
    let s = Scenario::new(2);
    s.install(&json!({}), canary_then_all());
    assert_says(
        &s.tranche("logs agent").failed(1),
        &["no release of agent has failed"],
    );
    s.judge_by(json!({"onFailure": "Rollback"}));
    s.kubelets.image(V2, Behaviour::CrashLoop);
    s.set_image(V2);
    s.await_rolled_back();
    wait::until("the log to be saved", || s.tranche("logs agent").code == 0);

    bind(&s, "editor");
    assert_says(
        &s.tranche("logs agent --as editor").failed(1),
        &["role view"],
    );

    s.delete_rollout();
    s.await_gone(&s.path("/apis/logs.tranche.dev/v1beta1", "savedlogs/agent.pods"));
}

#[test]
fn a_rollback_that_a_bad_secret_stalls_names_the_secret_and_not_a_config_map_that_is_unchanged() {
    let s = Scenario::new(2);
    let secret = |value: &str| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "credentials"}, "stringData": {"level": value}});
    s.apply(&secret("good"));
    s.set_config("good");
    let mut agent = s.agent(V1, &json!({}));
    let pod = &mut agent["spec"]["template"]["spec"];
    mount_settings(pod, json!({"secret": {"secretName": "credentials"}}));
    pod["containers"][0]["envFrom"] = json!([{"configMapRef": {"name": "settings"}}]);
    s.apply(&agent);
    s.protect(canary_then_all());
    s.patch_rollout(json!({"spec": {"stageConfig": {"activation": "NextRelease"}}}));
    s.judge_by(json!({"onFailure": "Rollback"}));
    s.let_the_second_end();

    s.apply(&secret("bad"));
    s.set_image(V2);
    s.await_status("the rollback", |it| it["release"]["rollback"] == true);
    s.judge_by(json!({"progressDeadlineSeconds": 1}));
    let stalled = s.await_stalled("RollbackStalled");

    let message = text(&stalled["message"]);
    assert!(
        message.contains("the Secret credentials") && !message.contains("ConfigMap"),
        "{message}"
    );
    assert_says(
        &s.tranche("status agent").ok(),
        &["Changed the Secret credentials"],
    );
}

#[test]
fn a_pause_records_who_set_it_and_a_later_one_does_not_inherit_the_name() {
    let s = Scenario::new(1);
    s.install(&json!({}), canary_then_all());
    bind(&s, "editor");

    s.tranche("pause agent --as editor").ok();
    s.await_status("the name", |it| it["pause"]["by"] == "editor");
    assert_says(&s.await_event("Rollout", "Paused"), &["by editor"]);
    assert_says(&s.tranche("list").ok(), &["paused by editor"]);

    s.patch_rollout(json!({"spec": {"strategy": {"paused": false}}}));
    s.await_status("the pause to end", |it| it["pause"].is_null());
    s.patch_rollout(json!({"spec": {"strategy": {"paused": true}}}));
    assert!(
        s.await_status("the next pause", |it| it["pause"].is_object())["pause"]["by"].is_null()
    );
}

#[test]
fn a_steering_verb_takes_every_namespace() {
    let (one, other) = (Scenario::new(1), Scenario::new(1));
    let team = format!("team={}", one.namespace);
    for s in [&one, &other] {
        s.install(&json!({}), canary_then_all());
        s.kubectl(&["label", "rollout/agent", &team]).unwrap();
    }

    one.sh("kubectl tranche pause -A").failed(2);
    one.tranche(&format!("pause -A -l {team}")).failed(1);
    let said = one.sh(&format!("kubectl tranche pause -A -l {team}")).ok();

    for s in [&one, &other] {
        assert_says(&said, &[&format!("{}/agent: agent is paused", s.namespace)]);
        assert_eq!(s.rollout()["spec"]["strategy"]["paused"], true);
    }
}
