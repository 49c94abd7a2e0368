//! A Deployment moves by the sizes of its ReplicaSets.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use tranche_e2e::api::{self, text};
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all, merged};
use tranche_e2e::{Behaviour, Scenario, Workload, wait};

use super::one_half_all;

fn installed(replicas: usize, spec: &Value, steps: Value) -> Scenario {
    let s = Scenario::of(Workload::Deployment, replicas);
    s.install(spec, steps);
    s
}

fn limits(surge: u32, unavailable: u32) -> Value {
    json!({"strategy": {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}})
}

fn release(s: &Scenario, image: &str) {
    s.set_image(image);
    s.await_gate(1);
    s.approve();
    s.await_healthy();
}

/// The revision numbers that `kubectl rollout history` lists.
fn history(s: &Scenario) -> Vec<u32> {
    let table = s
        .kubectl(&["rollout", "history", "deployment/agent"])
        .unwrap();
    let number = |line: &str| line.split(' ').next()?.parse().ok();
    table.lines().filter_map(number).collect()
}

#[test]
fn twenty_replicas_go_through_their_steps_while_being_applied_again_and_scaled() {
    let s = installed(20, &limits(3, 2), one_half_all());
    let mut expected = s.workload()["spec"].take();
    let apply = |spec: Value| s.apply(&s.agent(V2, &spec));

    apply(limits(3, 2));
    s.await_gate(1);
    apply(limits(3, 2));
    s.await_mix(&[(V2, 1), (V1, 19)]);
    s.approve();
    s.await_gate(2);
    assert_eq!((s.count(V2), s.count(V1)), (10, 10));
    let last = merged(limits(4, 1), json!({"replicas": 24}));
    apply(last.clone());
    s.await_mix(&[(V2, 12), (V1, 12)]);
    s.approve();
    s.scale(18);

    s.await_healthy();
    expected["template"]["spec"]["containers"][0]["image"] = V2.into();
    let expected = merged(merged(expected, last), json!({"replicas": 18}));
    assert_eq!(s.workload()["spec"], expected);
    assert_eq!(s.our_annotations(), [""; 0]);
    s.await_mix(&[(V2, 18)]);
}

#[test]
fn kubernetes_adopts_the_new_replica_set_and_restarts_no_pod() {
    let s = installed(
        3,
        &json!({}),
        json!([{"replicas": "100%", "pause": {"duration": "1h"}}]),
    );
    s.set_image(V2);
    s.await_gate(1);
    let pods = s.uids_with(V2);

    s.approve();

    s.await_healthy();
    let status = s
        .kubectl(&["rollout", "status", "deployment/agent"])
        .unwrap();
    assert!(status.contains("successfully rolled out"), "{status}");
    assert_eq!((s.uids_with(V2), s.revisions().len()), (pods, 2));
}

#[test]
fn revision_numbers_the_history_limit_and_a_native_undo_keep_working() {
    let s = installed(2, &json!({"revisionHistoryLimit": 1}), canary_then_all());
    let original = s.strategy();
    release(&s, V2);
    assert_eq!(history(&s), [1, 2]);
    release(&s, V3);
    wait::until("the oldest revision to go", || history(&s) == [2, 3]);
    s.try_patch_agent(json!({"spec": limits(2, 0)})).unwrap();
    let edited = s.strategy();
    assert_ne!(edited, original);

    // This copies back the hold annotation that the ReplicaSet was given during its release.
    s.kubectl(&["rollout", "undo", "deployment/agent"]).unwrap();

    s.await_gate(1);
    assert_eq!((s.count(V2), s.count(V3)), (1, 1));
    s.approve();
    s.await_healthy();
    assert_eq!((history(&s), s.strategy()), (vec![3, 4], edited));
    assert_eq!(s.our_annotations(), [""; 0]);
}

#[test]
fn a_rollback_works_with_no_history_once_the_stable_replica_set_is_empty() {
    let steps = json!([{"replicas": "100%", "pause": {"duration": "1h"}}]);
    let s = installed(2, &json!({"revisionHistoryLimit": 0}), steps);
    s.set_image(V2);
    s.await_gate(1);
    s.await_mix(&[(V2, 2)]);
    assert_eq!(s.revisions().len(), 2, "the stable ReplicaSet is kept");

    s.kubectl(&["rollout", "undo", "deployment/agent"])
        .unwrap_err();
    s.plugin(&["undo", "agent"]).unwrap();

    s.await_rolled_back();
    s.await_mix(&[(V1, 2)]);
}

/// The watcher holds the release to the limits. This checks that it uses them, and pauses with no surge.
fn uses_its_limits(surge: u32, unavailable: u32, most_surged: usize) {
    let spec = merged(limits(surge, unavailable), json!({"minReadySeconds": 2}));
    let s = installed(6, &spec, json!([{"replicas": "50%"}]));

    s.set_image(V2);
    s.await_gate(1);
    assert_eq!((s.count(V2), s.count(V1)), (3, 3));
    s.approve();

    s.await_healthy();
    let report = s.report();
    assert!(
        report.most_surged <= most_surged && report.most_surged >= surge as usize,
        "{report:?}"
    );
    assert_eq!(report.most_unavailable, unavailable as usize);
}

#[test]
fn with_surge_alone_no_pod_goes_before_its_replacement_is_available() {
    uses_its_limits(2, 0, 2);
}

#[test]
fn with_no_surge_only_the_first_new_pod_is_extra() {
    uses_its_limits(0, 2, 1);
}

#[test]
fn surge_and_unavailability_are_used_together() {
    uses_its_limits(1, 1, 1);
}

#[test]
fn a_pause_in_the_middle_of_a_step_keeps_no_surge_pods() {
    let s = installed(4, &limits(2, 0), json!([{"replicas": "100%"}]));
    s.kubelets.image(V2, Behaviour::Unready);
    s.set_image(V2);
    wait::until("the surge", || s.count(V2) == 2);

    s.plugin(&["pause", "agent"]).unwrap();
    s.settle();
    s.kubelets.image(V2, Behaviour::Healthy);

    s.await_mix(&[(V2, 2), (V1, 2)]);
}

#[test]
fn unavailable_old_pods_go_first() {
    let s = installed(4, &limits(1, 1), canary_then_all());
    let sick = s.pods()[2]["metadata"].take();
    s.kubelets.pod(text(&sick["name"]), Behaviour::Unready);
    s.await_ready_pods(3);

    s.set_image(V2);

    s.await_gate(1);
    s.await_mix(&[(V2, 1), (V1, 3)]);
    assert!(!s.uids_with(V1).contains(text(&sick["uid"])));
}

#[test]
fn scaling_keeps_the_steps_proportion_and_the_next_release_works() {
    let s = installed(4, &json!({}), json!([{"replicas": "50%"}]));
    s.set_image(V2);
    s.await_gate(1);

    s.kubectl(&["scale", "deployment/agent", "--replicas=8"])
        .unwrap();
    s.await_mix(&[(V2, 4), (V1, 4)]);
    s.scale(3);
    s.await_mix(&[(V2, 2), (V1, 1)]);
    s.await_gate(1);
    s.approve();
    s.await_healthy();

    release(&s, V3);
    s.await_mix(&[(V3, 3)]);
    // Kubernetes starts no update while a ReplicaSet's notes say that it is being scaled.
    s.delete_rollout();
    s.set_image(V1);
    s.await_mix(&[(V1, 3)]);
}

#[test]
fn one_replica_sits_out_a_pause_and_regains_old_pods_when_scaled_up() {
    let s = installed(
        1,
        &json!({}),
        json!([{"replicas": 1, "pause": {"duration": "1h"}}, {"replicas": "100%"}]),
    );
    s.set_image(V2);
    s.await_gate(1);
    assert_eq!((s.count(V2), s.count(V1)), (1, 0));

    s.scale(3);

    s.await_mix(&[(V2, 1), (V1, 2)]);
    s.plugin(&["abort", "agent"]).unwrap();
    s.await_rolled_back();
    s.await_mix(&[(V1, 3)]);
}

#[test]
fn scaling_to_zero_opens_no_gate_and_the_step_applies_once_there_are_pods() {
    let s = installed(
        2,
        &json!({}),
        json!([{"replicas": "50%"}, {"replicas": "100%"}]),
    );
    s.set_image(V2);
    s.await_gate(1);
    s.scale(0);
    s.await_status("an empty step", |status| {
        text(&status["message"]).contains("wants no pod")
    });
    let message = s.await_gate(1)["message"].take();
    assert!(!text(&message).contains("node"), "{message}");

    s.await_mix(&[]);
    s.scale(4);
    s.await_mix(&[(V2, 2), (V1, 2)]);
    s.scale(0);
    s.await_mix(&[]);

    s.await_gate(1);
    s.approve();
    s.await_healthy();
    s.scale(2);
    s.await_mix(&[(V2, 2)]);
}

#[test]
fn three_replica_sets_are_scaled_together_and_roll_back_together() {
    let s = installed(6, &limits(1, 1), one_half_all());
    s.set_image(V2);
    s.await_gate(1);
    s.approve();
    s.await_gate(2);
    s.set_image(V3);
    s.await_gate(1);
    s.await_mix(&[(V1, 3), (V2, 2), (V3, 1)]);

    s.scale(8);
    s.await_mix(&[(V1, 5), (V2, 2), (V3, 1)]);
    s.scale(7);
    s.await_mix(&[(V1, 5), (V2, 1), (V3, 1)]);
    s.plugin(&["abort", "agent"]).unwrap();

    s.await_rolled_back();
    s.await_mix(&[(V1, 7)]);
}

#[test]
fn its_own_pause_keeps_the_release_waiting_until_it_is_resumed() {
    let s = installed(3, &json!({}), canary_then_all());
    s.kubectl(&["rollout", "pause", "deployment/agent"])
        .unwrap();

    s.set_image(V2);
    s.await_status("the pause to be named", |status| {
        status["phase"] == "Paused" && text(&status["message"]).contains("kubectl rollout resume")
    });
    s.scale(4);
    s.await_mix(&[(V1, 4)]);
    s.kubectl(&["rollout", "resume", "deployment/agent"])
        .unwrap();

    s.await_gate(1);
    assert!(s.is_held());
    s.approve();
    s.await_healthy();
    assert!(s.workload()["spec"]["paused"].is_null());
}

#[test]
fn its_own_recreate_is_not_staged_and_is_handed_back_after_an_approval() {
    let recreate = json!({"strategy": {"type": "Recreate"}});
    let s = installed(3, &recreate, one_half_all());
    s.kubelets
        .image(V2, Behaviour::Slow(Duration::from_secs(1)));

    s.apply(&s.agent(V2, &recreate));
    let message = s.await_gate(1)["message"].take();
    assert!(text(&message).contains("cannot be staged"), "{message}");
    s.scale(4);
    s.await_mix(&[(V1, 4)]);
    s.plugin(&["approve", "agent"]).unwrap();

    s.await_healthy();
    s.await_mix(&[(V2, 4)]);
    assert_eq!(s.strategy(), recreate["strategy"]);
}

#[test]
fn a_concurrent_writer_of_the_replica_sets_loses_nothing() {
    let future = json!({"lifecycle": {"stopSignal": "SIGUSR1"}});
    let s = Scenario::of(Workload::Deployment, 6);
    let manifest = |image| {
        let mut manifest = s.agent(image, &limits(1, 0));
        let container = &mut manifest["spec"]["template"]["spec"]["containers"][0];
        *container = merged(container.take(), future.clone());
        manifest
    };
    s.apply(&manifest(V1));
    s.protect(canary_then_all());
    s.apply(&manifest(V2));
    s.await_gate(1);
    let sets: Vec<_> = s
        .revisions()
        .iter()
        .map(|set| {
            s.path(
                "/apis/apps/v1",
                &format!("replicasets/{}", text(&set["metadata"]["name"])),
            )
        })
        .collect();

    let done = AtomicBool::new(false);
    let written = std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let mut written = 0;
            wait::until("the release to end", || {
                let note = json!({format!("note-{written}"): "kept"});
                let patch = json!({"metadata": {"labels": note, "annotations": note}});
                for set in &sets {
                    s.api().patch(set, api::MERGE, &patch).unwrap();
                }
                written += 1;
                done.load(Ordering::Relaxed)
            });
            written
        });
        s.approve();
        s.await_healthy();
        done.store(true, Ordering::Relaxed);
        writer.join().unwrap()
    });

    assert!(written > 1 && sets.len() == 2);
    for set in s.revisions() {
        for note in (0..written).map(|index| format!("note-{index}")) {
            assert_eq!(set["metadata"]["labels"][&note], "kept");
            assert_eq!(set["metadata"]["annotations"][&note], "kept");
        }
        let container = &set["spec"]["template"]["spec"]["containers"][0];
        assert_eq!(container["lifecycle"], future["lifecycle"]);
    }
    let writes = s.controller_writes();
    let mut writes = writes
        .iter()
        .filter(|write| write.contains("/replicasets/"))
        .peekable();
    assert!(writes.peek().is_some() && writes.all(|write| write.starts_with("patch")));
}
