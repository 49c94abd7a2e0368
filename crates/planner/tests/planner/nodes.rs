//! Fleets in which nodes are down, or pods restart, through no fault of the revision.

use jiff::Timestamp;
use serde_json::{Value, json};
use tranche_api::Phase;
use tranche_planner::objects::{Node, Pod};
use tranche_protocol::amount::Amount::Count;

use crate::world::{World, pod};

/// The kubelets of the first `broken` nodes report NotReady. Every pod is old.
fn fleet(size: usize, broken: usize, steps: Value) -> World {
    let mut world = World::daemon_set(json!({"steps": steps}));
    let node = |index: usize| Node {
        name: format!("node-{index:03}"),
        labels: [("broken".to_owned(), (index < broken).to_string())]
            .into_iter()
            .collect(),
        ready: index >= broken,
        complaint: (index < broken).then(|| "no network".into()),
        ..Node::default()
    };
    world.nodes = (0..size).map(node).collect();
    world.pods = world
        .nodes
        .iter()
        .map(|node| pod(&node.name, "v1", "agent"))
        .collect();
    world.workload.desired = size;
    world
}

/// Makes a pass, and gives each pod that it takes a replacement that no kubelet has seen.
fn replace(world: &mut World) -> Vec<String> {
    let actions = world.pass().actions;
    let taken: Vec<_> = actions
        .iter()
        .filter_map(|action| Some(action.pod()?.name.clone()))
        .collect();
    for old in world
        .pods
        .iter_mut()
        .filter(|pod| taken.contains(&pod.name))
    {
        let new = pod(&old.name, "v2", "agent");
        *old = Pod {
            ready_since: None,
            unreported: true,
            unstarted: true,
            ..new
        };
    }
    taken
}

#[test]
fn a_repair_that_does_not_help_stays_within_its_step() {
    let mut world = fleet(10, 6, json!([{"replicas": 2}]));
    world.pods[9].revision = "v2".into();
    assert_eq!(replace(&mut world), ["node-000"]);

    for _ in 0..5 {
        world.now += 600;
        assert_eq!(replace(&mut world), [""; 0]);
    }
    assert_eq!(world.phase(), Phase::Degraded);
}

#[test]
fn broken_nodes_do_not_hold_up_a_step_that_selects_others() {
    let step = json!({"replicas": 1, "nodeSelector": {"matchLabels": {"broken": "false"}}});
    assert_eq!(replace(&mut fleet(10, 6, json!([step]))), ["node-006"]);
}

#[test]
fn a_lost_node_counts_towards_the_limit_after_it_is_deleted() {
    let mut world = fleet(4, 0, json!([{"replicas": 1}]));
    replace(&mut world);
    world.nodes[0].ready = false;
    assert_eq!(replace(&mut world), ["node-001"]);

    world.nodes.remove(0);
    world.pods.remove(0);
    world.nodes[0].ready = false;

    assert_eq!(replace(&mut world), [""; 0]);
    assert_eq!(world.reason(), "ReleaseFailed");
}

#[test]
fn one_pod_in_a_hundred_may_restart_during_a_pause() {
    for (restarted, until) in [(2, 100), (3, 150)] {
        let mut world = fleet(
            200,
            0,
            json!([{"replicas": "100%", "pause": {"duration": 100}}]),
        );
        world
            .pods
            .iter_mut()
            .for_each(|pod| pod.revision = "v2".into());
        world.pass();

        world.now = 50;
        world.pods[..restarted]
            .iter_mut()
            .for_each(|pod| pod.restarts = 1);

        let message = world.pass().status.message;
        assert_eq!(
            world.release().pause_until,
            Timestamp::from_second(until).ok()
        );
        assert_eq!(
            message.contains("begun again once"),
            until > 100,
            "{message}"
        );
    }
}

/// With no release in flight.
fn idle(size: usize, broken: usize) -> World {
    let mut world = fleet(size, broken, json!([]));
    world
        .pods
        .iter_mut()
        .for_each(|pod| pod.revision = "v2".into());
    (world.workload.hold, world.rollout.status.stable_revision) = (None, Some("v2".into()));
    world
}

#[test]
fn an_idle_fleet_that_is_mostly_down_says_so_and_is_degraded_at_the_deadline() {
    for (broken, silent, reason) in [
        (2, false, "Idle"),
        (3, false, "NodesNotReady"),
        (3, true, "NodesNotReady"),
        (4, false, "NoPodAvailable"),
    ] {
        let mut world = idle(4, broken);
        world
            .nodes
            .iter_mut()
            .for_each(|node| _ = node.complaint.take_if(|_| silent));
        assert_eq!(world.reason(), reason);
        assert_ne!(world.phase(), Phase::Degraded);
        world.now = 600;
        assert_eq!(world.phase() == Phase::Degraded, reason != "Idle");
    }
}

#[test]
fn a_node_that_was_taken_down_on_purpose_is_no_outage() {
    let mut world = idle(1, 1);
    world.nodes[0].cordoned = true;
    assert_eq!(world.phase(), Phase::Healthy);
}

#[test]
fn the_fix_for_an_outage_starts_with_a_deadline_of_its_own() {
    let mut world = idle(1, 1);
    world.pass();
    world.now = 600;
    assert_eq!(world.phase(), Phase::Degraded);

    world.workload.observed = false;

    assert_eq!(world.reason(), "AwaitingRevision");
}

#[test]
fn a_lent_pod_whose_daemon_set_has_gone_is_deleted_only_on_a_fresh_view() {
    let mut world = World::daemon_set(crate::world::soak());
    world.pods[1].lent_to = Some(world.rollout.metadata.uid.clone());
    world.workload.uid = "another".into();

    let needs = [false, true].map(|fresh| {
        world.fresh = fresh;
        let plan = world.pass();
        assert_eq!(plan.actions[0].name(), "delete");
        plan.needs_fresh_view
    });

    assert_eq!(needs, [true, false]);
}

#[test]
fn a_chosen_node_whose_old_pod_has_failed_stays_chosen() {
    let mut world = World::fleet(json!({"steps": [{"replicas": 1}]}));
    assert_eq!(world.taken(), "a");
    // Kubernetes deletes a failed pod by itself, and a chosen node then gets the new one.
    world.workload.budget.max_unavailable = Count(2);
    (world.pods[0].ready_since, world.pods[0].finished) = (None, true);
    assert_eq!(world.taken(), "a");
    assert_eq!(Vec::from_iter(&world.release().slots.nodes), ["a"]);
}

#[test]
fn the_canary_is_a_node_that_only_the_new_template_fits_and_its_pinned_pod_excuses_nothing() {
    for is_ready in [true, false] {
        let mut world = World::fleet(crate::world::soak());
        world.revisions[0].placement =
            crate::world::from(json!({"nodeSelector": {"pool": "first"}}));
        for node in &mut world.nodes[..4] {
            node.labels = [("pool", "first")].into_iter().collect();
        }
        world.pods[4].ready_since.take_if(|_| !is_ready);

        assert_eq!(world.taken(), "e");
        assert!(world.release().slots.excused.is_empty());
    }
}
