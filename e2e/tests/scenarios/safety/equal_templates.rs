//! Up to 1.33, Kubernetes wrote `creationTimestamp: null` into a ControllerRevision's template. The
//! same template has had another hash since, and is still the same revision.

use serde_json::{Value, json};
use tranche_e2e::api::{self, text};
use tranche_e2e::manifests::{V1, V2, canary_then_all};
use tranche_e2e::{Scenario, Workload, wait};

use super::revision_path;

const OLD_HASH: &str = "5b8c7d9f64";

/// Swaps the workload's only revision for one as 1.33 wrote it, and labels the pods to match.
fn backdate(s: &Scenario, kind: Workload) {
    let (hash, own) = (s.revision(), s.revisions().remove(0));
    let rehash = |value: &Value| -> Value {
        serde_json::from_str(&value.to_string().replace(&hash, OLD_HASH)).unwrap()
    };
    let metadata = rehash(&own["metadata"]);
    let mut old = json!({
        "metadata": {"name": metadata["name"], "labels": metadata["labels"], "ownerReferences": metadata["ownerReferences"]},
        "revision": own["revision"],
        "data": own["data"],
    });
    old["data"]["spec"]["template"]["metadata"]["creationTimestamp"] = Value::Null;
    let stored = s
        .api()
        .post(&s.path("/apis/apps/v1", kind.revisions()), &old);
    assert_eq!(stored.unwrap()["data"], old["data"]);
    s.api().delete(&revision_path(s, kind, &own)).unwrap();
    for pod in s.pods() {
        let path = s.path(
            "/api/v1",
            &format!("pods/{}", text(&pod["metadata"]["name"])),
        );
        let labels = json!({"metadata": {"labels": rehash(&pod["metadata"]["labels"])}});
        s.api().patch(&path, api::MERGE, &labels).unwrap();
    }
}

#[track_caller]
fn assert_going_back_is_a_rollback(s: &Scenario) {
    s.add_rollout(canary_then_all());
    s.await_status("a stable revision", |status| {
        status["stableRevision"].is_string()
    });
    s.set_image(V2);
    let release = s.await_gate(1)["release"]["id"].take();
    let hash =
        |pod: &Value| text(&pod["metadata"]["labels"]["controller-revision-hash"]).to_owned();
    assert!(
        s.pods_with(V1)
            .iter()
            .all(|pod| hash(pod).ends_with(OLD_HASH))
    );

    s.set_image(V1);

    let status = s.await_status("a gate, or the end of the release", |status| {
        status["release"]["id"] != release
            && (status["phase"] == "Paused" || status["phase"] == "Healthy")
    });
    assert_eq!(status["phase"], "Healthy", "{}", status["message"]);
    assert_eq!(status["lastRelease"]["outcome"], "RolledBack");
    s.await_rolled_out();
    s.await_mix(&[(V1, 3)]);
    assert!(!s.is_held());
}

#[test]
fn a_daemon_set_rolls_back_to_a_revision_that_an_older_kubernetes_wrote() {
    let s = Scenario::of(Workload::DaemonSet, 3);
    s.apply(&s.agent(V1, &json!({})));
    s.await_rolled_out();
    backdate(&s, Workload::DaemonSet);
    wait::until("Kubernetes to record the template anew", || {
        s.revisions().len() == 2
    });

    assert_going_back_is_a_rollback(&s);
}

#[test]
fn a_stateful_set_rolls_back_to_a_revision_that_an_older_kubernetes_wrote() {
    let s = Scenario::of(Workload::StatefulSet, 3);
    let partition = |at: u32| json!({"updateStrategy": {"rollingUpdate": {"partition": at}}});
    // The partition keeps Kubernetes from replacing pods while only some of them are backdated.
    s.apply(&s.agent(V1, &partition(3)));
    s.await_rolled_out();
    backdate(&s, Workload::StatefulSet);
    wait::until("Kubernetes to take up the old revision", || {
        s.revision() == OLD_HASH
    });
    s.apply(&s.agent(V1, &partition(0)));
    s.await_rolled_out();

    assert_going_back_is_a_rollback(&s);
}
