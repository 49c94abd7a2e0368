//! How often the check `otherPods` fails a good release, and how soon it stops a bad one.

use fastrand::Rng;
use tranche_api::{Check, Pause, Span, Spec, Step};
use tranche_planner::objects::Budget;
use tranche_protocol::amount::Amount::{Count, Percent};

use crate::model::{
    Behaviour, Event, Harm, Image, Manifest, OtherPods, Second, Steady, World, node,
};

pub const HARMS: [Harm; 4] = [
    Harm::CutsThemOff,
    Harm::RestartsSome,
    Harm::EvictsSome,
    Harm::StartsNoNewPod,
];
const FLEETS: [usize; 4] = [5, 20, 50, 200];
const MAX_FAILING: u32 = 1;
/// A pod that is harmed for less time than this when a gate opens is not yet to be told from one that is starting.
const NOTICEABLE: Second = 15;
const LONGEST: Second = 7000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Completed,
    /// With this verdict, before it had left any step with more harmed pods than `maxFailing`.
    Stopped(String),
    /// It left such a step, with old pods still to protect.
    Missed,
    /// It did not end.
    Stuck,
}

/// One release in the steps of `init`, with ten minutes in place of its approval.
pub fn release(seed: u64, harm: Option<Harm>) -> Ending {
    let mut rng = Rng::with_seed(seed);
    let nodes: Vec<_> = (0..FLEETS[seed as usize % FLEETS.len()])
        .map(|index| format!("node-{index:03}"))
        .collect();
    let mut pods = OtherPods::draw(&mut rng, &nodes);
    pods.harm = harm.map(|harm| ("v2".into(), harm));
    let mut world = World::new(Steady {
        pod_start: 5,
        pod_stop: 1,
    });
    let setup = nodes.iter().map(|name| Event::Join(node(name, &[])));
    for event in setup.chain([
        Event::Populate(pods.into()),
        push("v1"),
        Event::ApplyRollout(spec(nodes.len()).into()),
    ]) {
        world.apply(event);
    }
    while world.step(900).is_some() {}
    world.apply(push("v2"));
    let mut step = 1;
    while world.step(LONGEST).is_some() {
        let api = world.api();
        let Some(status) = api.rollout.as_ref().map(|it| &it.status) else {
            break;
        };
        match (status.failed_revisions.first(), &status.release) {
            (Some(verdict), _) => return Ending::Stopped(verdict.message.clone()),
            (_, Some(release))
                if release.step > std::mem::replace(&mut step, release.step)
                    && api.other_pods.harmed(&api.pods, api.now, NOTICEABLE)
                        > MAX_FAILING as usize =>
            {
                return Ending::Missed;
            }
            (_, None) if status.last_release.is_some() => return Ending::Completed,
            _ => {}
        }
    }
    Ending::Stuck
}

fn push(image: &str) -> Event {
    Event::Apply(Manifest {
        image: Image::new(image, Behaviour::Healthy),
        rolling_update: Some(Budget {
            max_unavailable: Percent(10),
            max_surge: Count(0),
        }),
        min_ready: Span::default(),
        history_limit: 10,
    })
}

fn spec(nodes: usize) -> Spec {
    let mut spec = Spec::default();
    spec.workload_ref.name = "agent".into();
    let sizes = [
        Some(Count(1)),
        (nodes >= 20).then_some(Percent(10)),
        Some(Percent(50)),
    ];
    let soak = |replicas| Step {
        replicas,
        pause: Some(Pause {
            duration: Some(Span::seconds(600)),
        }),
        ..Step::REST
    };
    spec.strategy.canary.steps = sizes.into_iter().flatten().map(soak).collect();
    let other_pods = Some(tranche_api::OtherPods {
        max_failing: Some(Count(MAX_FAILING)),
    });
    spec.strategy.canary.checks = vec![Check {
        name: "other-pods".into(),
        other_pods,
        ..Check::default()
    }];
    spec
}
