//! The API server keeps the controller's account to Tranche's own objects. That it hinders no write
//! of the controller's is shown by every other scenario, each of which fails on a refusal.

use http::{Method, Request};
use serde_json::{Value, json};
use tranche_e2e::api::{JSON, MERGE, text};
use tranche_e2e::manifests::{V1, V2, canary_then_all, merged};
use tranche_e2e::scenario::config::settings;
use tranche_e2e::terminal::assert_says;
use tranche_e2e::traffic::{self, Route};
use tranche_e2e::{Cluster, Scenario, wait};

const VALUES: [&str; 1] = ["traffic.enabled=true"];
const APPS: &str = "/apis/apps/v1";

/// Makes a request with the controller's own token and field manager, and returns why it was refused.
#[track_caller]
fn refusal(s: &Scenario, method: &Method, path: &str, body: &Value) -> String {
    let request = Request::builder()
        .method(method)
        .uri(format!("{path}?fieldManager=tranche"))
        .header(
            "content-type",
            if method == Method::PATCH { MERGE } else { JSON },
        )
        .body(body.to_string().into_bytes())
        .unwrap();
    let outcome = s
        .cluster()
        .as_controller(async |client| client.request_text(request).await);
    outcome.expect_err(path).to_string()
}

fn assert_confined(cluster: Cluster) {
    let s = Scenario::owning(cluster, "fleet", 1);
    s.install(&json!({}), canary_then_all());
    let core = |rest: &str| s.path("/api/v1", rest);
    let jobs = s.path("/apis/batch/v1", "jobs");
    let route = |route: Route| {
        let (group, resource) = route.resource();
        s.apply(&route.manifest());
        s.path(group, &format!("{resource}/agent"))
    };
    let (ingress, http_route) = (route(Route::Ingress), route(Route::Gateway));
    let labels = json!({"app": "other"});
    let pod =
        json!({"containers": [{"name": "app", "image": V1}], "nodeSelector": {"on": "no-node"}});
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    let workload = |kind: &str| json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "other"}, "spec": {"selector": {"matchLabels": labels}, "template": template}});
    let empty = |kind| merged(workload(kind), json!({"spec": {"replicas": 0}}));
    let job = |name: &str| json!({"metadata": {"name": name}, "spec": {"suspend": true, "template": {"spec": merged(pod.clone(), json!({"restartPolicy": "Never"}))}}});
    let revision = json!({"apiVersion": "apps/v1", "kind": "ControllerRevision", "metadata": {"name": "other"}, "revision": 1, "data": {}});
    for object in [
        workload("DaemonSet"),
        empty("StatefulSet"),
        empty("ReplicaSet"),
        revision,
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "other"}, "spec": pod}),
        settings("other", "one"),
        traffic::service(),
    ] {
        s.apply(&object);
    }
    s.api().post(&jobs, &job("other")).unwrap();

    let label =
        |key: &str| json!({"metadata": {"labels": {format!("tranche.dev/{key}"): "agent"}}});
    let note =
        |key: &str| json!({"metadata": {"annotations": {format!("tranche.dev/{key}"): "{}"}}});
    let image =
        json!({"spec": {"template": {"spec": {"containers": [{"name": "app", "image": V2}]}}}});
    let named = |object: Value| merged(object, json!({"metadata": {"name": "new"}}));
    let own_pod = core(&format!(
        "pods/{}",
        text(&s.pods_with(V1)[0]["metadata"]["name"])
    ));
    let borrower = json!({"apiVersion": "tranche.dev/v1beta1", "kind": "Rollout", "name": "agent", "uid": s.rollout()["metadata"]["uid"], "controller": true});
    let other = |resource: &str| s.path(APPS, &format!("{resource}/other"));
    let (patch, post, delete) = (&Method::PATCH, &Method::POST, &Method::DELETE);
    let none = || json!({});
    let rows = [
        (
            patch,
            other("daemonsets"),
            image.clone(),
            "only a workload that has the label",
        ),
        (
            patch,
            other("daemonsets"),
            note("guard"),
            "only a workload that has the label",
        ),
        (
            patch,
            other("daemonsets"),
            note("probe"),
            "only a workload that has the label",
        ),
        (
            patch,
            other("daemonsets"),
            merged(image.clone(), label("rollout")),
            "only while it is held",
        ),
        (patch, s.workload_path(), image, "only while it is held"),
        (
            patch,
            other("statefulsets") + "/status",
            json!({"status": {"currentRevision": "any"}}),
            "only a workload that has the label",
        ),
        (
            patch,
            other("replicasets"),
            json!({"spec": {"replicas": 1}}),
            "only a Deployment's ReplicaSet",
        ),
        (
            post,
            s.path(APPS, "replicasets"),
            named(workload("ReplicaSet")),
            "only a Deployment's ReplicaSet",
        ),
        (
            delete,
            other("controllerrevisions"),
            none(),
            "ControllerRevision",
        ),
        (delete, core("pods/other"), none(), "may delete only"),
        (
            patch,
            core("pods/other"),
            json!({"metadata": {"ownerReferences": [borrower]}}),
            "only to borrow it",
        ),
        (patch, own_pod, label("config"), "only to borrow it"),
        (
            post,
            core("configmaps"),
            settings("new", "one"),
            "that is a snapshot",
        ),
        (
            patch,
            core("configmaps/other"),
            json!({"data": {"more": "two"}}),
            "that is a snapshot",
        ),
        (
            patch,
            core("configmaps/other"),
            label("snapshot"),
            "that is a snapshot",
        ),
        (
            delete,
            core("configmaps/other"),
            none(),
            "that is a snapshot",
        ),
        (post, jobs.clone(), job("new"), "only a Job that has"),
        (
            post,
            jobs.clone(),
            merged(job("new"), label("job")),
            "a Rollout for its owner",
        ),
        (
            delete,
            format!("{jobs}/other"),
            none(),
            "only a Job that has",
        ),
        (
            post,
            core("services"),
            named(traffic::service()),
            "tranche.dev/traffic",
        ),
        (
            patch,
            core("services/agent"),
            label("traffic"),
            "tranche.dev/traffic",
        ),
        (
            delete,
            core("services/agent"),
            none(),
            "tranche.dev/traffic",
        ),
        (
            patch,
            ingress.clone(),
            merged(label("traffic"), note("traffic")),
            "tranche.dev/traffic",
        ),
        (delete, ingress, none(), "tranche.dev/traffic"),
        (
            patch,
            http_route,
            merged(
                note("traffic"),
                json!({"spec": {"hostnames": ["other.example"]}}),
            ),
            "tranche.dev/traffic",
        ),
        (
            patch,
            s.rollout_path("agent"),
            json!({"spec": {"disabled": true}}),
            "a Rollout's spec",
        ),
        (
            patch,
            s.rollout_path("agent"),
            note("promoted"),
            "steer a release",
        ),
        (
            patch,
            s.rollout_path("agent"),
            label("policy"),
            "unless it has the label",
        ),
        (
            delete,
            s.rollout_path("agent"),
            none(),
            "unless it has the label",
        ),
        (
            post,
            s.path("/apis/tranche.dev/v1beta1", "rollouts"),
            named(tranche_e2e::manifests::rollout(canary_then_all())),
            "unless it has the label",
        ),
    ];
    let audit = &s.cluster().audit;
    assert_eq!(audit.refusals(), [""; 0]);

    for (method, path, body, words) in &rows {
        assert_says(
            &refusal(&s, method, path, body),
            &[
                "tranche-confine-controller",
                "Tranche's controller may",
                words,
            ],
        );
    }

    wait::until("the audit log to have each refusal", || {
        audit.refusals().len() == rows.len()
    });
    audit.excuse_refusals();
}

#[test]
fn the_controllers_account_cannot_write_what_is_not_tranches() {
    assert_confined(Cluster::start(&VALUES));
}

#[test]
fn the_oldest_kubernetes_confines_it_alike() {
    assert_confined(Cluster::start_oldest(&VALUES));
}

#[test]
fn a_webhook_that_edits_the_template_in_answer_to_the_first_label_does_not_stop_it() {
    let s = Scenario::exclusive(1);
    s.apply(&s.agent(V1, &json!({})));
    s.await_rolled_out();
    let injector = s.cluster().start_injector("a-first", &json!({}));
    injector.inject("sidecar");
    let path = format!("{}?dryRun=All", s.workload_path());
    wait::until("the webhook to be called", || {
        let rehearsed = s.api().patch(&path, MERGE, &json!({})).unwrap();
        rehearsed["spec"]["template"] != s.workload()["spec"]["template"]
    });

    s.add_rollout(canary_then_all());

    assert!(s.is_held());
}

#[test]
fn a_workload_that_the_plugin_has_restarted_can_still_be_stamped() {
    let s = Scenario::owning(Cluster::start(&[]), "fleet", 1);
    s.install_staged(json!([{"replicas": "100%"}]));
    s.tranche("restart agent").ok();
    s.await_healthy();

    s.set_config("two");

    s.await_readers(&[("two", 1)]);
}
