//! How a release takes its baseline, which pods it has read, and how it waits for their readings.

use serde_json::{Value, json};
use tranche_api::{Figure, Phase};
use tranche_planner::checks::answer::CheckResult;
use tranche_planner::checks::readings::comparison::{Comparison, SampledPod};
use tranche_planner::checks::request::CheckKind;
use tranche_planner::objects::Node;

use crate::world::{World, pod};

fn canary(check: Value) -> Value {
    let steps = [json!(1), json!("10%"), json!("50%")]
        .map(|it| json!({"replicas": it, "pause": {"duration": 0}}));
    json!({"steps": steps, "checks": [{"name": "log", "logs": check}]})
}

fn fleet(nodes: usize) -> World {
    let mut world = World::fleet(canary(json!({})));
    let names = Vec::from_iter((0..nodes).map(|it| format!("n{it:04}")));
    let node = |name: &String| Node {
        name: name.clone(),
        ready: true,
        ..Node::default()
    };
    world.nodes = names.iter().map(node).collect();
    world.pods = names.iter().map(|name| pod(name, "v1", "agent")).collect();
    world.workload.desired = nodes;
    world
}

fn numbers(pods: &[SampledPod]) -> Vec<usize> {
    pods.iter()
        .map(|it| it.slot[1..].parse().unwrap())
        .collect()
}

/// Answers the request for a baseline, and returns the nodes that it asked about.
fn measure(world: &mut World) -> Vec<usize> {
    let CheckKind::Baseline(asked) = world.pass().requests.remove(0).kind else {
        panic!("no baseline is asked for")
    };
    let figures = asked
        .pods
        .iter()
        .map(|it| (it.slot.clone(), Figure::default()));
    world.answer_all(CheckResult::Measured(figures.collect()));
    numbers(&asked.pods)
}

fn comparison(world: &mut World) -> Comparison {
    match world.pass().requests.remove(0).kind {
        CheckKind::Readings(comparison) => *comparison,
        other => panic!("{other:?} is asked"),
    }
}

#[test]
fn no_pod_goes_until_the_baseline_is_stored_and_it_outlives_the_controller() {
    let mut world = fleet(5);
    assert_eq!((&*world.taken(), &*world.reason()), ("", "Measuring"));
    assert_eq!(measure(&mut world), [0, 1, 2, 3, 4]);
    assert_eq!(world.taken(), "n0000");

    world.answers.clear();
    world.update("n0000");
    assert!(comparison(&mut world).new[0].before.is_some());
}

#[test]
fn a_fleet_of_any_size_has_a_few_pods_read() {
    let mut world = fleet(2000);
    assert_eq!(
        measure(&mut world),
        [
            0, 1, 2, 3, 4, 200, 201, 202, 203, 1994, 1995, 1996, 1997, 1998, 1999
        ]
    );
    world.pass();
    (0..200).for_each(|it| world.update(&format!("n{it:04}")));
    let asked = comparison(&mut world);
    assert_eq!(numbers(&asked.new)[..5], [0, 1, 2, 3, 4]);
    assert_eq!((asked.new.len(), asked.stable.len()), (7, 6));
    assert!(asked.stable.iter().all(|it| it.before.is_some()));
}

#[test]
fn pods_that_cannot_be_read_hold_no_release_back_and_waive_nothing() {
    let mut world = fleet(2);
    world.answer_all(CheckResult::Measured(Default::default()));
    assert_eq!(world.taken(), "n0000");
    world.update("n0000");
    assert_eq!(world.taken(), "");
    assert_eq!(comparison(&mut world).new[0].before, None);
}

#[test]
fn with_no_stable_pod_to_compare_with_only_a_bound_is_checked() {
    for (check, is_asked) in [(json!({}), false), (json!({"max": 1}), true)] {
        let mut world = World::daemon_set(canary(check));
        world.pods[1].ready_since = None;
        let asks = |it: &CheckKind| matches!(it, CheckKind::Readings(_));
        assert_eq!(
            world.pass().requests.iter().any(|it| asks(&it.kind)),
            is_asked
        );
    }
}

#[test]
fn a_rollback_takes_no_baseline() {
    let mut world = World::daemon_set(canary(json!({})));
    world.pass();
    world.workload.template = world.revisions[0].template.clone();
    world.revisions[0].number = 3;
    assert_eq!(world.taken(), "a");
}

#[test]
fn measuring_keeps_the_gate_shut_and_no_deadline_runs() {
    let mut world = World::daemon_set(canary(json!({})));
    world.answer_all(CheckResult::Measuring("it needs more readings".into()));
    assert_eq!(world.taken(), "");
    world.now += 1500;
    assert_eq!(
        (world.phase(), &*world.reason()),
        (Phase::Progressing, "Measuring")
    );

    // A controller that has restarted has no answer, and may never get one.
    world.answers.clear();
    world.pass();
    world.now += 600;
    assert_eq!(world.reason(), "ReleaseFailed");
}

#[test]
fn pods_that_come_at_the_gate_do_not_keep_it_measuring_and_nothing_measures_for_ever() {
    let mut world = fleet(9);
    world.answer_all(CheckResult::Measured(Default::default()));
    world.pass();
    world.update("n0000");
    world.pass();
    world.now += 60;
    for index in 1..6 {
        world.update(&format!("n000{index}"));
        world.pods[index].created = jiff::Timestamp::from_second(world.now).unwrap();
    }
    let asked = comparison(&mut world);
    let awaited = asked
        .new
        .iter()
        .filter(|it| it.began <= asked.awaits_pods_until);
    assert_eq!(Vec::from_iter(awaited.map(|it| &*it.slot)), ["n0000"]);

    world.answer_all(CheckResult::Measuring("it needs more readings".into()));
    for expected in [Phase::Progressing, Phase::Degraded] {
        world.now += 1800;
        assert_eq!(world.phase(), expected);
    }
    assert!(world.rollout.status.failed_revisions.is_empty());
}
