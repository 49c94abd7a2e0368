//! Histories that once broke a rule, cut down to what matters. Every step of a trial is checked.

use serde_json::{Value, json};
use tranche_planner::objects::Budget;
use tranche_protocol::amount::Amount::Count;
use tranche_sim::check::{Checked, Trial, Violation};
use tranche_sim::model::{Conditions, Delay, Event, Reply, Second, Watch, node};

use crate::support::{ONE_SURGES, approval, pods_of, push, release, rollout, unavailable};

/// Pods start in 5 seconds, and take 100 to stop.
struct SlowToStop {
    pod_watch_lag: Second,
}

impl Conditions for SlowToStop {
    fn delay(&mut self, delay: Delay) -> Second {
        match delay {
            Delay::Watch(Watch::Pods) => self.pod_watch_lag,
            Delay::PodStart => 5,
            Delay::PodStop => 100,
            _ => 0,
        }
    }

    fn reply(&mut self) -> Reply {
        Reply::Given
    }

    fn skew(&mut self) -> Second {
        0
    }
}

/// A fleet on v1, at rest.
fn given(nodes: &[&str], budget: Budget, canary: Value) -> Result<Trial<SlowToStop>, Violation> {
    let mut trial = Trial::new(SlowToStop { pod_watch_lag: 0 }, 0);
    for name in nodes {
        trial.apply(Event::Join(node(name, &[])))?;
    }
    trial.apply(push("v1", budget))?;
    trial.apply(rollout(canary))?;
    trial.settle()?;
    Ok(trial)
}

#[test]
fn a_pod_lent_twice_is_not_deleted_for_the_pod_that_its_hand_back_evicted() -> Checked {
    let budget = Budget {
        max_surge: Count(2),
        ..ONE_SURGES
    };
    let mut trial = given(&["a", "b"], budget, json!({"steps": [{"replicas": 2}]}))?;
    trial.world.conditions.pod_watch_lag = 30;
    trial.apply(push("v2", budget))?;
    for cordoned in [true, false] {
        trial.wait(10)?;
        trial.apply(Event::Cordon("a".into(), cordoned))?;
    }
    trial.settle()?;
    trial.check_ending()
}

#[test]
fn a_step_waits_for_the_nodes_it_took_when_the_fleet_outgrows_it() -> Checked {
    let (budget, step) = (
        unavailable(Count(2)),
        json!({"replicas": 2, "pause": {"duration": 0}}),
    );
    let mut trial = given(&["a", "b"], budget, json!({"steps": [step]}))?;
    trial.apply(push("v2", budget))?;
    trial.wait(10)?;
    for name in ["c", "d"] {
        trial.apply(Event::Join(node(name, &[])))?;
    }
    trial.wait(30)?;
    assert_eq!(release(trial.world.api()).step, 1);
    trial.settle()?;
    trial.check_ending()
}

#[test]
fn a_node_whose_surge_failed_uses_up_budget_while_its_old_pod_is_unready() -> Checked {
    let steps = json!([{"replicas": 2}, {"replicas": "100%", "maxUnavailable": 1}]);
    let canary =
        json!({"steps": steps, "failureThreshold": 1, "maxRestarts": 0, "onFailure": "Pause"});
    let mut trial = given(&["a", "b", "c", "d"], ONE_SURGES, canary)?;
    trial.apply(push("v2", ONE_SURGES))?;
    trial.wait(0)?;
    trial.apply(Event::Sick("a".into(), true))?;
    trial.settle()?;
    trial.apply(approval(trial.world.api()))?;
    trial.settle()?;
    assert_eq!(pods_of(trial.world.api(), "v1"), 1);
    Ok(())
}
