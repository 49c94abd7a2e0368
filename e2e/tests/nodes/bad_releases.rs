//! Releases that must be stopped, with nobody's help.

use serde_json::{Value, json};
use tranche_e2e::api::{condition, text};
use tranche_e2e::manifests::{V1, V2, rolling_update, surge};
use tranche_e2e::real::contained;
use tranche_e2e::real::images::{BREAKING_THE_NETWORK, CRASHING, CRASHING_LATE};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Scenario, wait};

const ON_THE_HOSTS_NETWORK: &[&str] = &["controller.hostNetwork=true"];

fn canary_for(pause: &str) -> Value {
    json!([{"replicas": 1, "pause": {"duration": pause}}, {"replicas": "100%"}])
}

/// Makes a change, and returns its verdict once it has been rolled back from the one node that it reached.
#[track_caller]
fn rolled_back_at_one_node(s: &Scenario, cause: &str, change: impl FnOnce()) -> String {
    let (before, verdicts) = (s.pod_names(), s.status()["failedRevisions"].take());
    change();
    s.await_status("a verdict", |status| status["failedRevisions"] != verdicts);
    let status = s.await_rolled_back();

    assert_eq!(status["failedRevisions"][0]["causes"], json!([cause]));
    assert!(before.difference(&s.pod_names()).count() <= 1);
    assert_eq!(s.count(V1), before.len());
    text(&status["failedRevisions"][0]["message"]).into()
}

#[test]
fn an_agent_that_breaks_its_nodes_network_is_rolled_back_at_one_node() {
    contained(|sandbox| {
        let s = Scenario::real(sandbox, 3, ON_THE_HOSTS_NETWORK);
        s.install(&json!({}), canary_for("60s"));
        s.judge_by(json!({"onFailure": "Rollback"}));

        let verdict =
            rolled_back_at_one_node(&s, "NodeNotReady", || s.set_image(BREAKING_THE_NETWORK));

        assert_says(
            &verdict,
            &["node is NotReady", "cni plugin not initialized"],
        );
        wait::until("the node to recover", || s.nodes_not_ready().is_empty());
    });
}

#[test]
fn an_agent_that_crashes_after_thirty_seconds_is_rolled_back_at_one_node() {
    contained(|sandbox| {
        let s = Scenario::real(sandbox, 3, &[]);
        s.install(&json!({}), canary_for("60s"));
        s.judge_by(json!({"onFailure": "Rollback"}));

        let verdict = rolled_back_at_one_node(&s, "Restarts", || s.set_image(CRASHING_LATE));

        assert_says(
            &verdict,
            &["3 restarts", "container agent exited with 7, Error"],
        );
        assert!(!verdict.contains("the flow table is full"), "{verdict}");
        s.kubectl(&[
            "create",
            "rolebinding",
            "on-call",
            "--clusterrole=view",
            "--user=on-call",
        ])
        .unwrap();
        let logs = wait::value("the role to apply", || {
            s.plugin(&["logs", "agent", "--as=on-call"]).ok()
        });
        assert_says(&logs, &["container agent <== the flow table is full"]);
    });
}

#[test]
fn a_pod_that_cannot_start_is_rolled_back_with_the_kubelets_own_words() {
    contained(|sandbox| {
        let s = Scenario::real(sandbox, 3, &[]);
        s.install(&json!({}), canary_for("60s"));
        let change_agent = |fields: Value| {
            let agent = tranche_e2e::manifests::merged(json!({"name": "agent"}), fields);
            s.try_patch_agent(json!({"spec": {"template": {"spec": {"containers": [agent]}}}}))
                .unwrap();
        };

        // Nothing heals these, so they have no use for a grace that outlasts the test.
        s.judge_by(json!({"onFailure": "Rollback", "errorGraceSeconds": 3600, "maxRestarts": 0}));
        for (cause, fields, words) in [
            (
                "ImagePull",
                json!({"image": "registry.example/agent:typo"}),
                "not found",
            ),
            (
                "ImagePull",
                json!({"image": "registry.example/Agent:1"}),
                "InvalidImageName",
            ),
            (
                "ContainerConfig",
                json!({"securityContext": {"runAsNonRoot": true}}),
                "will run as root",
            ),
            (
                "Restarts",
                json!({"image": CRASHING}),
                "exited with 7, Error",
            ),
        ] {
            let verdict = rolled_back_at_one_node(&s, cause, || change_agent(fields));
            assert_says(&verdict, &[words]);
        }

        s.judge_by(json!({"errorGraceSeconds": 5}));
        for (cause, fields, words) in [
            (
                "Unschedulable",
                json!({"resources": {"requests": {"cpu": "1000"}}}),
                "Insufficient cpu",
            ),
            (
                "ContainerConfig",
                json!({"envFrom": [{"secretRef": {"name": "absent"}}]}),
                "secret \"absent\" not found",
            ),
        ] {
            let verdict = rolled_back_at_one_node(&s, cause, || change_agent(fields));
            assert_says(&verdict, &["for 5s", words]);
        }
    });
}

#[test]
fn a_surge_onto_a_host_port_is_warned_of_and_fails_with_every_old_pod_in_place() {
    contained(|sandbox| {
        let s = Scenario::real(sandbox, 2, &[]);
        let mut agent = s.agent(V1, &surge(1));
        agent["spec"]["template"]["spec"]["containers"][0]["ports"] =
            json!([{"containerPort": 9879}]);
        s.apply(&agent);
        s.protect(canary_for("60s"));
        s.judge_by(json!({"onFailure": "Rollback", "errorGraceSeconds": 5}));
        let before = s.pod_names();

        assert_says(&s.tranche("plan agent").ok(), &["host port 9879"]);
        let verdict = rolled_back_at_one_node(&s, "Unschedulable", || s.set_image(V2));

        assert_says(&verdict, &["free ports"]);
        assert_eq!(s.pod_names(), before);
    });
}

#[test]
fn a_broken_network_that_outran_its_pauses_is_reported_and_undo_repairs_every_node() {
    contained(|sandbox| {
        let s = Scenario::real(sandbox, 3, ON_THE_HOSTS_NETWORK);
        s.install(
            &rolling_update(json!({"maxUnavailable": 3})),
            json!([{"replicas": "100%", "pause": {"duration": 0}}]),
        );
        assert_says(
            &s.tranche("plan agent").ok(),
            &["too short to see a node fail"],
        );

        // Whether a node turns NotReady before the release ends is a race, so its end is made certain.
        s.judge_by(json!({"failureThreshold": "100%"}));
        s.set_image(BREAKING_THE_NETWORK);
        wait::until("every node to fail", || s.nodes_not_ready().len() == 3);

        let status = s.await_status("the outage to show", |status| {
            text(&status["message"]).starts_with("No pod")
        });
        assert_says(
            text(&status["message"]),
            &["No pod is available", "NotReady"],
        );
        assert_eq!(condition(&s.rollout(), "Ready")["status"], "False");

        s.tranche("undo agent").ok();
        wait::until("every node to recover", || s.nodes_not_ready().is_empty());
        s.await_healthy();
        assert_eq!(s.count(V1), 3);
    });
}
