//! A CloneSet moves by its partition: the number of pods that stay old.

use serde_json::json;
use tranche_planner::decision::action::Action;
use tranche_planner::objects::{Partitioned, Shape};
use tranche_protocol::amount::Amount::{self, Count, Percent};

use crate::world::{World, pod};

/// Ten replicas, of which `new` are updated, at a step of five with a budget of two.
fn clone_set(new: usize, partition: Amount) -> World {
    let canary = json!({"steps": [{"replicas": 5}], "onFailure": "Pause"});
    let mut world = World::new("CloneSet", json!({"replicas": 10}), json!({}), canary);
    let revision = |index| if index < new { "v2" } else { "v1" };
    world.pods = (0..10)
        .map(|index| pod(&index.to_string(), revision(index), "agent"))
        .collect();
    world.workload.budget.max_unavailable = Count(2);
    let set = shape(&mut world);
    (set.current, set.update, set.partition) = ("v1".into(), "v2".into(), partition);
    world
}

fn shape(world: &mut World) -> &mut Partitioned {
    match &mut world.workload.shape {
        Shape::CloneSet(set) => set,
        other => panic!("{other:?} is no CloneSet"),
    }
}

#[test]
fn the_partition_falls_by_the_budget_and_no_further_than_the_step() {
    for (new, partition, next) in [
        (0, Percent(100), Some(Percent(80))),
        (0, Percent(80), None),
        (2, Percent(80), Some(Percent(60))),
        (4, Percent(60), Some(Percent(50))),
        (5, Percent(50), None),
    ] {
        let expected = Vec::from_iter(next.map(Action::KeepOld));
        assert_eq!(
            clone_set(new, partition).pass().actions,
            expected,
            "{new} new at {partition}"
        );
    }
}

#[test]
fn a_pause_keeps_the_partition_and_a_failure_raises_it() {
    let mut world = clone_set(2, Percent(80));
    world.rollout.spec.strategy.paused = true;
    assert_eq!(world.pass().actions, []);
    world.crash("0");
    assert_eq!(world.pass().actions, [Action::KeepOld(Percent(100))]);
}

#[test]
fn the_users_own_partition_keeps_its_pods() {
    let mut world = clone_set(2, Percent(80));
    shape(&mut world).floor = Count(7);
    assert_eq!(world.pass().actions, [Action::KeepOld(Percent(70))]);
}

#[test]
fn one_that_is_on_delete_is_refused_by_name() {
    let mut world = clone_set(0, Percent(100));
    shape(&mut world).on_delete = true;
    assert_eq!(
        (world.actions(), &*world.reason()),
        (vec![], "UnsupportedStrategy")
    );
}
