//! A node's old pod goes only once pre-flight has run there.

use serde_json::json;
use tranche_planner::checks::answer::CheckResult;
use tranche_planner::checks::request::CheckKind;
use tranche_protocol::amount::Amount::Count;

use crate::world::World;

fn with_preflight(replicas: usize) -> World {
    let mut world = World::fleet(json!({"preflight": true, "steps": [{"replicas": replicas}]}));
    world.installed.jobs = true;
    world
}

/// The nodes on which the next pass has pre-flight run.
fn asked(world: &mut World) -> String {
    let nodes = world.pass().requests.into_iter().map(|it| match it.kind {
        CheckKind::Preflight(preflight) => preflight.node,
        other => panic!("{other:?} is asked"),
    });
    nodes.collect()
}

#[test]
fn the_result_on_a_node_decides_whether_its_pod_goes() {
    for (result, taken, reason) in [
        (CheckResult::Passed, "a", "ReplacingPods"),
        (CheckResult::Waived("a quota".into()), "a", "ReplacingPods"),
        (CheckResult::Pending("pulling".into()), "", "ReplacingPods"),
        (CheckResult::Error("no answer".into()), "", "ReplacingPods"),
        (CheckResult::Failed("not found".into()), "", "ReleaseFailed"),
    ] {
        let mut world = with_preflight(1);
        assert_eq!((&*asked(&mut world), &*world.taken()), ("a", ""));
        world.answer_all(result.clone());
        assert_eq!(
            (&*world.taken(), &*world.reason()),
            (taken, reason),
            "{result:?}"
        );
    }
}

#[test]
fn the_first_pods_go_together_and_later_ones_are_prepared_ahead() {
    let mut world = with_preflight(4);
    world.workload.budget.max_unavailable = Count(2);
    assert_eq!(asked(&mut world), "ab");
    world.answer_all(CheckResult::Passed);
    let second = world.answers.pop().unwrap();
    assert_eq!(world.taken(), "");
    world.answers.push(second);
    assert_eq!(world.taken(), "ab");

    world.update("a");
    world.update("b");
    world.workload.budget.max_unavailable = Count(1);
    assert_eq!(asked(&mut world), "cd");
}

#[test]
fn a_rollback_needs_no_preflight_and_a_release_needs_the_chart_value() {
    let mut world = with_preflight(1);
    world.installed.jobs = false;
    assert_eq!((&*world.taken(), &*world.reason()), ("", "JobsNotEnabled"));

    world.update("a");
    world.revisions.remove(0);
    world.push("v1");
    assert_eq!((&*asked(&mut world), &*world.taken()), ("", "a"));
}
