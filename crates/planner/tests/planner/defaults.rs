//! What a Rollout that sets nothing does about failures, outages, an empty fleet and other releases.

use jiff::Timestamp;
use serde_json::json;
use tranche_api::{OnFailure, Reason, Stage};
use tranche_planner::checks::answer::CheckResult;
use tranche_planner::decision::action::Action;
use tranche_planner::objects::{Pod, Shape};
use tranche_protocol::names;

use crate::world::{World, from, pod, soak};

const NODES: [&str; 5] = ["a", "b", "c", "d", "e"];

fn fleet() -> World {
    World::fleet(soak())
}

fn reverts(world: &mut World) -> bool {
    world
        .pass()
        .actions
        .iter()
        .any(|it| matches!(it, Action::Revert(_)))
}

#[test]
fn a_failure_rolls_back_unless_the_release_is_from_an_earlier_version() {
    let (pause, rollback) = (Some(OnFailure::Pause), Some(OnFailure::Rollback));
    for (written, earlier, expected) in [
        (None, false, true),
        (None, true, false),
        (pause, false, false),
        (rollback, true, true),
    ] {
        let mut world = World::daemon_set(soak());
        world.rollout.spec.strategy.canary.on_failure = written;
        world.pass();
        world
            .rollout
            .status
            .release
            .as_mut()
            .unwrap()
            .default_on_failure
            .take_if(|_| earlier);
        world.crash("a");
        assert_eq!(reverts(&mut world), expected, "{written:?}, {earlier}");
    }
}

#[test]
fn a_revision_that_has_cured_one_node_goes_to_those_that_were_down_and_no_other() {
    // Those that crash before the release, those that crash once it has a canary, and those it then takes.
    for (before, later, cured) in [
        ("abcde", "", "bcde"),
        ("ac", "", "c"),
        ("ac", "de", "c"),
        ("", "bcde", ""),
    ] {
        let mut world = fleet();
        world.crash(before);
        assert_eq!(world.taken(), "a", "{before}");
        world.update("a");
        world.crash(later);
        assert_eq!(world.taken(), cured, "{before}, then {later}");
        assert_eq!(world.release().step, 1);
        assert!(
            cured
                .chars()
                .all(|node| world.release().slots.has_chosen(&node.to_string()))
        );
    }
}

#[test]
fn a_canary_that_is_not_available_or_cured_nothing_draws_the_revision_to_no_other_node() {
    let mut world = fleet();
    world.crash("abcde");
    world.pass();
    world.update("a");
    world.pods[0].ready_since = None;
    assert_eq!(world.taken(), "");

    let mut world = fleet();
    world.workload.budget.max_unavailable = tranche_protocol::amount::Amount::Count(3);
    world.crash("de");
    assert_eq!(world.taken(), "a");
    world.update("a");
    assert_eq!(world.taken(), "");
}

#[test]
fn pods_that_are_down_outside_the_selector_of_a_step_do_not_keep_a_fix_from_starting() {
    // The budget, the pod that goes first, and those that follow once it is ready.
    for (budget, first, then) in [(1, "d", "e"), (3, "a", "")] {
        let mut world = fleet();
        world.workload.budget.max_unavailable = tranche_protocol::amount::Amount::Count(budget);
        world.nodes[0].labels = [("pool", "canary")].into_iter().collect();
        world.rollout.spec.strategy.canary.steps[0].node_selector =
            Some(from(json!({"matchLabels": {"pool": "canary"}})));
        world.crash("de");
        assert_eq!(world.taken(), first);
        world.update(first);
        world
            .pods
            .iter_mut()
            .find(|pod| pod.name == first)
            .unwrap()
            .ready_since = None;
        assert_eq!(world.taken(), "");
        world.update(first);
        assert_eq!(world.taken(), then);
    }
}

#[test]
fn a_step_that_is_added_while_the_hold_waits_to_end_needs_a_pause_with_no_restart() {
    let mut world = World::daemon_set(json!({"steps": [{"replicas": 2}]}));
    world.update("b");
    world.pass();
    assert_eq!(world.release().stage, Stage::Restoring);

    (world.now, world.pods[0].restarts) = (200, 1);
    world.rollout.spec.strategy.canary.steps =
        from(json!([{"replicas": 2, "pause": {"duration": 100}}, {"replicas": "100%"}]));

    assert_eq!(world.reason(), "Soaking");
    assert_eq!(world.release().step, 1);
}

#[test]
fn a_chosen_node_that_a_surge_has_to_skip_is_pinned_again() {
    let evicted = Pod {
        node: Some("a".into()),
        ..pod("new", "v2", "agent")
    }
    .deleted();
    for beside_the_old_pod in [None, Some(evicted)] {
        let mut world = fleet();
        world.workload.budget.max_surge = tranche_protocol::amount::Amount::Count(1);
        world.pass();
        assert!(world.release().slots.has_chosen("a"));
        world.nodes[0].cordoned = true;
        world.pods.extend(beside_the_old_pod);
        assert_eq!(world.taken(), "b");
        assert!(!world.release().slots.has_chosen("a"));
    }
}

#[test]
fn a_fix_is_tried_on_one_pod_outside_the_selector_and_only_after_its_preflight() {
    let mut world = World::fleet(
        json!({"preflight": true, "steps": [{"replicas": 1, "nodeSelector": {"matchLabels": {"pool": "canary"}}}]}),
    );
    world.nodes[0].labels = [("pool", "canary")].into_iter().collect();
    let just_now = Timestamp::from_second(3590).ok();
    world.pods[0].ready_since = just_now;
    (world.pods[1].ready_since, world.pods[1].created) = (None, just_now.unwrap());
    world.crash("cde");
    world.installed.jobs = false;
    assert_eq!(world.reason(), "JobsNotEnabled");
    world.installed.jobs = true;

    assert_eq!(world.taken(), "");
    world.answer_all(CheckResult::Passed);
    assert_eq!(world.taken(), "c");
    world.update("c");
    world.pods[2].ready_since = None;
    world.answer_all(CheckResult::Passed);
    assert_eq!(world.taken(), "");
}

#[test]
fn the_stable_revision_recovers_while_a_template_waits_to_be_recorded() {
    let mut world = fleet();
    world.crash("abcde");
    world.pass();
    world.workload.observed = false;
    world.pods[4].ready_since = Timestamp::from_second(3600).ok();

    let plan = world.pass();
    assert_eq!(plan.status.reason(), Some(Reason::AwaitingRevision));
    assert_eq!(plan.wake, Timestamp::from_second(3720).ok());
    world.now = 3720;
    world.pass();
    assert!(!world.release().stable_down);
}

/// A name, the fleet as the release begins, and whether the stable revision is then taken to be down.
type Outage = (&'static str, fn(&mut World), bool);

fn just_started(world: &mut World) {
    let now = Timestamp::from_second(world.now).unwrap();
    for pod in &mut world.pods {
        (pod.created, pod.ready_since) = (now, None);
    }
}

#[rustfmt::skip]
const OUTAGES: &[Outage] = &[
    ("every pod works", |_| {}, false),
    ("every pod crashes", |w| w.crash("abcde"), true),
    ("one pod still works", |w| w.crash("abcd"), false),
    ("one is ready between its crashes", |w| { w.crash("abcde"); w.pods[4].ready_since = Timestamp::from_second(3599).ok() }, true),
    ("every node is dead", |w| w.nodes.iter_mut().for_each(|node| node.ready = false), true),
    ("most nodes are dead", |w| w.nodes[1..].iter_mut().for_each(|node| node.ready = false), false),
    ("every node has just joined", just_started, false),
];

#[test]
fn the_stable_revision_is_down_only_if_it_fails_on_most_nodes_and_works_on_none() {
    for (name, prepare, expected) in OUTAGES {
        let mut world = fleet();
        prepare(&mut world);
        world.pass();
        assert_eq!(world.release().stable_down, *expected, "{name}");
    }
}

#[test]
fn a_failed_fix_is_rolled_back_only_once_the_stable_revision_works_again() {
    let mut world = fleet();
    world.crash("abcde");
    world.pass();
    world.update("a");
    world.pods[0] = Pod {
        fault_reason: Some("InvalidImageName".into()),
        ready_since: None,
        ..world.pods[0].clone()
    };
    world.pass();
    world.now += 601;
    assert!(!reverts(&mut world));
    assert_eq!(world.reason(), "ReleaseFailed");

    world.pods[1].ready_since = Timestamp::from_second(world.now).ok();
    assert_eq!(
        world.pass().wake,
        Timestamp::from_second(world.now + 120).ok()
    );
    world.now += 120;
    assert!(reverts(&mut world));
}

#[test]
fn a_canary_that_takes_its_peers_down_is_rolled_back() {
    let mut world = fleet();
    world.pass();
    world.update("a");
    world.crash("abcde");
    assert!(reverts(&mut world));
}

#[test]
fn losing_readiness_starts_the_pause_again() {
    let mut world = World::daemon_set(soak());
    world.pass();
    (world.now, world.pods[0].ready_since) = (60, Timestamp::from_second(60).ok());
    assert_eq!(world.pass().wake, Timestamp::from_second(160).ok());
    assert_eq!(world.release().pause_restarts, Some(1));
}

#[test]
fn a_change_to_an_empty_fleet_is_held_whatever_the_steps_until_it_is_promoted() {
    for steps in [
        json!([{"replicas": 1}]),
        json!([{"replicas": "100%"}]),
        soak()["steps"].take(),
    ] {
        let mut world = World::daemon_set(json!({"steps": steps}));
        (world.nodes, world.pods, world.workload.desired) = (vec![], vec![], 0);
        world.pass();
        world.now = 100_000;
        assert_eq!(world.reason(), "AwaitingPods", "{steps}");
        assert!(!world.rollout.status.awaits_approval());

        world.annotate(names::PROMOTED, world.release().id.clone());
        world.pass();
        assert_eq!(world.release().stage, Stage::Restoring, "{steps}");
    }
}

#[test]
fn a_release_keeps_off_the_canaries_of_another_while_it_has_a_choice() {
    let mut other = fleet();
    other.rollout.metadata.uid = "other".into();
    assert_eq!(other.taken(), "a");

    let mut world = fleet();
    world
        .releases
        .note(&other.rollout, &other.rollout.status, &[]);
    assert_eq!(world.taken(), "b");

    let mut world = fleet();
    world
        .releases
        .note(&other.rollout, &other.rollout.status, &[]);
    world.nodes.truncate(1);
    world.workload.desired = 1;
    assert_eq!(world.taken(), "a");

    let mut world = fleet();
    world
        .releases
        .note(&other.rollout, &other.rollout.status, &[]);
    world.releases.forget("other");
    assert_eq!(world.taken(), "a");
}

#[test]
fn a_release_that_follows_a_fix_takes_none_of_the_fixed_pods_for_down() {
    let mut world = fleet();
    world.crash("abcde");
    world.pass();
    NODES.into_iter().for_each(|node| world.update(node));
    world.push("v3");
    assert_eq!(world.taken(), "a");

    world.pods[0] = pod("a", "v3", "agent");
    world.crash("bc");
    assert_eq!(world.taken(), "");
    world.crash("a");
    assert!(
        !reverts(&mut world),
        "the fixed pods work, and the stable ones did not"
    );
}

#[test]
fn a_fix_that_fails_on_every_node_is_rolled_back_as_the_outage_may_have_passed() {
    let mut world = fleet();
    world.crash("abcde");
    world.pass();
    NODES.into_iter().for_each(|node| world.update(node));
    world.pass();
    world.crash("abcde");
    assert!(reverts(&mut world));
}

#[test]
fn a_canary_that_flaps_slowly_fails_and_does_not_start_its_pause_again_for_ever() {
    let mut world =
        World::daemon_set(json!({"steps": [{"replicas": 1, "pause": {"duration": 600}}]}));
    for cycle in 0..4 {
        assert!(!reverts(&mut world));
        (world.now, world.pods[0].ready_since) = (cycle * 660 + 540, None);
        world.pass();
        world.now += 120;
        world.pods[0].ready_since = Timestamp::from_second(world.now).ok();
    }
    assert!(reverts(&mut world));
}

#[test]
fn the_first_pods_of_an_empty_fleet_prove_the_stable_revision_before_one_is_replaced() {
    let mut world = fleet();
    let joined = (
        std::mem::take(&mut world.nodes),
        std::mem::take(&mut world.pods),
    );
    (world.workload.desired, world.rollout.status.stable_guessed) = (0, Some(true));
    world.pass();
    ((world.nodes, world.pods), world.workload.desired) = (joined, NODES.len());
    just_started(&mut world);
    assert_eq!(world.taken(), "");

    for pod in &mut world.pods {
        pod.ready_since = Some(pod.created);
    }
    assert_eq!(world.taken(), "a");
    assert_eq!(world.rollout.status.proven_stable(), Some("v1"));
}

/// A name, what happens while nodes `d` and `e` have no pod, and which of them are chosen 30 s later.
type Refusal = (&'static str, fn(&mut World), &'static str);

#[rustfmt::skip]
const REFUSALS: &[Refusal] = &[
    ("pods are refused all along", |_| {}, "de"),
    ("no pod is refused", |w| w.refusal = None, ""),
    ("one gets its stable pod after all", |w| w.pods.push(pod("d", "v1", "agent")), "e"),
    ("one has only just joined", |w| w.nodes[4].created = Timestamp::from_second(3620).unwrap(), "d"),
];

#[test]
fn nodes_that_lose_their_pod_in_a_release_stay_pinned_while_pods_are_refused() {
    let mut world = fleet();
    world.pass();
    world.pods.truncate(3);
    world.refusal = Some("failed calling webhook");
    for now in [3610, 3640, 3700] {
        world.now = now;
        world.pass();
        assert_eq!(Vec::from_iter(&world.release().slots.nodes), ["a"]);
    }
}

#[test]
fn nodes_that_are_refused_the_stable_pod_are_chosen_once_that_has_lasted() {
    let chosen = |world: &mut World, now| {
        world.now = now;
        world.pass();
        let nodes = world.release().slots.nodes.iter();
        String::from_iter(nodes.filter(|name| "de".contains(*name)).cloned())
    };
    for (name, happen, expected) in REFUSALS {
        let mut world = fleet();
        world.pods.truncate(3);
        world.refusal = Some("this image is not signed");
        assert_eq!(chosen(&mut world, 3600), "", "{name}");
        happen(&mut world);
        assert_eq!(chosen(&mut world, 3629), "", "{name}");
        assert_eq!(chosen(&mut world, 3630), *expected, "{name}");
    }
}

#[test]
fn a_partition_that_was_lowered_for_pods_that_were_down_rises_once_they_recover() {
    let held = |partition: usize| json!({"replicas": 4, "updateStrategy": {"rollingUpdate": {"partition": partition}}});
    let with = |partition| {
        let mut world = World::new("StatefulSet", held(partition), json!({}), soak());
        if let Shape::StatefulSet(ordinals) = &mut world.workload.shape {
            ordinals.current = "v1".into();
        }
        world
    };
    let partitions = |world: &mut World| {
        let actions = world.pass().actions.into_iter();
        Vec::from_iter(actions.filter(|it| matches!(it, Action::Partition(_))))
    };
    let highest = i32::MAX as usize;
    let mut world = with(highest);
    world.pods = Vec::from_iter((0..4).map(|index| pod(&format!("agent-{index}"), "v1", "agent")));
    world.crash("agent-0 agent-1 agent-2 agent-3");
    world
        .pods
        .iter_mut()
        .for_each(|pod| pod.fault_reason = Some("CrashLoopBackOff".into()));
    assert_eq!(partitions(&mut world), []);
    world.now = 30;
    assert_eq!(partitions(&mut world), [Action::Partition(0)]);

    world.workload = with(0).workload;
    world.update("agent-0");
    assert_eq!(partitions(&mut world), []);
    world.pods[3] = pod("agent-3", "v1", "agent");

    assert_eq!(partitions(&mut world), [Action::Partition(highest)]);
}

#[test]
fn one_blip_in_each_of_many_steps_is_no_flapping() {
    let step = json!({"replicas": 1, "pause": {"duration": 600}});
    let mut world = World::daemon_set(json!({"steps": vec![step; 6]}));
    world.pass();
    for number in 1..=5 {
        assert_eq!(world.release().step, number);
        world.now += 10;
        world.pods[0].ready_since = None;
        world.pass();
        world.now += 10;
        world.pods[0].ready_since = Timestamp::from_second(world.now).ok();
        world.pass();
        world.now += 600;
        world.pass();
    }
    assert!(world.rollout.status.failed_revisions.is_empty());
}

#[test]
fn a_chosen_node_that_the_step_passes_over_is_pinned_again() {
    let mut world = fleet();
    world.workload.budget.max_unavailable = tranche_protocol::amount::Amount::Count(2);
    assert_eq!(world.taken(), "a");
    world.pods[0].ready_since = None;

    assert_eq!(world.taken(), "b");
    assert_eq!(Vec::from_iter(&world.release().slots.nodes), ["b"]);
}
