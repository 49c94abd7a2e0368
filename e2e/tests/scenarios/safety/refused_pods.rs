//! Admission refuses every pod of the stable revision, so a fix has no old pod to replace.

use serde_json::{Value, json};
use tranche_e2e::manifests::{V1, V2, canary_then_all};
use tranche_e2e::{Scenario, Workload, wait};

/// Has the API server refuse pods with this image in the scenario's namespace, and no other.
fn refuse(s: &Scenario, image: &str) {
    const MESSAGE: &str = "this image is not signed";
    let name = &s.namespace;
    let policy = json!({
        "matchConstraints": {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
            "resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
        },
        "validations": [{"expression": format!("object.spec.containers[0].image != '{image}'"), "message": MESSAGE}],
    });
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    for (resource, spec) in [
        ("validatingadmissionpolicies", policy),
        ("validatingadmissionpolicybindings", binding),
    ] {
        let path = format!("/apis/admissionregistration.k8s.io/v1/{resource}");
        s.api()
            .post(&path, &json!({"metadata": {"name": name}, "spec": spec}))
            .unwrap();
    }
    let pod = json!({"metadata": {"name": "trial"}, "spec": {"containers": [{"name": "agent", "image": image}]}});
    wait::until("the API server to enforce the policy", || {
        let trial = s.api().post(&s.path("/api/v1", "pods?dryRun=All"), &pod);
        trial.is_err_and(|error| error.to_string().contains(MESSAGE))
    });
}

fn the_fix_is_released(kind: Workload, spec: &Value) {
    let s = Scenario::of(kind, 4);
    refuse(&s, V1);
    s.apply(&s.agent(V1, spec));
    let refused = s.revision();
    s.add_rollout(canary_then_all());
    s.await_status("the revision to be seen", |status| {
        status["updateRevision"] == refused
    });
    assert_eq!(s.pods().len(), 0);

    s.set_image(V2);

    s.await_gate(1);
    assert_ne!(s.count(V2), 0);
    s.approve();
    let status = s.await_healthy();
    assert_eq!(status["lastRelease"]["outcome"], "Completed");
    assert_eq!(status["failedRevisions"], Value::Null);
    s.await_mix(&[(V2, 4)]);
    assert_eq!(s.our_annotations(), [""; 0]);
}

#[test]
fn a_daemon_sets_fix_is_released() {
    the_fix_is_released(Workload::DaemonSet, &json!({}));
}

#[test]
fn a_deployments_fix_is_released() {
    the_fix_is_released(Workload::Deployment, &json!({}));
}

#[test]
fn an_ordered_stateful_sets_fix_is_released() {
    the_fix_is_released(
        Workload::StatefulSet,
        &json!({"podManagementPolicy": "OrderedReady"}),
    );
}

#[test]
fn a_parallel_stateful_sets_fix_is_released() {
    the_fix_is_released(
        Workload::StatefulSet,
        &json!({"podManagementPolicy": "Parallel"}),
    );
}
