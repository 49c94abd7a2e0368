//! Another mutating webhook edits the template after the policy has looked at it.

use serde_json::{Value, json};
use tranche_e2e::api::{MERGE, condition};
use tranche_e2e::injector::{ANNOTATION, Injector};
use tranche_e2e::manifests::{self, V1, V2, V3, canary_then_all};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Scenario, Workload, wait};

for_each_kind! {
    refuse_unheld_refuses_the_webhooks_change_and_lets_releases_and_rollbacks_through,
    refuse_unheld_lets_a_hold_end_though_the_webhook_edits_that_write,
}

/// It sorts after `kw.cap.tranche-hold`.
const LATER: &str = "mesh";

/// A write that leaves the template to the webhook.
fn annotate(s: &Scenario, query: &str) -> Result<Value, String> {
    let path = format!("{}?{query}", s.workload_path());
    let patch = json!({"metadata": {"annotations": {"team": "nodes"}}});
    let reply = s.api().patch(&path, MERGE, &patch);
    reply.map_err(|error| error.to_string())
}

/// Has the webhook inject `value`, and waits until the API server calls it.
fn inject(s: &Scenario, injector: &Injector, value: &str) {
    injector.inject(value);
    let mut other = s.agent(V1, &json!({}));
    other["metadata"]["name"] = "other".into();
    other["kind"] = "DaemonSet".into();
    let path = s.path("/apis/apps/v1", "daemonsets?dryRun=All");
    wait::until("the webhook to be called", || {
        let created = s.api().post(&path, &other).unwrap();
        created["spec"]["template"]["metadata"]["annotations"][ANNOTATION] == value
    });
}

fn refuse_unheld_refuses_the_webhooks_change_and_lets_releases_and_rollbacks_through(
    kind: Workload,
) {
    let s = Scenario::exclusive_of(kind, 2, &[]);
    let injector = s.cluster().start_injector(LATER, &json!({}));
    inject(&s, &injector, "1");
    s.install(&json!({}), canary_then_all());

    s.set_image(V2);
    s.await_gate(1);
    s.plugin(&["abort", "agent"]).unwrap();
    s.await_rolled_back();

    inject(&s, &injector, "2");
    let refusal = wait::value("a refusal", || annotate(&s, "dryRun=All").err());
    assert_says(&refusal, &["is not held", "kubectl tranche doctor"]);
    annotate(&s, "").unwrap_err();
    assert_says(
        &s.tranche("doctor").stdout,
        &["FAULT webhooks", "inject.example.com in mesh"],
    );

    // Beside a change of the user's own, the webhook's is held too.
    s.set_image(V3);
    s.await_gate(1);
    s.approve();
    s.await_healthy();

    inject(&s, &injector, "3");
    let target = format!("{}/agent", kind.plural());
    s.kubectl(&["label", "--dry-run=server", &target, "tranche.dev/rollout-"])
        .unwrap();
}

fn refuse_unheld_lets_a_hold_end_though_the_webhook_edits_that_write(kind: Workload) {
    let s = Scenario::exclusive_of(kind, 1, &[]);
    let injector = s.cluster().start_injector(LATER, &json!({}));
    inject(&s, &injector, "1");
    s.install(
        &json!({}),
        json!([{"replicas": "100%", "pause": {"duration": "1h"}}]),
    );
    s.set_image(V2);
    s.await_gate(1);
    s.settle();
    inject(&s, &injector, "2");

    s.plugin(&["promote", "agent"]).unwrap();

    wait::until("the hold to end", || s.our_annotations().is_empty());
    s.excuse_release();
    let template = s.workload()["spec"]["template"].take();
    assert_eq!(template["metadata"]["annotations"][ANNOTATION], "2");
    inject(&s, &injector, "3");
    assert_says(&annotate(&s, "").unwrap_err(), &["is not held"]);
}

#[test]
fn refuse_unheld_refuses_a_change_while_the_policy_is_absent_but_not_in_an_excluded_namespace() {
    let values = ["policy.excludedNamespaces={default}"];
    let s = Scenario::exclusive_of(Workload::DaemonSet, 1, &values);
    s.install(&json!({}), canary_then_all());
    s.cluster().kubewarden.deploy(vec![]);
    s.await_unprotected("PolicyMissing");

    assert_says(&s.try_set_image(V2).unwrap_err(), &["is not held"]);

    let excluded = "/apis/apps/v1/namespaces/default/daemonsets/agent";
    for image in [V1, V2] {
        let mut manifest = manifests::agent("none", image, &json!({}));
        manifest["metadata"]["labels"]["tranche.dev/rollout"] = "agent".into();
        s.api().apply(excluded, &manifest).unwrap();
    }
}

#[test]
fn doctor_names_a_later_webhook_and_fails_only_once_it_changes_a_template() {
    let s = Scenario::exclusive_of(Workload::DaemonSet, 1, &["policy.refuseUnheld=false"]);
    let cluster = s.cluster();
    s.install(&json!({}), canary_then_all());
    let policies = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";
    assert!(
        s.api()
            .list(policies)
            .iter()
            .all(|it| it["metadata"]["name"] != "tranche-refuse-unheld"),
        "refuseUnheld is off"
    );

    let elsewhere = json!({"matchLabels": {"mesh": "on"}});
    let on_pods = json!([{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["*"]}]);
    let _others = [
        cluster.start_injector("an-earlier-one", &json!({})),
        cluster.start_injector(
            "only-for-other-namespaces",
            &json!({"namespaceSelector": elsewhere}),
        ),
        cluster.start_injector(
            "only-for-other-objects",
            &json!({"objectSelector": elsewhere}),
        ),
        cluster.start_injector("only-for-pods", &json!({"rules": on_pods})),
    ];
    assert_says(&s.tranche("doctor").ok(), &["ok webhooks"]);

    let injector = cluster.start_injector(LATER, &json!({}));
    assert_says(
        &s.tranche("doctor").ok(),
        &["note webhooks: inject.example.com in mesh"],
    );

    let before = s.workload()["spec"].take();
    inject(&s, &injector, "1");
    let report = wait::value("doctor to fail", || {
        Some(s.tranche("doctor")).filter(|ran| ran.code == 1)
    });
    assert_says(
        &report.stdout,
        &[
            "FAULT webhooks",
            "DaemonSet agent",
            "inject.example.com in mesh",
        ],
    );
    assert_eq!(s.workload()["spec"], before);
}

/// The policy sees the manifest without the webhook's edit, and so holds a template that ends up
/// the same as the stored one.
#[test]
fn a_plain_re_apply_under_a_later_webhook_records_no_release() {
    let s = Scenario::exclusive(2);
    let injector = s.cluster().start_injector(LATER, &json!({}));
    inject(&s, &injector, "1");
    s.install(&json!({}), canary_then_all());
    let (spec, pods) = (s.workload()["spec"].take(), s.pod_names());

    s.replace(&format!("-f {}", s.file(&s.agent(V1, &json!({})))))
        .ok();

    s.await_healthy();
    s.settle();
    assert_eq!(s.status()["lastRelease"], Value::Null);
    assert_eq!((s.workload()["spec"].take(), s.pod_names()), (spec, pods));
}

#[test]
fn a_webhook_that_edits_each_new_replica_set_is_named_and_leaves_none_behind() {
    let s = Scenario::exclusive_of(Workload::Deployment, 2, &[]);
    s.install(&json!({}), canary_then_all());
    let fields = json!({
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": s.namespace}},
        "rules": [{"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["replicasets"], "operations": ["CREATE"]}],
    });
    let injector = s.cluster().start_injector(&s.namespace, &fields);
    injector.inject("sidecar");
    let replica_sets = s.path("/apis/apps/v1", "replicasets");
    let mut trial = s.agent(V1, &json!({}));
    trial["kind"] = "ReplicaSet".into();
    wait::until("the webhook to be called", || {
        let created = s
            .api()
            .post(&format!("{replica_sets}?dryRun=All"), &trial)
            .unwrap();
        created["spec"]["template"]["metadata"]["annotations"][ANNOTATION] == "sidecar"
    });

    s.set_image(V2);

    let stalled = s.await_rollout("agent", "the cause to be named", |it| {
        condition(it, "Stalled")["reason"] == "ReplicaSetEdited"
    });
    assert_eq!(stalled["status"]["phase"], "Degraded");
    assert_eq!(s.api().list(&replica_sets).len(), 1);
    drop(injector);
    s.await_gate(1);
    assert_eq!(s.api().list(&replica_sets).len(), 2);
}
