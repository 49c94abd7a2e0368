//! The model by itself, with no faults.

use serde_json::json;
use tranche_protocol::amount::Amount::{Count, Percent};
use tranche_sim::model::{Event, Steady, World, node};

use crate::support::{ONE_SURGES, approval, pods_of, push, rollout, unavailable};

fn fleet(size: usize) -> World<Steady> {
    let mut world = World::new(Steady {
        pod_start: 10,
        pod_stop: 5,
    });
    for index in 0..size {
        world.apply(Event::Join(node(&format!("node-{index}"), &[])));
    }
    world
}

/// Applies the event, runs until nothing more happens, and returns the fewest ready pods on the way.
fn play(world: &mut World<Steady>, event: Event) -> usize {
    world.apply(event);
    let mut fewest = usize::MAX;
    while let Some(due) = world.next_due() {
        while world.step(due).is_some() {}
        let pods = world.api().all_pods();
        let ready = pods.filter(|pod| pod.ready_since.is_some() && !pod.terminating);
        fewest = fewest.min(ready.count());
    }
    fewest
}

#[test]
fn five_thousand_nodes_are_released_in_steps() {
    let (mut world, budget) = (fleet(5000), unavailable(Percent(10)));
    play(&mut world, push("v1", budget));
    let steps = json!([{"replicas": 1}, {"replicas": "20%"}]);
    play(&mut world, rollout(json!({"steps": steps})));

    play(&mut world, push("v2", budget));
    assert_eq!(pods_of(world.api(), "v2"), 1);
    for updated in [1000, 5000] {
        let approval = approval(world.api());
        assert_eq!(play(&mut world, approval), 4500);
        assert_eq!(pods_of(world.api(), "v2"), updated);
    }
    assert!(world.api().workload.as_ref().unwrap().rolls_natively);
}

#[test]
fn without_a_rollout_kubernetes_rolls_within_the_budget() {
    for (budget, fewest_ready) in [(unavailable(Count(3)), 7), (ONE_SURGES, 10)] {
        let mut world = fleet(10);
        play(&mut world, push("v1", budget));

        assert_eq!(play(&mut world, push("v2", budget)), fewest_ready);
        assert_eq!(pods_of(world.api(), "v2"), 10);
        assert_eq!(pods_of(world.api(), "v1"), 0);
    }
}
