//! A release from the new image to the restored strategy, and the switches that stop it.

use serde_json::json;
use tranche_e2e::api::{condition, items, node_of, text};
use tranche_e2e::manifests::{V1, V2, canary_then_all, rolling_update};
use tranche_e2e::{Behaviour, Scenario};

#[test]
fn a_new_image_goes_to_one_node_then_a_fifth_then_all() {
    let s = Scenario::new(11);
    let spec = rolling_update(json!({"maxUnavailable": 3}));
    s.install(
        &spec,
        json!([{"replicas": 1}, {"replicas": "20%"}, {"replicas": "100%"}]),
    );
    let mut wanted = s.daemon_set()["spec"].take();
    wanted["template"]["spec"]["containers"][0]["image"] = json!(V2);
    let stable = s.revision();

    s.apply(&s.agent(V2, &spec));
    assert!(s.is_held());
    let status = s.await_gate(1);
    assert_eq!((s.count(V2), s.count(V1)), (1, 10));
    assert_eq!(status["stableRevision"], stable);
    assert_eq!(status["replicas"], 11);
    assert_eq!(status["updatedAvailableReplicas"], 1);
    assert_eq!(condition(&s.rollout(), "Ready")["status"], "False");

    s.approve();
    s.await_gate(2);
    assert_eq!(s.count(V2), 3, "a percentage rounds up");

    s.approve();
    let status = s.await_healthy();
    assert_eq!(s.count(V2), 11);
    assert_eq!(status["lastRelease"]["outcome"], "Completed");
    assert_eq!(condition(&s.rollout(), "Ready")["status"], "True");
    assert_eq!(s.daemon_set()["spec"], wanted);
    assert_eq!(s.our_annotations(), [""; 0]);
}

#[test]
fn events_tell_the_story_of_a_release() {
    let s = Scenario::new(2);
    s.install(&json!({}), canary_then_all());

    s.set_image(V2);
    s.await_gate(1);
    s.approve();
    s.await_event("Rollout", "ReleaseCompleted");

    let events = s.events("Rollout");
    let mut story: Vec<_> = events.iter().map(|event| text(&event["reason"])).collect();
    story.dedup();
    assert_eq!(
        story[..5],
        [
            "ReleaseStarted",
            "StepStarted",
            "StepCompleted",
            "Approved",
            "StepStarted"
        ]
    );
    assert_eq!(story.last(), Some(&"ReleaseCompleted"));
}

#[test]
fn a_canary_that_cannot_pull_its_image_goes_no_further_and_is_named() {
    let s = Scenario::new(3);
    s.install(
        &json!({}),
        json!([{"replicas": 1, "pause": {"duration": 0}}]),
    );
    s.kubelets.image(V2, Behaviour::ImagePullBackOff);

    s.set_image(V2);
    let status = s.await_status("the blocker", |status| {
        text(&status["blockers"][0]["reason"]).contains("ImagePullBackOff")
    });
    s.settle();

    let canaries = s.pods_with(V2);
    assert_eq!((canaries.len(), items(&status["blockers"]).len()), (1, 1));
    assert_eq!(
        status["blockers"][0]["name"].as_str(),
        node_of(&canaries[0])
    );
    assert_eq!(
        status["blockers"][0]["pod"],
        canaries[0]["metadata"]["name"]
    );
    assert!(s.is_held());
}

#[test]
fn a_paused_rollout_holds_a_change_and_replaces_nothing_until_resumed() {
    let s = Scenario::new(3);
    s.install(&json!({}), json!([{"replicas": "100%"}]));
    s.patch_rollout(json!({"spec": {"strategy": {"paused": true}}}));
    s.settle();

    s.set_image(V2);
    let revision = s.revision();
    s.await_status("the pause", |status| {
        status["phase"] == "Paused" && status["updateRevision"] == revision
    });
    s.settle();
    assert_eq!(s.count(V1), 3);
    assert!(s.is_held());

    s.patch_rollout(json!({"spec": {"strategy": {"paused": false}}}));
    s.await_healthy();
    assert_eq!(s.count(V2), 3);
}

#[test]
fn disabling_a_rollout_hands_the_release_back_to_kubernetes() {
    let s = Scenario::new(3);
    s.install(&json!({}), canary_then_all());
    let original = s.strategy();
    s.set_image(V2);
    s.await_gate(1);

    s.patch_rollout(json!({"spec": {"disabled": true}}));

    s.await_status("the hand-back", |status| {
        status["phase"] == "Disabled" && status["lastRelease"]["outcome"] == "HandedBack"
    });
    s.await_event("Rollout", "HandedBack");
    s.await_rolled_out();
    assert_eq!(s.count(V2), 3);
    assert_eq!(s.strategy(), original);
    assert_eq!(s.our_annotations(), [""; 0]);
}

#[test]
fn a_change_under_a_disabled_rollout_is_rolled_out_by_kubernetes() {
    let s = Scenario::new(3);
    s.install(&json!({}), canary_then_all());
    s.patch_rollout(json!({"spec": {"disabled": true}}));
    s.await_status("Disabled", |status| status["phase"] == "Disabled");

    s.set_image(V2);

    s.await_rolled_out();
    assert_eq!(s.count(V2), 3);
    assert_eq!(s.strategy()["type"], "RollingUpdate");
}
