//! What opens the gate after a step, and what keeps it shut.

use Gate::*;
use serde_json::{Value, json};
use tranche_api::{Phase, Stage};
use tranche_protocol::names::{APPROVED, PROMOTED};

use crate::world::{World, from, pod, soak};

#[derive(Debug, PartialEq)]
enum Gate {
    Open,
    /// With this reason.
    Shut(&'static str),
    /// It would open if the pods were listed.
    NeedsFreshView,
}

fn manual() -> Value {
    json!({"steps": [{"replicas": 1}]})
}

fn checked() -> Value {
    let mut canary = manual();
    canary["checks"] =
        json!([{"name": "errors", "failureLimit": 5, "prometheus": {"query": "errors", "max": 1}}]);
    canary
}

fn no_node() -> Value {
    json!({"steps": [{"replicas": 1, "nodeSelector": {"matchLabels": {"zone": "z"}}, "pause": {"duration": 1}}]})
}

fn approve(world: &mut World) {
    world.annotate(APPROVED, world.release().gate.clone().unwrap());
}

fn promote(world: &mut World) {
    world.annotate(PROMOTED, world.release().id.clone());
}

fn approve_with(world: &mut World, answer: Result<f64, String>) {
    world.answer(answer);
    approve(world);
}

/// The canary restarts, and is ready again before anyone has seen it unready.
fn restart_at(world: &mut World, second: i64, until: i64) {
    (world.now, world.pods[0].restarts) = (second, 1);
    world.pass();
    world.pass();
    world.now = until;
}

/// A name, the Rollout's `canary`, what happens once the release stands at its first gate, and the result.
type Case = (&'static str, fn() -> Value, fn(&mut World), Gate);

#[rustfmt::skip]
const CASES: &[Case] = &[
    ("nobody approves", manual, |w| w.now = 1_000_000, Shut("AwaitingApproval")),
    ("an approval", manual, approve, Open),
    ("an approval of another gate", manual, |w| w.annotate(APPROVED, "agent.0/step-2".into()), Shut("AwaitingApproval")),
    ("a promotion", manual, promote, Open),
    ("a promotion of another release", manual, |w| w.annotate(PROMOTED, "agent.9".into()), Shut("AwaitingApproval")),
    ("the last second of a soak", soak, |w| w.now = 99, Shut("Soaking")),
    ("the end of a soak", soak, |w| w.now = 100, Open),
    ("the end of a soak with a restart in it", soak, |w| restart_at(w, 50, 149), Shut("Soaking")),
    ("a whole soak after the restart", soak, |w| restart_at(w, 50, 150), Open),
    ("a restart that is first seen at the end", soak, |w| restart_at(w, 100, 100), Shut("Soaking")),
    ("a restart at a gate that then gets a duration", manual, |w| { restart_at(w, 50, 100); w.rollout.spec.strategy.canary = from(soak()) }, Shut("Soaking")),
    ("a restart of an old pod", soak, |w| (w.now, w.pods[1].restarts) = (100, 1), Open),
    ("an approval after a restart", soak, |w| { restart_at(w, 50, 51); approve(w) }, Open),
    ("an approval during a soak", soak, approve, Open),
    ("a soak of no pod", no_node, |w| w.now = 100, Shut("NoMatchingNodes")),
    ("an approval of no pod", no_node, approve, Open),
    ("a pause, though approved", manual, |w| { approve(w); w.rollout.spec.strategy.paused = true }, Shut("Paused")),
    ("an unready canary, though promoted", manual, |w| { promote(w); w.pods[0].ready_since = None }, Shut("ReplacingPods")),
    ("a check with no answer", checked, approve, Shut("ReplacingPods")),
    ("a check that passes", checked, |w| approve_with(w, Ok(1.0)), Open),
    ("a check out of bounds", checked, |w| approve_with(w, Ok(1.5)), Shut("ReplacingPods")),
    ("a check with an error", checked, |w| approve_with(w, Err("down".into())), Shut("ReplacingPods")),
    ("a check with no answer, promoted", checked, promote, Open),
    ("an approval on an old view", manual, |w| { approve(w); w.fresh = false }, NeedsFreshView),
    ("the end of a soak on an old view", soak, |w| (w.now, w.fresh) = (100, false), NeedsFreshView),
    ("a soak on an old view", soak, |w| (w.now, w.fresh) = (99, false), Shut("Soaking")),
];

#[test]
fn a_gate_opens_only_when_nothing_stands_in_its_way() {
    for (name, canary, happen, expected) in CASES {
        let mut world = World::daemon_set(canary());
        world.pass();
        assert!(world.release().gate.is_some(), "{name}");

        happen(&mut world);

        let plan = world.pass();
        let (step, reason) = (
            world.release().step,
            &plan.status.condition("Ready").unwrap().reason,
        );
        assert_eq!(
            step == 2,
            *expected == Open,
            "{name}: {}",
            plan.status.message
        );
        assert_eq!(plan.actions.is_empty(), *expected != Open, "{name}");
        assert_eq!(plan.needs_fresh_view, *expected == NeedsFreshView, "{name}");
        if let Shut(expected) = expected {
            assert_eq!(reason, expected, "{name}");
        }
    }
}

#[test]
fn a_restore_that_waits_for_the_policy_does_not_list_the_pods_again() {
    let mut world = World::daemon_set(json!({"steps": [{"replicas": "100%"}]}));
    world.pods[1].revision = "v2".into();
    let needs = [false, true, false].map(|fresh| {
        world.fresh = fresh;
        world.pass().needs_fresh_view
    });
    assert_eq!(
        (needs, world.reason().as_str()),
        ([true, false, false], "Restoring")
    );
}

#[test]
fn outside_a_window_the_hold_ends_only_if_no_old_pod_is_left_to_kubernetes() {
    for (revision, reason) in [("v2", "Restoring"), ("v1", "OutsideWindow")] {
        let mut world = World::daemon_set(json!({"steps": [{"replicas": "100%"}]}));
        world.rollout.spec.strategy.windows = from(json!([{"start": "09:00", "end": "16:00"}]));
        (world.pods[1].revision, world.nodes[1].ready) = (revision.into(), false);
        assert_eq!(world.reason(), reason);
    }
}

#[test]
fn a_time_zone_that_only_the_api_server_knows_stops_the_release() {
    let mut world = World::daemon_set(json!({"steps": [{"replicas": "100%"}]}));
    world.rollout.spec.strategy.windows =
        from(json!([{"start": "00:00", "end": "00:00", "timeZone": "Local"}]));
    assert_eq!(
        (world.reason().as_str(), world.pass().actions),
        ("InvalidWindow", vec![])
    );
}

#[test]
fn the_end_of_a_pause_asks_a_check_again_even_while_the_rollout_is_paused() {
    let mut canary = soak();
    canary["checks"] = json!([{"name": "slo", "http": {"endpoint": "slo"}}]);
    let mut world = World::daemon_set(canary);
    world.pass();
    world.rollout.spec.strategy.paused = true;

    let during = world.pass();
    world.now = 100;

    assert_eq!(during.wake.map(|wake| wake.as_second()), Some(100));
    assert_ne!(during.requests[0].round, world.pass().requests[0].round);
}

#[test]
fn a_pause_starts_again_for_a_restart_and_not_for_a_node_that_leaves() {
    type Case = (&'static str, fn(&mut World), bool);
    let cases: [Case; 3] = [
        ("a pod restarts", |world| world.pods[0].restarts += 1, true),
        (
            "a node leaves",
            |world| {
                world.nodes.remove(0);
                world.workload.desired -= 1;
            },
            false,
        ),
        (
            "a node shuts down",
            |world| {
                world.nodes[0].cordoned = true;
                (world.pods[0].disrupted, world.pods[0].ready_since) = (true, None);
            },
            false,
        ),
    ];
    for (name, happening, starts_again) in cases {
        let mut world =
            World::fleet(json!({"steps": [{"replicas": 2, "pause": {"duration": 100}}]}));
        world.pass();
        for (index, node) in ["a", "b"].into_iter().enumerate() {
            world.update(node);
            world.pods[index].restarts = 1;
        }
        assert_eq!(world.reason(), "Soaking");
        world.now += 50;
        happening(&mut world);
        world.pass();
        assert_eq!(
            world.release().pause_restarts.is_some(),
            starts_again,
            "{name}"
        );
    }
}

#[test]
fn an_edit_of_the_steps_does_not_finish_the_step_in_which_a_release_failed() {
    let canary = |first| json!({"onFailure": "Pause", "steps": [{"replicas": first, "pause": {"duration": 0}}]});
    let mut world = World::fleet(canary(2));
    for node in ["a", "b", "c", "d", "e"] {
        world.pass();
        world.update(node);
    }
    world.crash("e");
    assert_eq!(world.phase(), Phase::Degraded);
    // The failed node is pinned to the stable revision when its pod is made again.
    world.pods[4] = pod("e", "v1", "agent");

    world.rollout.spec.strategy.canary = from(canary(1));
    world.pass();

    assert_eq!(world.release().step, 1);
}

#[test]
fn a_step_that_a_joining_node_adds_begins_only_on_a_fresh_view() {
    let steps = json!({"steps": [{"replicas": 2, "pause": {"duration": 0}}]});
    let mut world = World::daemon_set(steps);
    world.update("b");
    world.pass();
    assert_eq!(world.release().stage, Stage::Restoring);
    let mut joining = world.nodes[0].clone();
    joining.name = "c".into();
    world.nodes.push(joining);
    world.pods.push(pod("c", "v1", "agent"));

    world.fresh = false;
    assert_eq!(world.taken(), "");
    world.fresh = true;
    assert_eq!(world.taken(), "c");
}
