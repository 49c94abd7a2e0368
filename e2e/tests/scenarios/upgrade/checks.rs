//! What must be the same after an upgrade as in the recording.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tranche_e2e::api::text;
use tranche_e2e::recording::{PODS, Restored};

/// Asserts that `now` has all that `recorded` has. A later format may add to it.
#[track_caller]
pub fn assert_keeps(now: &Value, recorded: &Value, what: &str) {
    match recorded {
        Value::Object(fields) => {
            for (name, field) in fields {
                assert_keeps(&now[name], field, &format!("{what}.{name}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{what}");
            for (index, item) in items.iter().enumerate() {
                assert_keeps(&now[index], item, &format!("{what}[{index}]"));
            }
        }
        _ => assert_eq!(now, recorded, "{what}"),
    }
}

fn saved_strategy(workload: &Value) -> Value {
    let hold = text(&workload["metadata"]["annotations"]["tranche.dev/hold"]);
    serde_json::from_str::<Value>(hold).expect("a hold")["saved"].take()
}

/// Each pod's UID and owners.
fn identities<'a>(pods: impl IntoIterator<Item = &'a Value>) -> BTreeSet<String> {
    let identity = |pod: &Value| {
        format!(
            "{} {}",
            pod["metadata"]["uid"], pod["metadata"]["ownerReferences"]
        )
    };
    pods.into_iter().map(identity).collect()
}

/// Once the controller has made a pass, the release stands where it stood, with the same template
/// and the same pods.
#[track_caller]
pub fn assert_taken_up(restored: &Restored, phase: &str) {
    let s = &restored.scenario;
    let recorded = &restored.recorded("Rollout").pop().unwrap()["status"];
    let workload = restored.recorded(&restored.case.kind.kind()).pop().unwrap();

    s.settle();

    let status = s.status();
    assert_eq!(status["phase"], phase);
    for field in [
        "phase",
        "stableRevision",
        "updateRevision",
        "failedRevisions",
        "lastRelease",
        "history",
        "traffic",
    ] {
        assert_keeps(&status[field], &recorded[field], field);
    }
    for field in [
        "id",
        "revision",
        "startedAt",
        "step",
        "stage",
        "gate",
        "gateSince",
        "nodes",
        "rollback",
        "automatic",
    ] {
        assert_keeps(
            &status["release"][field],
            &recorded["release"][field],
            field,
        );
    }
    assert_eq!(
        s.workload()["spec"]["template"],
        workload["spec"]["template"]
    );
    assert_eq!(s.is_held(), phase != "Healthy");
    if phase != "Healthy" {
        assert_keeps(
            &saved_strategy(&s.workload()),
            &saved_strategy(workload),
            "saved",
        );
    }
    assert_eq!(identities(&s.pods()), identities(restored.recorded("Pod")));
}

/// The UIDs of the recorded pods with this image.
pub fn recorded_uids(restored: &Restored, image: &str) -> BTreeSet<String> {
    let mut pods = restored.recorded("Pod");
    pods.retain(|pod| pod["spec"]["containers"][0]["image"] == image);
    pods.iter()
        .map(|pod| text(&pod["metadata"]["uid"]).into())
        .collect()
}

/// The workload ends as its user wrote it, and the pods to keep have not been replaced.
#[track_caller]
pub fn assert_ends_as(restored: &Restored, image: &str, outcome: &str, kept: &BTreeSet<String>) {
    let s = &restored.scenario;
    let recorded = &restored.recorded(&restored.case.kind.kind())[0];
    let mut spec = recorded["spec"].clone();
    spec["template"]["spec"]["containers"][0]["image"] = image.into();

    assert_eq!(s.await_healthy()["lastRelease"]["outcome"], outcome);

    // The recorded spec, with any default that this API server has and the recording's had not.
    let path = s.workload_path();
    let path = format!("{}?dryRun=All", path.trim_end_matches("/agent"));
    let asked = json!({"apiVersion": recorded["apiVersion"], "kind": recorded["kind"], "metadata": {"name": "as-asked"}, "spec": spec});
    let asked = s.api().post(&path, &asked).unwrap();
    assert_keeps(&asked["spec"], &spec, "the recorded spec");
    assert_eq!(s.workload()["spec"], asked["spec"]);
    s.assert_only_a_verdicts_guard_is_left();
    s.await_mix(&[(image, PODS)]);
    assert!(!kept.is_empty() && s.uids_with(image).is_superset(kept));
}
