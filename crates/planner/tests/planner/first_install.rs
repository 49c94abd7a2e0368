//! A DaemonSet that is staged from its first pod, and one that replaces another.

use jiff::Timestamp;
use serde_json::json;
use tranche_planner::checks::request::CheckKind;
use tranche_planner::objects::Pod;
use tranche_protocol::hold::Hold;

use crate::world::{World, pod, soak};

fn gated(node: &str) -> Pod {
    Pod {
        gated: true,
        ready_since: None,
        ..pod(node, "v2", "agent")
    }
}

/// Five gated pods, and a release that has yet to begin.
fn installing() -> World {
    let mut world = World::fleet(soak());
    world.workload.hold = Some(Hold::parse(
        r#"{"version":1,"saved":{},"firstInstall":true}"#,
    ));
    world.workload.created = Timestamp::from_second(world.now).unwrap();
    world
        .workload
        .selector
        .match_labels
        .insert("app".into(), "agent".into());
    world.rollout.status.stable_revision = None;
    world.revisions.remove(0);
    world.pods = ["a", "b", "c", "d", "e"].map(gated).into();
    world
}

/// Each action of the next pass on a pod, as in `ungate a`.
fn moves(world: &mut World) -> Vec<String> {
    let actions = world.pass().actions;
    actions
        .iter()
        .filter_map(|it| Some(format!("{} {}", it.name(), it.pod()?.name)))
        .collect()
}

/// The canary `a` has failed.
fn failed() -> World {
    let mut world = installing();
    world.pass();
    world.update("a");
    world.crash("a");
    world
}

#[test]
fn a_gate_goes_for_a_step_for_a_node_that_complains_and_for_a_rollout_that_leaves() {
    assert_eq!(moves(&mut installing()), ["ungate a"]);

    let mut world = installing();
    (world.nodes[4].ready, world.nodes[4].complaint) = (false, Some("no CNI".into()));
    assert_eq!(moves(&mut world), ["ungate a", "ungate e"]);

    let mut world = installing();
    world.rollout.spec.disabled = true;
    assert_eq!(moves(&mut world).len(), 5);
}

#[test]
fn a_failed_first_install_is_removed_except_where_a_node_may_depend_on_it() {
    let mut world = failed();
    ["b", "c", "d"]
        .into_iter()
        .for_each(|node| world.update(node));
    world.nodes[2].ready_since = Some(Timestamp::from_second(10).unwrap());
    (world.nodes[3].ready, world.nodes[3].complaint) = (false, Some("no CNI".into()));
    assert_eq!(moves(&mut world), ["withdraw a", "withdraw b"]);

    let mut world = failed();
    world.rollout.spec.strategy.canary.on_failure = crate::world::from(json!("Pause"));
    assert_eq!(moves(&mut world), [""; 0]);
}

#[test]
fn only_a_daemon_set_that_has_just_gone_makes_a_new_one_start_everywhere() {
    // The other's selector, how long ago it went, whether only its Rollout did, and whether this one had failed by then.
    for (selector, ago, only_its_rollout, has_failed, is_replaced) in [
        ("app=other", 10, false, false, true),
        ("app=other", 400, false, false, false),
        ("app=other", 10, true, false, false),
        ("app=agent,release=old", 10, true, false, true),
        ("app=other", 10, false, true, false),
        ("app=agent,release=old", 10, false, true, true),
    ] {
        let mut world = if has_failed { failed() } else { installing() };
        world.pass();
        let mut other = World::fleet(soak()).rollout;
        (other.metadata.uid, other.spec.workload_ref.name) = ("old".into(), "old".into());
        (other.status.workload_uid, other.status.selector) = ("old".into(), selector.into());
        let at = Timestamp::from_second(world.now - ago).ok();
        match only_its_rollout {
            true => other.metadata.deletion_timestamp = at,
            false => other.status.workload_deleted_at = at,
        }
        world.releases.note(&other, &other.status, &[]);
        assert_eq!(
            moves(&mut world).contains(&"ungate e".into()),
            is_replaced,
            "{selector} {ago} {only_its_rollout} {has_failed}"
        );
    }
}

#[test]
fn other_pods_are_compared_with_those_of_the_gated_nodes_from_when_the_gate_went() {
    let mut world = installing();
    world.rollout.spec.strategy.canary.checks =
        crate::world::from(json!([{"name": "neighbours", "otherPods": {}}]));
    world.pass();
    world.update("a");
    world.now += 1000;
    world.pods[0].scheduled_late = Timestamp::from_second(world.now).ok();

    let CheckKind::OtherPods(comparison) = world.pass().requests.remove(0).kind else {
        panic!("the other pods are not looked at")
    };
    let since = comparison.updated[0].since.as_second();
    assert_eq!((comparison.others.len(), since), (4, world.now - 60));
}

#[test]
fn a_gated_pod_on_a_node_that_seems_not_to_want_it_is_not_deleted_again_and_again() {
    let mut world = installing();
    world.nodes[4].taints = crate::world::from(json!([{"key": "gpu", "effect": "NoSchedule"}]));
    assert_eq!(moves(&mut world), ["ungate a"]);
}

#[test]
fn a_gated_pod_that_has_only_just_come_back_is_not_deleted_again_at_once() {
    let mut world = installing();
    world.rollout.spec.disabled = true;
    world.pods.truncate(1);
    world.pods[0].created = Timestamp::from_second(world.now).unwrap();
    world.push("v3");
    assert_eq!(moves(&mut world), [""; 0]);
    world.now += 5;
    assert_eq!(moves(&mut world), ["delete a"]);
}
