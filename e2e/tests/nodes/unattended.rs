//! Releases that only their nodes can judge. There is no Prometheus.

use serde_json::{Value, json};
use tranche_e2e::api::{condition, text};
use tranche_e2e::manifests::APP;
use tranche_e2e::manifests::{V1, V2, merged};
use tranche_e2e::real::contained;
use tranche_e2e::real::images::{BREAKING_NEW_PODS, CRASHING};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Scenario, wait};

fn canary_for(pause: &str) -> Value {
    json!([{"replicas": 1, "pause": {"duration": pause}}, {"replicas": "100%"}])
}

fn change_agent(s: &Scenario, container: Value, pod: Value) {
    let pod = merged(
        json!({"containers": [merged(json!({"name": "agent"}), container)]}),
        pod,
    );
    s.try_patch_agent(json!({"spec": {"template": {"spec": pod}}}))
        .unwrap();
}

/// Makes a change, and returns its verdict once it has been rolled back from so many nodes.
#[track_caller]
fn rolled_back(s: &Scenario, cause: &str, nodes: usize, change: impl FnOnce()) -> String {
    let (before, verdicts) = (s.uids_with(V1), s.status()["failedRevisions"].take());
    change();
    s.await_status("a verdict", |status| status["failedRevisions"] != verdicts);
    let status = s.await_rolled_back();
    s.await_no_jobs();
    assert_eq!(status["failedRevisions"][0]["causes"], json!([cause]));
    assert_eq!(before.difference(&s.uids_with(V1)).count(), nodes);
    text(&status["failedRevisions"][0]["message"]).into()
}

#[test]
fn preflight_keeps_a_mistyped_image_from_every_node_and_pulls_a_good_one_before_the_agent_stops() {
    contained(|sandbox| {
        let s = Scenario::real(sandbox, 3, &[]);
        s.install(&json!({}), canary_for("1s"));
        s.judge_by(json!({"onFailure": "Rollback", "preflight": true}));

        let verdict = rolled_back(&s, "PreflightFailed", 0, || {
            s.set_image("registry.example/agent:typo")
        });
        assert_says(&verdict, &["pre-flight", "agent:typo", "not found"]);
        let init =
            json!({"initContainers": [{"name": "init", "image": "registry.example/init:typo"}]});
        let verdict = rolled_back(&s, "PreflightFailed", 0, || {
            change_agent(&s, json!({"image": CRASHING}), init)
        });
        assert_says(&verdict, &["init:typo"]);

        // The one image would run as root, and the other would not.
        change_agent(
            &s,
            json!({"image": V2}),
            json!({"containers": [{"name": "agent", "image": V2}, {"name": "app", "image": APP}], "terminationGracePeriodSeconds": 1}),
        );
        s.await_healthy();
        s.await_no_jobs();
        let events = s.api().list(&s.path("/api/v1", "events"));
        let count = |reason: &str, in_preflight: bool| {
            let about = |event: &&Value| {
                text(&event["involvedObject"]["name"]).contains("preflight") == in_preflight
            };
            let of_v2 =
                |event: &&Value| reason == "Started" || text(&event["message"]).contains(V2);
            events
                .iter()
                .filter(|event| event["reason"] == reason)
                .filter(about)
                .filter(of_v2)
                .count()
        };
        assert_eq!(
            [
                count("Pulling", true),
                count("Pulling", false),
                count("Started", true)
            ],
            [3, 0, 0]
        );
    });
}

#[test]
fn a_critical_agent_that_wants_its_whole_node_is_stopped_by_preflight_at_none_and_by_other_pods_at_one()
 {
    contained(|sandbox| {
        let s = Scenario::real(sandbox, 3, &["controller.resources.requests.cpu=0"]);
        s.install(&json!({}), canary_for("60s"));
        let scope = json!({"scopeName": "PriorityClass", "operator": "In", "values": ["system-node-critical"]});
        let quota = json!({"hard": {"pods": 100}, "scopeSelector": {"matchExpressions": [scope]}});
        s.apply(&json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "critical"}, "spec": quota}));
        let app = json!({"containers": [{"name": "app", "image": APP, "resources": {"requests": {"cpu": "200m"}}}]});
        for node in 0..3 {
            s.add_other_pods(node, 3, &app);
        }
        s.await_other_pods();
        let cores = s.api().list("/api/v1/nodes")[0]["status"]["allocatable"]["cpu"].take();
        let greedy = |spare: u64| {
            let cpu = format!("{}m", text(&cores).parse::<u64>().unwrap() * 1000 - spare);
            change_agent(
                &s,
                json!({"resources": {"requests": {"cpu": cpu}}}),
                json!({"priorityClassName": "system-node-critical"}),
            );
        };

        s.judge_by(json!({"onFailure": "Rollback", "preflight": true, "errorGraceSeconds": 5}));
        let verdict = rolled_back(&s, "PreflightFailed", 0, || greedy(100));
        assert_says(&verdict, &["would evict others", "Insufficient cpu"]);
        assert_eq!(s.count(APP), 9);

        s.judge_by(json!({"preflight": false, "checks": [{"name": "neighbours", "otherPods": {"maxFailing": 1}}]}));
        let verdict = rolled_back(&s, "CheckFailed/neighbours", 1, || greedy(50));
        assert_says(&verdict, &["preempted"]);
        assert_eq!(s.count(APP), 6);
    });
}

#[test]
fn a_ready_agent_under_which_new_pods_get_no_network_is_rolled_back_at_one_node_by_other_pods() {
    contained(|sandbox| {
        let s = Scenario::real(sandbox, 3, &[]);
        s.install(&json!({}), canary_for("40s"));
        s.judge_by(json!({"onFailure": "Rollback", "errorGraceSeconds": 25, "checks": [{"name": "neighbours", "otherPods": {}, "interval": 5}]}));

        let verdict = rolled_back(&s, "CheckFailed/neighbours", 1, || {
            s.set_image(BREAKING_NEW_PODS);
            s.await_gate(1);
            for node in 0..3 {
                s.add_other_pods(node, 2, &json!({}));
            }
        });

        assert_says(&verdict, &["2 of", "cannot start"]);
        assert!(s.nodes_not_ready().is_empty());
        wait::until("the pods to get their network", || {
            s.pods_with(APP)
                .iter()
                .all(|pod| condition(pod, "Ready")["status"] == "True")
        });
    });
}

#[test]
fn a_job_check_finds_that_with_no_other_pod_and_passes_a_good_release() {
    contained(|sandbox| {
        let s = Scenario::real(sandbox, 3, &[]);
        s.install(&json!({}), canary_for("1s"));
        s.apply_probe(json!({"jobTemplate": {"spec": {"activeDeadlineSeconds": 30}}}));
        s.judge_by(json!({"onFailure": "Rollback", "preflight": true, "checks": [{"name": "network", "job": {"cronJob": "probe"}}]}));

        s.set_image(BREAKING_NEW_PODS);
        let status = s.await_rolled_back();

        assert_says(
            text(&status["failedRevisions"][0]["message"]),
            &["check network", "sandbox"],
        );
        assert_eq!(status["history"][1]["step"], 1);
        s.set_image(V2);
        s.await_healthy();
        assert_eq!(s.count(V2), 3);
        s.await_no_jobs();

        let probe = json!({"name": "probe", "image": CRASHING});
        s.apply_probe(
            json!({"jobTemplate": {"spec": {"template": {"spec": {"containers": [probe]}}}}}),
        );
        s.set_image(V1);
        s.await_status("another verdict", |it| it["failedRevisions"][1].is_object());
        assert_says(
            &s.tranche("logs agent").ok(),
            &["The Job check of", "no such option: --fast"],
        );
    });
}
