//! A release in five steps with no pauses, against the same update by Kubernetes alone, and by OpenKruise.

use std::time::Instant;

use serde_json::{Value, json};

use super::footprint::peak;
use super::kruise::{FIRST_WORKLOAD, Kruise};
use super::profile::{self, Profile};
use super::report::{Figure, median};
use super::rig::{Layout, NAMESPACE, Rig};

/// The greatest ratio to each baseline.
#[derive(Default)]
pub struct Targets {
    pub native: Option<f64>,
    pub kruise: Option<f64>,
}

#[derive(Clone, Copy)]
enum Turn<'a> {
    Native,
    Tranche,
    Kruise(&'a Kruise),
}

pub fn five_steps() -> Value {
    let steps = [
        json!(1),
        json!("10%"),
        json!("25%"),
        json!("50%"),
        json!("100%"),
    ];
    json!(steps.map(|replicas| json!({"replicas": replicas, "pause": {"duration": 0}})))
}

pub fn measure(
    name: &str,
    layout: Layout,
    targets: Targets,
    kruise: Option<&Kruise>,
    rounds: usize,
) -> Vec<Figure> {
    let steps = five_steps();
    let mut rig = Rig::start(layout);
    let [mut native, mut staged, mut theirs] = [(); 3].map(|()| Side::default());
    let (mut writes, mut adoption) = (Vec::new(), Vec::new());
    let mut turns = vec![Turn::Native, Turn::Tranche];
    turns.extend(kruise.map(Turn::Kruise));
    // The first update on a new cluster is quicker than any later one.
    Side::default().release(&mut rig);
    for _ in 0..rounds {
        for turn in &turns {
            match turn {
                Turn::Native => native.release(&mut rig),
                Turn::Tranche => {
                    let start = Instant::now();
                    rig.protect(&steps);
                    adoption.push(start.elapsed().as_secs_f64());
                    let before = rig.writes();
                    rig.releasing(|rig| staged.release(rig));
                    writes.push((rig.writes() - before) as f64 / rig.total() as f64);
                    rig.unprotect();
                }
                Turn::Kruise(kruise) => {
                    let manager = kruise.protect(&rig, &steps);
                    theirs.release(&mut rig);
                    manager.await_released(rig.cluster.api(), NAMESPACE, FIRST_WORKLOAD);
                    manager.unprotect(&rig);
                }
            }
        }
        // No side always goes first, as the cluster slows with its history.
        turns.rotate_left(1);
    }
    let bounded = rig.layout.workloads == 1 && rig.layout.limits.get("maxSurge").is_none();
    let beside = |name, unit, of: fn(&Side) -> &Vec<f64>| {
        let others = [("native", &native), ("OpenKruise", &theirs)];
        let measured = others.iter().filter(|(_, side)| !of(side).is_empty());
        let detail = Vec::from_iter(
            measured.map(|(name, side)| format!("{name}: {:.1}{unit}", median(of(side)))),
        );
        Figure {
            detail: detail.join(", "),
            ..Figure::new(name, of(&staged).clone(), unit, None)
        }
    };
    let sides = [
        ("Tranche", &staged),
        ("Native", &native),
        ("OpenKruise", &theirs),
    ];
    let mut figures = vec![Figure {
        profile: profile::table(
            name,
            &sides.map(|(name, side)| (name, side.profiles.as_slice())),
        ),
        ..Figure::ratio(name, &staged.seconds, &native.seconds, "s", targets.native)
    }];
    figures.extend(kruise.map(|_| {
        Figure::ratio(
            "↳ against OpenKruise",
            &staged.seconds,
            &theirs.seconds,
            "s",
            targets.kruise,
        )
    }));
    figures.extend([
        beside("↳ apply to first deletion", " ms", |side| {
            &side.first_deletion
        }),
        beside("↳ time with no pod being replaced", " s", |side| {
            &side.idle
        }),
        Figure::new("↳ writes per pod", writes, "", bounded.then_some(1.2)),
    ]);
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
    idle: Vec<f64>,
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
        self.idle.push(rig.idle().as_secs_f64());
        rig.await_quiet();
    }
}
