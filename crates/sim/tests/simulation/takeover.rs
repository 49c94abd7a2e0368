//! A hand-written Rollout takes over from a policy's, at each moment of a release's first step.

use serde_json::json;
use tranche_api::{Phase, Spec};
use tranche_protocol::amount::Amount::Count;
use tranche_sim::check::{Checked, Trial};
use tranche_sim::model::{Behaviour, Event, Image, Steady, node};

use crate::support::{approval, manifest, pods_of, unavailable};

#[test]
fn the_release_goes_on_with_one_canary_whether_it_is_good_or_bad() -> Checked {
    let subject = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent"});
    let spec =
        json!({"workloadRef": subject, "strategy": {"canary": {"steps": [{"replicas": 1}]}}});
    let spec: Box<Spec> = serde_json::from_value(spec).unwrap();
    for behaviour in [Behaviour::Healthy, Behaviour::CrashLoops] {
        for steps in 0..60 {
            let mut trial = Trial::new(
                Steady {
                    pod_start: 5,
                    pod_stop: 1,
                },
                0,
            );
            (0..4).try_for_each(|it| trial.apply(Event::Join(node(&format!("node-{it}"), &[]))))?;
            let mut change = manifest("v1", unavailable(Count(1)));
            trial.apply(Event::Apply(change.clone()))?;
            trial.apply(Event::Pinning(true))?;
            trial.settle()?;
            trial.apply(Event::KeepRollout("agents".into(), spec.clone()))?;
            trial.settle()?;
            change.image = Image::new("v2", behaviour);
            trial.apply(Event::Apply(change))?;
            let limit = trial.world.now() + 200;
            (0..steps).try_for_each(|_| trial.step(limit).map(drop))?;

            trial.apply(Event::AddRival(spec.clone()))?;
            trial.settle()?;

            let is_good = behaviour == Behaviour::Healthy;
            assert_eq!(
                pods_of(trial.world.api(), "v2"),
                usize::from(is_good),
                "after {steps} steps"
            );
            if is_good {
                trial.apply(approval(trial.world.api()))?;
                trial.settle()?;
            }
            let api = trial.world.api();
            let heir = &api.rollouts["agent"].status;
            assert_eq!(
                (
                    heir.phase,
                    heir.failed_revisions.is_empty(),
                    pods_of(api, if is_good { "v2" } else { "v1" })
                ),
                (Some(Phase::Healthy), is_good, 4),
                "after {steps} steps"
            );
        }
    }
    Ok(())
}
