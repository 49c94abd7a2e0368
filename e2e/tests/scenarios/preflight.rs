//! Pre-flight, with the real Job controller. Real nodes show the pull and the scheduler.

use std::time::Duration;

use serde_json::{Value, json};
use tranche_e2e::api::{MERGE, condition, items, node_of, text};
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all, rolling_update, surge};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Behaviour, Scenario, Workload, wait};

const PULLING: Behaviour = Behaviour::Slow(Duration::from_secs(3600));

fn with_preflight(nodes: usize, spec: &Value, steps: Value) -> Scenario {
    let s = Scenario::new(nodes);
    s.install(spec, steps);
    s.judge_by(json!({"preflight": true}));
    s
}

/// Waits until pre-flight runs on exactly these nodes, and returns its pods.
#[track_caller]
fn await_preflight_on(s: &Scenario, nodes: &[usize]) -> Vec<Value> {
    let names: Vec<_> = nodes.iter().map(|node| Some(s.nodes.name(*node))).collect();
    wait::value(&format!("pre-flight on {nodes:?}"), || {
        let mut pods = s.job_pods();
        pods.sort_by_key(|pod| node_of(pod).map(String::from));
        pods.iter()
            .map(|pod| node_of(pod).map(String::from))
            .eq(names.iter().cloned())
            .then_some(pods)
    })
}

/// Starts pre-flight's pods on these nodes, and no other pod. One that has started is no longer pulling.
#[track_caller]
fn let_through(s: &Scenario, nodes: &[usize]) {
    for pod in await_preflight_on(s, nodes) {
        s.kubelets
            .pod(text(&pod["metadata"]["name"]), Behaviour::CrashLoop);
    }
}

fn set_requests(s: &Scenario, requests: Value) {
    let agent =
        json!({"name": "agent", "image": V2, "resources": {"requests": requests, "limits": null}});
    s.try_patch_agent(json!({"spec": {"template": {"spec": {"containers": [agent]}}}}))
        .unwrap();
}

#[test]
fn a_missing_image_replaces_no_pod_and_a_retry_goes_on_without_preflight() {
    let s = with_preflight(
        4,
        &rolling_update(json!({"maxUnavailable": 3})),
        json!([{"replicas": 3}]),
    );
    let before = s.uids_with(V1);
    // Two of the batch's nodes could pull it.
    s.kubelets.node(&s.nodes.name(2), Behaviour::RegistryDown);
    s.judge_by(json!({"errorGraceSeconds": 5}));
    s.set_image(V2);
    assert_says(
        &s.await_failure("PreflightFailed"),
        &[&s.nodes.name(2), "for 5s", "connection refused"],
    );

    s.kubelets.node(&s.nodes.name(2), Behaviour::Healthy);
    s.kubelets.image(V3, Behaviour::ImagePullBackOff);
    s.judge_by(json!({"errorGraceSeconds": 3600}));
    s.set_image(V3);
    assert_says(&s.await_failure("PreflightFailed"), &["not found"]);
    s.await_no_jobs();
    assert_eq!(s.uids_with(V1), before);

    s.tranche("retry agent").ok();
    s.await_status("the new pods' own verdict", |status| {
        status["failedRevisions"][0]["causes"] == json!(["ImagePull"])
    });
}

#[test]
fn it_runs_five_batches_ahead_once_a_new_pod_is_available() {
    let s = with_preflight(8, &json!({}), json!([{"replicas": 7}]));
    for node in 1..8 {
        s.kubelets.node(&s.nodes.name(node), PULLING);
    }

    s.set_image(V2);

    await_preflight_on(&s, &[1, 2, 3, 4, 5]);
    s.settle();
    assert_eq!(s.jobs().len(), 5);
    assert_eq!(s.nodes_with(V1), [1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn under_a_quota_it_goes_back_to_one_batch_and_skips_no_node() {
    let s = with_preflight(7, &json!({}), json!([{"replicas": "100%"}]));
    for node in 1..7 {
        s.kubelets.node(&s.nodes.name(node), PULLING);
    }
    s.kubelets.image(V2, Behaviour::Unready);
    s.set_image(V2);
    let_through(&s, &[0]);
    s.await_nodes_with(V1, &[1, 2, 3, 4, 5, 6]);
    await_preflight_on(&s, &[1]);
    // Only now, as Kubernetes can miscount a Job that is made while another is deleted.
    let quota = json!({"hard": {"count/jobs.batch": 2}});
    s.apply(&json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "jobs"}, "spec": quota}));
    wait::until("the quota to count that Job", || {
        let quota = s.api().get(&s.path("/api/v1", "resourcequotas/jobs"));
        quota.unwrap()["status"]["used"]["count/jobs.batch"] == "1"
    });
    s.settle();

    s.kubelets.image(V2, Behaviour::Healthy);
    wait::until("a third Job to be made, and a fourth refused", || {
        let codes = s.controller_creations("jobs");
        codes.iter().filter(|code| **code == 201).count() >= 3 && codes.contains(&403)
    });
    wait::until("the third Job to go", || s.jobs().len() == 1);
    await_preflight_on(&s, &[1]);
    s.settle();

    assert_eq!(s.jobs().len(), 1);
    assert!(
        s.events("Rollout")
            .iter()
            .all(|it| it["reason"] != "PreflightSkipped")
    );
    assert_eq!(s.nodes_with(V1), [1, 2, 3, 4, 5, 6]);
}

#[test]
fn it_runs_one_batch_ahead_and_never_beyond_the_step_or_for_a_rollback() {
    let s = with_preflight(
        7,
        &rolling_update(json!({"maxUnavailable": 2})),
        json!([{"replicas": 5}]),
    );
    let pulls = |nodes: &[usize], behaviour| {
        nodes
            .iter()
            .for_each(|node| s.kubelets.node(&s.nodes.name(*node), behaviour))
    };
    pulls(&[0, 1, 2, 3, 4, 5, 6], PULLING);
    s.kubelets.image(V2, Behaviour::Unready);
    s.set_image(V2);
    await_preflight_on(&s, &[0, 1]);
    s.await_status("the status to say so", |status| {
        text(&status["message"]).contains("pre-flight: pulling")
    });
    assert_eq!(s.count(V1), 7);

    let_through(&s, &[0, 1]);
    let_through(&s, &[2, 3]);
    s.await_no_jobs();
    s.settle();
    assert_eq!((s.nodes_with(V1), s.jobs().len()), (vec![2, 3, 4, 5, 6], 0));

    s.kubelets.image(V2, Behaviour::Healthy);
    pulls(&[0, 1, 2, 3], Behaviour::Healthy);
    await_preflight_on(&s, &[4]);
    pulls(&[4], Behaviour::Healthy);
    s.await_gate(1);
    s.await_no_jobs();

    let jobs_made = || {
        s.controller_writes()
            .iter()
            .filter(|it| it.starts_with("create") && it.contains("/jobs"))
            .count()
    };
    assert_eq!(jobs_made(), 5);
    s.tranche("abort agent").ok();
    s.await_rolled_back();
    assert_eq!(jobs_made(), 5);
}

#[test]
fn its_pod_is_restricted_and_asks_only_for_what_is_added_or_under_surge_for_all() {
    for (strategy, memory) in [(json!({}), "256Mi"), (surge(1), "1Gi")] {
        let s = with_preflight(2, &strategy, json!([{"replicas": "100%"}]));
        set_requests(&s, json!({"cpu": "0", "memory": "768Mi"}));
        s.await_healthy();
        s.await_no_jobs();
        let restricted =
            json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
        s.api()
            .patch(
                &format!("/api/v1/namespaces/{}", s.namespace),
                MERGE,
                &restricted,
            )
            .unwrap();
        let range =
            json!({"limits": [{"type": "Container", "default": {"cpu": "1", "memory": "128Mi"}}]});
        s.apply(&json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "small"}, "spec": range}));
        s.kubelets.node(&s.nodes.name(0), Behaviour::Unschedulable);
        set_requests(&s, json!({"memory": "1Gi"}));

        let pod = await_preflight_on(&s, &[0]).remove(0)["spec"].take();

        let asked = text(&pod["containers"][0]["resources"]["requests"]["memory"]);
        assert_eq!(asked, memory);
        assert_eq!(pod["containers"][1]["resources"]["requests"]["cpu"], "0");
        assert_eq!(
            (
                items(&pod["volumes"]).len(),
                &pod["hostNetwork"],
                &pod["priority"]
            ),
            (0, &Value::Null, &json!(0))
        );
        s.await_status("the status to say why", |status| {
            text(&status["message"]).contains("Insufficient memory")
        });
    }
}

#[test]
fn an_answer_that_says_nothing_of_the_revision_is_no_failure() {
    let s = with_preflight(
        3,
        &json!({"template": {"spec": {"priorityClassName": "system-node-critical"}}}),
        json!([{"replicas": 1}, {"replicas": 2}]),
    );
    s.judge_by(json!({"errorGraceSeconds": 3600}));
    // The node is short of memory, of which the new pod wants no more than the old one.
    s.kubelets.node(&s.nodes.name(0), Behaviour::Unschedulable);
    s.set_image(V2);
    assert_says(
        &s.await_event("Rollout", "PreflightSkipped"),
        &[&s.nodes.name(0), "Unschedulable"],
    );
    s.kubelets.node(&s.nodes.name(0), Behaviour::Healthy);
    s.await_gate(1);

    let quotas = [
        (
            "pods",
            json!({"hard": {"pods": 0}, "scopeSelector": {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "DoesNotExist"}]}}),
        ),
        ("jobs", json!({"hard": {"count/jobs.batch": 0}})),
    ];
    for (name, quota) in quotas {
        s.apply(&json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": name}, "spec": quota}));
        let path = s.path("/api/v1", &format!("resourcequotas/{name}"));
        wait::until("the quota to apply", || {
            s.api().get(&path).unwrap()["status"]["used"].is_object()
        });
        s.approve();
        let words = format!("exceeded quota: {name}");
        wait::until(&words, || {
            s.events("Rollout")
                .iter()
                .any(|it| text(&it["note"]).contains(&words))
        });
        if name == "pods" {
            s.await_gate(2);
        }
    }
    s.await_healthy();
}

#[test]
fn a_pull_that_never_ends_fails_at_the_deadline_with_every_pod_in_place_and_a_retry_goes_on() {
    let s = with_preflight(2, &json!({}), canary_then_all());
    s.judge_by(json!({"progressDeadlineSeconds": 5}));
    s.kubelets.image(V2, PULLING);
    s.set_image(V2);
    assert_says(
        &s.await_failure("ProgressDeadlineExceeded"),
        &["pre-flight"],
    );
    assert_eq!(s.count(V1), 2);

    s.judge_by(json!({"progressDeadlineSeconds": 600}));
    s.tranche("retry agent").ok();

    s.await_nodes_with(V1, &[1]);
}

#[test]
fn without_the_chart_value_it_says_which_and_replaces_nothing() {
    let s = Scenario::exclusive_of(Workload::DaemonSet, 2, &["jobs.enabled=false"]);
    s.install(&json!({}), canary_then_all());
    s.judge_by(json!({"preflight": true}));
    assert_eq!(condition(&s.rollout(), "Supported")["status"], "False");

    s.set_image(V2);

    assert_says(
        text(&s.await_stalled("JobsNotEnabled")["message"]),
        &["jobs.enabled"],
    );
    assert_eq!(s.count(V1), 2);
}
