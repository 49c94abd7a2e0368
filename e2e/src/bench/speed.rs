//! A release in five steps with no pauses, against the same update done by Kubernetes alone.

use std::time::Instant;

use serde_json::json;

use super::footprint::peak;
use super::profile::{self, Profile};
use super::report::{Figure, median};
use super::rig::{Layout, Rig};

pub fn measure(name: &str, layout: Layout, target: f64, rounds: usize) -> Vec<Figure> {
    let steps = [
        json!(1),
        json!("10%"),
        json!("25%"),
        json!("50%"),
        json!("100%"),
    ]
    .map(|replicas| json!({"replicas": replicas, "pause": {"duration": 0}}));
    let mut rig = Rig::start(layout);
    let (mut native, mut staged) = (Side::default(), Side::default());
    let (mut writes, mut adoption) = (Vec::new(), Vec::new());
    // The first update on a new cluster is quicker than any later one.
    Side::default().release(&mut rig);
    for round in 0..rounds {
        // Neither side always goes first, as the cluster slows with its history.
        for with_tranche in [round % 2 == 1, round % 2 == 0] {
            if with_tranche {
                let start = Instant::now();
                rig.protect(&json!(steps));
                adoption.push(start.elapsed().as_secs_f64());
                let before = rig.writes();
                staged.release(&mut rig);
                writes.push((rig.writes() - before) as f64 / rig.total() as f64);
                rig.unprotect();
            } else {
                native.release(&mut rig);
            }
        }
    }
    let bounded = rig.layout.workloads == 1 && rig.layout.limits.get("maxSurge").is_none();
    let detail = format!("native: {:.0} ms", median(&native.first_deletion));
    let mut figures = vec![
        Figure {
            profile: profile::table(name, &staged.profiles, &native.profiles),
            ..Figure::ratio(name, &staged.seconds, &native.seconds, "s", target)
        },
        Figure {
            detail,
            ..Figure::new(
                "↳ apply to first deletion",
                staged.first_deletion,
                " ms",
                None,
            )
        },
        Figure::new("↳ writes per pod", writes, "", bounded.then_some(1.2)),
    ];
    if rig.layout.workloads > 1 {
        let memory = vec![peak(&rig.cluster.take_controller())];
        figures.push(Figure::new(
            "↳ until all new Rollouts are protected",
            adoption,
            " s",
            None,
        ));
        figures.push(Figure::new("↳ peak memory", memory, " MiB", Some(40.0)));
    }
    figures
}

#[derive(Default)]
struct Side {
    seconds: Vec<f64>,
    first_deletion: Vec<f64>,
    profiles: Vec<Profile>,
}

impl Side {
    fn release(&mut self, rig: &mut Rig) {
        let profile = Profile::start(&rig.cluster);
        let start = rig.push();
        self.seconds
            .push((rig.await_ready(rig.total()) - start).as_secs_f64());
        self.profiles
            .push(profile.per_pod(&rig.cluster, rig.total()));
        self.first_deletion
            .push((rig.take_first_deletion() - start).as_secs_f64() * 1e3);
        rig.await_quiet();
    }
}
