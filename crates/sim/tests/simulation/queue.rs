//! Several DaemonSets under one policy's `maxConcurrentReleases`. Each is a world of its own, with the same clock.

use std::rc::Rc;

use fastrand::Rng;
use serde_json::json;
use tranche_api::Turn;
use tranche_planner::view::cluster_rules::ClusterRules;
use tranche_protocol::amount::Amount::Count;
use tranche_sim::check::{Checked, Trial};
use tranche_sim::model::{Behaviour, Event, Image, Names, RELEASES_CHANGED, Steady, World, node};

use crate::support::{manifest, pods_of, unavailable};

const NODES: usize = 4;

struct Cluster {
    trials: Vec<Trial<Steady>>,
    /// The workloads in the order in which their releases took a first pod.
    began: Vec<usize>,
    limit: usize,
}

impl Cluster {
    /// Passes time second by second. No more releases than the limit may be between their first pod and their last.
    fn wait(&mut self, seconds: i64) -> Checked {
        for _ in 0..seconds {
            for index in 0..self.trials.len() {
                self.trials[index].wait(1)?;
                if self.trials[index]
                    .coverage
                    .remove(RELEASES_CHANGED)
                    .is_some()
                {
                    self.tell(Event::ReleasesChanged)?;
                }
            }
            let updated =
                Vec::from_iter(self.trials.iter().map(|it| pods_of(it.world.api(), "v2")));
            let under_way = (0..updated.len()).filter(|index| {
                (1..NODES).contains(&updated[*index]) && self.turn(*index).is_some()
            });
            assert!(under_way.count() <= self.limit, "{updated:?}");
            for (index, pods) in updated.into_iter().enumerate() {
                self.began
                    .extend((pods > 0 && !self.began.contains(&index)).then_some(index));
            }
        }
        Ok(())
    }

    fn turn(&self, index: usize) -> Option<Turn> {
        self.trials[index]
            .world
            .api()
            .rollout
            .as_ref()?
            .status
            .release
            .as_ref()?
            .turn
    }

    fn tell(&mut self, event: Event) -> Checked {
        self.trials
            .iter_mut()
            .try_for_each(|it| it.apply(event.clone()))
    }
}

#[test]
fn releases_take_turns_in_order_whatever_fails_or_restarts() -> Checked {
    for seed in 0..60 {
        let (mut rng, releases) = (Rng::with_seed(seed), Rc::default());
        let mut cluster = Cluster {
            trials: Vec::new(),
            began: Vec::new(),
            limit: rng.usize(1..=2),
        };
        for index in 0..5 {
            let names = Names {
                workload: format!("agent-{index}"),
                ..Names::default()
            };
            let steps = json!([{"replicas": 1, "pause": {"duration": 60}}, {"replicas": "10%", "pause": {"duration": 6000}}]);
            let spec = json!({
                "workloadRef": {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": names.workload},
                "strategy": {"canary": {"steps": steps}},
            });
            let world = World::new(Steady {
                pod_start: 5,
                pod_stop: 1,
            });
            let mut trial = Trial::of(world.with_names(names).beside(&releases), 0);
            (0..NODES)
                .try_for_each(|it| trial.apply(Event::Join(node(&format!("node-{it}"), &[]))))?;
            trial.apply(Event::Apply(manifest("v1", unavailable(Count(1)))))?;
            trial.wait(20)?;
            trial.apply(Event::KeepRollout(
                "agents".into(),
                serde_json::from_value(spec).unwrap(),
            ))?;
            cluster.trials.push(trial);
        }
        let limits = [("agents".into(), cluster.limit)].into();
        cluster.tell(Event::Rules(ClusterRules {
            limits,
            ..ClusterRules::default()
        }))?;
        cluster.wait(30)?;

        let mut order = [0, 1, 2, 3, 4];
        rng.shuffle(&mut order);
        let bad = order[rng.usize(..5)];
        for index in order {
            let mut change = manifest("v2", unavailable(Count(1)));
            if index == bad {
                change.image = Image::new("v2", Behaviour::CrashLoops);
            }
            cluster.trials[index].apply(Event::Apply(change))?;
            cluster.wait(rng.i64(3..10))?;
        }
        for _ in 0..8 {
            cluster.wait(rng.i64(60..140))?;
            if rng.bool() {
                cluster.tell(Event::KillController)?;
            }
        }
        cluster.wait(300)?;

        let updated = Vec::from_iter(
            cluster
                .trials
                .iter()
                .map(|it| pods_of(it.world.api(), "v2")),
        );
        let expected = Vec::from_iter((0..5).map(|it| if it == bad { 0 } else { NODES }));
        assert_eq!(updated, expected, "seed {seed}");
        // Two releases that get their turns in one second may take their first pods in either order.
        if cluster.limit == 1 {
            assert_eq!(cluster.began, order, "seed {seed}");
        }
    }
    Ok(())
}
