//! The forecast of `kubectl tranche plan` is what the release then does.

use serde_json::{Value, json};
use tranche_planner::release::forecast::forecast;
use tranche_protocol::names;

use crate::world::World;

/// For each step, the nodes that it takes and whether it then waits for a person.
type Steps = Vec<(String, bool)>;

fn foreseen(world: &World) -> Steps {
    let foresee = |view: &tranche_planner::view::input::View<'_>| {
        forecast(&world.rollout, view.fleet.as_ref().unwrap(), "v2")
    };
    let steps = world.look(foresee).steps.into_iter();
    steps
        .map(|it| (it.takes.concat(), it.needs_approval))
        .collect()
}

/// Runs the release to its end, with pods that start at once and a person who approves every gate.
fn released(world: &mut World) -> Steps {
    let mut steps = Steps::new();
    for _ in 0..50 {
        let plan = world.pass();
        steps.resize(world.release().step, Default::default());
        let step = steps.last_mut().unwrap();
        for pod in plan.actions.iter().filter_map(|it| it.pod()) {
            step.0 += &pod.name;
            world.update(&pod.name);
        }
        if plan.status.awaits_approval() {
            step.1 = true;
            world.annotate(names::APPROVED, world.release().gate.clone().unwrap());
        }
        if plan.actions.iter().any(|it| it.name() == "restore") {
            return steps;
        }
        world.now += 100;
    }
    panic!("the release never ends: {}", world.rollout.status.message)
}

#[test]
fn each_step_takes_the_nodes_and_needs_the_approval_that_were_foreseen() {
    let timed = |replicas: Value| json!({"replicas": replicas, "pause": {"duration": 60}});
    let nowhere = json!({"replicas": 1, "nodeSelector": {"matchLabels": {"no": "node"}}, "pause": {"duration": 60}});
    type Case = (&'static str, Value, fn(&mut World), usize);
    let cases: [Case; 6] = [
        (
            "timed steps",
            json!([timed(json!(1)), timed(json!("50%"))]),
            |_| {},
            0,
        ),
        (
            "steps with no pause",
            json!([{"replicas": 1}, {"replicas": 3}]),
            |_| {},
            2,
        ),
        (
            "a selector that matches nothing",
            json!([nowhere]),
            |_| {},
            1,
        ),
        (
            "a node that is down",
            json!([{"replicas": 2}]),
            |world| world.nodes[0].ready = false,
            1,
        ),
        (
            "a cordoned node",
            json!([{"replicas": 2}]),
            |world| world.nodes[0].cordoned = true,
            1,
        ),
        (
            "a template that narrows to one node",
            json!([{"replicas": 1}]),
            |world| {
                world.nodes.truncate(1);
                (world.rollout.status.replicas, world.workload.desired) = (5, 1);
            },
            1,
        ),
    ];
    for (name, steps, given, approvals) in cases {
        let mut world = World::fleet(json!({"steps": steps}));
        given(&mut world);
        let foreseen = foreseen(&world);
        assert_eq!(foreseen, released(&mut world), "{name}");
        assert_eq!(
            foreseen.iter().filter(|it| it.1).count(),
            approvals,
            "{name}"
        );
    }
}
