//! How many ready pods the PodDisruptionBudgets let a step take.

use serde_json::{Value, json};
use tranche_api::Phase;
use tranche_planner::objects::{Budget, DisruptionBudget, Pod, Size};
use tranche_protocol::amount::Amount::Count;

use crate::world::{World, from, pod};

/// A budget for the label `app: agent`, of which Kubernetes says that it allows so many disruptions.
pub fn budget(mut spec: Value, allowed: usize) -> DisruptionBudget {
    spec["selector"] = json!({"matchLabels": {"app": "agent"}});
    from(
        json!({"metadata": {"name": "pdb"}, "spec": spec, "status": {"disruptionsAllowed": allowed}}),
    )
}

/// A budget that Kubernetes cannot work out, as it cannot for most that cover a DaemonSet.
fn unworkable(mut spec: Value) -> DisruptionBudget {
    spec["selector"] = json!({"matchLabels": {"app": "agent"}});
    let failed = json!({"type": "DisruptionAllowed", "status": "False", "reason": "SyncFailed"});
    from(json!({"metadata": {"name": "pdb"}, "spec": spec, "status": {"conditions": [failed]}}))
}

/// A budget over nine pods, whose status counts so many as healthy and allows one disruption.
fn shared_by_nine(current_healthy: usize) -> DisruptionBudget {
    let status =
        json!({"disruptionsAllowed": 1, "expectedPods": 9, "currentHealthy": current_healthy});
    let spec =
        json!({"selector": {"matchLabels": {"app": "agent"}}, "minAvailable": current_healthy - 1});
    from(json!({"metadata": {"name": "pdb"}, "spec": spec, "status": status}))
}

/// A step that would take all five pods at once. A `wide` budget names fewer labels than the workload.
fn under(budget: DisruptionBudget, wide: bool) -> World {
    let mut world =
        World::fleet(json!({"respectDisruptionBudgets": true, "steps": [{"replicas": "100%"}]}));
    world.workload.budget.max_unavailable = Count(5);
    world.workload.selector = from(match wide {
        true => json!({"matchLabels": {"app": "agent", "tier": "node"}}),
        false => json!({"matchLabels": {"app": "agent"}}),
    });
    world.disruption_budgets = vec![budget];
    world
}

#[test]
fn a_step_takes_as_many_pods_as_the_budget_allows() {
    for (budget, wide, taken) in [
        (budget(json!({"minAvailable": 3}), 2), false, "ab"),
        (budget(json!({"minAvailable": 3}), 1), false, "a"),
        (budget(json!({"minAvailable": 4}), 3), false, "a"),
        (budget(json!({"minAvailable": 5}), 0), false, ""),
        (budget(json!({"minAvailable": 7}), 3), true, "abc"),
        (unworkable(json!({"maxUnavailable": 2})), false, "ab"),
        (unworkable(json!({"maxUnavailable": 2})), true, "ab"),
        (unworkable(json!({"minAvailable": "80%"})), true, "a"),
    ] {
        let name = format!("{budget:?}, wide: {wide}");
        assert_eq!(under(budget, wide).taken(), taken, "{name}");
    }
}

#[test]
fn a_status_that_has_yet_to_count_our_deletion_allows_no_other() {
    for wide in [false, true] {
        let mut world = under(budget(json!({"maxUnavailable": 1}), 1), wide);
        assert_eq!(world.taken(), "a");
        world.pods[0].terminating = true;
        assert_eq!(world.taken(), "");
    }
}

#[test]
fn a_tolerated_failure_is_charged_to_a_shared_budget_until_its_status_counts_it() {
    for (current_healthy, taken) in [(9, ""), (8, "b")] {
        let mut world = under(shared_by_nine(current_healthy), true);
        world.rollout.spec.strategy.canary.failure_threshold = Some(Count(1));
        assert_eq!(world.taken(), "a");
        world.update("a");
        world.crash("a");
        assert_eq!(world.taken(), taken);
    }
}

#[test]
fn a_pod_that_was_deleted_from_a_dead_node_is_charged_to_a_shared_budget_likewise() {
    for (current_healthy, taken) in [(9, ""), (8, "b")] {
        let mut world = under(shared_by_nine(current_healthy), true);
        assert_eq!(world.taken(), "a");
        (world.pods[0].terminating, world.nodes[0].ready) = (true, false);
        assert_eq!(world.taken(), taken);
    }
}

#[test]
fn a_budget_that_allows_nothing_gives_no_verdict_and_keeps_no_unready_pod() {
    let mut world = under(budget(json!({"minAvailable": 5}), 0), false);
    assert_eq!(world.reason(), "DisruptionBudget");
    world.now += 600;
    assert_eq!(world.phase(), Phase::Degraded);
    assert_eq!(world.rollout.status.failed_revisions, []);
    world.crash("c");
    assert_eq!(world.taken(), "c");
}

#[test]
fn a_rollout_that_does_not_ask_ignores_the_budgets_as_kubernetes_does() {
    let mut world = under(budget(json!({"minAvailable": 5}), 0), false);
    world
        .rollout
        .spec
        .strategy
        .canary
        .respect_disruption_budgets = false;
    assert_eq!(world.taken(), "abcde");
}

/// Plans for the first, and tells the second of the budgets that it uses, as the controller does.
pub fn pass_of_the_first(first: &mut World, second: &mut World) {
    first.rollout.metadata.uid = "first".into();
    let plan = first.pass();
    if let Some(budgets) = plan.budgets_in_use {
        second.releases.note(&first.rollout, &plan.status, &budgets);
    }
}

#[test]
fn releases_that_share_a_budget_take_turns() {
    let shared = || under(budget(json!({"maxUnavailable": 1}), 1), true);
    let (mut first, mut second) = (shared(), shared());
    pass_of_the_first(&mut first, &mut second);
    let waiting = second.pass();
    assert_eq!(waiting.actions, []);
    assert!(waiting.status.message.contains("another release"));
    assert_eq!(waiting.wake.unwrap().as_second(), second.now + 2);

    first.workload.observed = false;
    pass_of_the_first(&mut first, &mut second);
    assert_eq!(second.taken(), "");

    (first.workload.observed, first.rollout.spec.strategy.paused) = (true, true);
    pass_of_the_first(&mut first, &mut second);
    assert_eq!(second.taken(), "a");
}

#[test]
fn a_new_pod_that_is_down_keeps_the_turn_on_a_budget_that_kubernetes_cannot_count() {
    type Case = (&'static str, fn(&mut World));
    let stops: [Case; 2] = [
        ("paused", |world| world.rollout.spec.strategy.paused = true),
        ("past its deadline", |world| world.now += 601),
    ];
    for (name, stop) in stops {
        let shared = || under(unworkable(json!({"maxUnavailable": 1})), true);
        let (mut first, mut second) = (shared(), shared());
        first.rollout.spec.strategy.canary.on_failure = from(json!("Pause"));
        pass_of_the_first(&mut first, &mut second);
        first.update("a");
        first.pods[0].ready_since = None;
        pass_of_the_first(&mut first, &mut second);

        stop(&mut first);
        pass_of_the_first(&mut first, &mut second);
        assert_eq!(second.taken(), "", "{name}");

        first.update("a");
        pass_of_the_first(&mut first, &mut second);
        assert_eq!(second.taken(), "a", "{name}");
    }
}

#[test]
fn a_rollout_that_can_no_longer_release_gives_up_its_turn() {
    let shared = || under(budget(json!({"maxUnavailable": 1}), 1), true);
    let (mut first, mut second) = (shared(), shared());
    pass_of_the_first(&mut first, &mut second);
    assert_eq!(second.taken(), "");

    first.workload.rolls_natively = true;
    pass_of_the_first(&mut first, &mut second);

    assert_eq!(first.reason(), "HoldBypassed");
    assert_eq!(second.taken(), "a");
}

/// A Deployment of two, with one new pod, under a budget that also covers other workloads.
fn half_released(step: &Value, allowed: usize) -> World {
    let mut world = World::deployment(
        2,
        json!({"respectDisruptionBudgets": true, "steps": [step]}),
    );
    world.workload.budget = Budget {
        max_unavailable: Count(1),
        max_surge: Count(0),
    };
    world.workload.selector = from(json!({"matchLabels": {"app": "agent", "tier": "web"}}));
    world.disruption_budgets = vec![budget(json!({"minAvailable": 7}), allowed)];
    world
}

#[test]
fn a_surplus_pod_that_a_shared_budget_has_counted_is_not_spent_twice() {
    // The budget's status is at version 5.
    for (terminating_since, actions) in [(4, &["resize"][..]), (6, &[])] {
        let mut world = half_released(&json!({"replicas": "100%"}), 1);
        world.disruption_budgets[0].version = 5;
        world.pods.push(Pod {
            version: terminating_since,
            in_deployment: true,
            ..pod("surplus", "v1", "v1").deleted()
        });
        assert_eq!(world.actions(), actions);
    }
}

#[test]
fn a_budget_that_keeps_a_deployment_from_giving_up_a_new_pod_is_named() {
    let mut world = half_released(&json!({"replicas": 1}), 0);
    world.workload.desired = 3;
    let size = |replicas| {
        Some(Size {
            replicas,
            available: replicas,
            of_total: Some(3),
        })
    };
    (world.revisions[0].size, world.revisions[1].size) = (size(1), size(1));
    world.pass();
    // The second new pod comes once the release has begun, so it is no head start.
    world.revisions[1].size = size(2);
    world.pods.push(pod("another", "v2", "v2"));
    assert_eq!(world.reason(), "DisruptionBudget");
}

#[test]
fn an_unready_pod_goes_first_only_if_it_uses_up_the_budget() {
    for (min_available, taken) in [(3, "a"), (4, "c")] {
        let mut world = under(
            budget(json!({"minAvailable": min_available}), 4 - min_available),
            false,
        );
        world.rollout.spec.strategy.canary.steps[0].replicas = Count(1);
        world.crash("c");
        assert_eq!(world.taken(), taken);
    }
}
