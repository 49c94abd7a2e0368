//! Tranche is upgraded in the middle of a release, and finishes what an earlier version began.
//!
//! Each story starts from what that version really stored: see `fixtures/v1/README.md`.

use std::collections::BTreeSet;
use std::sync::{LazyLock, Mutex};

use serde_json::Value;
use tranche_e2e::api::text;
use tranche_e2e::manifests::{V1, V2};
use tranche_e2e::recording::{self, Case, PODS, Restored, State};
use tranche_e2e::{Workload, paths};

/// The recordings of one format share a cluster, which goes once the last of them is done.
macro_rules! formats {
    ($($format:ident),+) => {$(
        mod $format {
            use super::*;

            static RESTORED: LazyLock<Mutex<Vec<Restored>>> = LazyLock::new(|| {
                let folder = concat!("e2e/fixtures/", stringify!($format));
                Mutex::new(recording::restore(&paths::repository(folder)))
            });

            stories!(daemon_set, DaemonSet);
            stories!(deployment, Deployment);
            stories!(stateful_set, StatefulSet);
        }
    )+};
}

macro_rules! stories {
    ($module:ident, $kind:ident) => {
        stories!($module, $kind:
            AtAGate a_release_at_a_gate_waits_there_until_it_is_approved
            MidStep a_step_that_is_under_way_ends_once_its_pod_starts
            Failed a_failed_release_stays_failed_and_can_be_retried_and_aborted
            RollingBack a_rollback_ends_once_its_pod_starts
        );
    };
    ($module:ident, $kind:ident: $($state:ident $story:ident)+) => {
        mod $module {
            use super::*;

            $(#[test] fn $story() {
                let case = Case { kind: Workload::$kind, state: State::$state };
                crate::upgrade::$story(&take(&RESTORED, case))
            })+
        }
    };
}

formats!(v1);

fn take(restored: &Mutex<Vec<Restored>>, case: Case) -> Restored {
    let mut restored = restored.lock().unwrap();
    let place = restored.iter().position(|it| it.case == case);
    restored.swap_remove(place.expect("a recording"))
}

/// Asserts that `now` has all that `recorded` has. A later format may add to it.
#[track_caller]
fn assert_keeps(now: &Value, recorded: &Value, what: &str) {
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

/// Once the controller has made a pass, the release stands where it stood, with the same pods.
#[track_caller]
fn assert_taken_up(restored: &Restored, phase: &str) {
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
    assert!(s.is_held());
    assert_keeps(
        &saved_strategy(&s.workload()),
        &saved_strategy(workload),
        "saved",
    );
    assert_eq!(identities(&s.pods()), identities(restored.recorded("Pod")));
}

/// The UIDs of the recorded pods with this image.
fn recorded_uids(restored: &Restored, image: &str) -> BTreeSet<String> {
    let mut pods = restored.recorded("Pod");
    pods.retain(|pod| pod["spec"]["containers"][0]["image"] == image);
    pods.iter()
        .map(|pod| text(&pod["metadata"]["uid"]).into())
        .collect()
}

/// The workload ends as its user wrote it, and the pods to keep have not been replaced.
#[track_caller]
fn assert_ends_as(restored: &Restored, image: &str, outcome: &str, kept: &BTreeSet<String>) {
    let s = &restored.scenario;
    let mut spec = restored.recorded(&restored.case.kind.kind())[0]["spec"].clone();
    spec["template"]["spec"]["containers"][0]["image"] = image.into();

    assert_eq!(s.await_healthy()["lastRelease"]["outcome"], outcome);

    assert_eq!(s.workload()["spec"], spec);
    s.assert_only_a_verdicts_guard_is_left();
    s.await_mix(&[(image, PODS)]);
    assert!(!kept.is_empty() && s.uids_with(image).is_superset(kept));
}

fn a_release_at_a_gate_waits_there_until_it_is_approved(restored: &Restored) {
    assert_taken_up(restored, "Paused");

    restored.scenario.tranche("approve agent").ok();

    assert_ends_as(restored, V2, "Completed", &recorded_uids(restored, V2));
}

fn a_step_that_is_under_way_ends_once_its_pod_starts(restored: &Restored) {
    let s = &restored.scenario;
    assert_taken_up(restored, "Progressing");

    restored.let_pods_start();

    for step in [1, 2] {
        s.await_gate(step as u32);
        s.await_mix(&[(V2, step), (V1, PODS - step)]);
        s.approve();
    }
    assert_ends_as(restored, V2, "Completed", &recorded_uids(restored, V2));
}

fn a_failed_release_stays_failed_and_can_be_retried_and_aborted(restored: &Restored) {
    let s = &restored.scenario;
    assert_taken_up(restored, "Degraded");

    restored.let_pods_start();
    s.tranche("retry agent").ok();
    s.await_gate(1);
    s.await_mix(&[(V2, 1), (V1, PODS - 1)]);
    let stable = s.uids_with(V1);
    s.tranche("abort agent").ok();

    s.await_rolled_back();
    assert_ends_as(restored, V1, "RolledBack", &stable);
}

fn a_rollback_ends_once_its_pod_starts(restored: &Restored) {
    assert_taken_up(restored, "RollingBack");

    restored.let_pods_start();

    assert_ends_as(restored, V1, "RolledBack", &recorded_uids(restored, V1));
    let status = restored.scenario.status();
    assert_eq!(status["lastRelease"]["automatic"], true);
    assert_eq!(status["failedRevisions"][0]["causes"][0], "Restarts");
}
