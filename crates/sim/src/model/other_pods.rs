//! Other workloads' pods: what ordinarily goes wrong with them, and what a bad agent does to them.

use std::collections::BTreeMap;

use fastrand::Rng;
use tranche_planner::checks::answer::CheckResult;
use tranche_planner::checks::other_pods::Comparison;
use tranche_planner::checks::sample::UpdatedNode;
use tranche_planner::objects::{OtherPod, OtherPodFault, Pod, Store};

use super::clock::{Second, timestamp};

const PODS_PER_NODE: usize = 30;
/// No history with other pods is longer.
const HORIZON: Second = 2 * HOUR;
const HOUR: Second = 3600;
const DAY: Second = 24 * HOUR;

/// The mean time between two of each, for one pod.
const REPLACED_EVERY: Second = 6 * HOUR;
const RESTARTS_EVERY: Second = 10 * DAY;
const UNREADY_EVERY: Second = 10 * DAY;
const EVICTED_EVERY: Second = 30 * DAY;
/// For one node, all of whose pods are then unready for a minute.
const NODE_STALLS_EVERY: Second = 365 * DAY;
/// For the cluster. An application with one pod in fifty then cannot start for ten minutes.
const BAD_DEPLOY_EVERY: Second = 7 * DAY;

/// What an agent does to the other pods on its node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Harm {
    /// All turn unready.
    CutsThemOff,
    /// One in four restarts.
    RestartsSome,
    /// One in four is evicted.
    EvictsSome,
    /// Those that run are fine, and none that comes later starts.
    StartsNoNewPod,
}

#[derive(Debug, Clone, Copy)]
enum Incident {
    /// By a pod that takes so long to start.
    Replaced(Second),
    Restarted,
    Unready(Second),
    Evicted,
}

/// The workload's own pods, by their node.
type Agents = BTreeMap<String, Vec<Pod>>;

/// The place of one pod, and what happens there in order.
#[derive(Debug, Clone)]
struct Place {
    crash_loops: bool,
    incidents: Vec<(Second, Incident)>,
}

#[derive(Debug, Clone, Default)]
pub struct OtherPods {
    nodes: BTreeMap<String, Vec<Place>>,
    /// The image that does harm.
    pub harm: Option<(String, Harm)>,
}

/// The times of something that happens at random, `every` so often.
fn times(rng: &mut Rng, every: Second) -> Vec<Second> {
    let mut at = 0.0;
    let next = || {
        at -= every as f64 * (1.0 - rng.f64()).ln();
        (at < HORIZON as f64).then_some(at as Second)
    };
    std::iter::from_fn(next).collect()
}

impl OtherPods {
    pub fn draw(rng: &mut Rng, nodes: &[String]) -> Self {
        let bad_deploys = times(rng, BAD_DEPLOY_EVERY);
        let node = |name: &String| {
            let stalls = times(rng, NODE_STALLS_EVERY);
            let place = |_| {
                let mut incidents =
                    Vec::from_iter(stalls.iter().map(|at| (*at, Incident::Unready(60))));
                incidents.extend(
                    bad_deploys
                        .iter()
                        .filter(|_| rng.u32(..50) == 0)
                        .map(|at| (*at, Incident::Replaced(600))),
                );
                for at in times(rng, REPLACED_EVERY) {
                    let startup = match rng.u32(..100) {
                        0 => 90..600,
                        1..10 => 20..90,
                        _ => 2..20,
                    };
                    incidents.push((at, Incident::Replaced(rng.i64(startup))));
                }
                let unready = Incident::Unready(rng.i64(5..300));
                for (every, incident) in [
                    (RESTARTS_EVERY, Incident::Restarted),
                    (UNREADY_EVERY, unready),
                    (EVICTED_EVERY, Incident::Evicted),
                ] {
                    incidents.extend(times(rng, every).into_iter().map(|at| (at, incident)));
                }
                incidents.sort_by_key(|(at, _)| *at);
                Place {
                    crash_loops: rng.u32(..100) == 0,
                    incidents,
                }
            };
            (name.clone(), (0..PODS_PER_NODE).map(place).collect())
        };
        Self {
            nodes: nodes.iter().map(node).collect(),
            harm: None,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    pub(super) fn compare(
        &self,
        comparison: &Comparison,
        agents: &Agents,
        now: Second,
    ) -> CheckResult {
        let tally = |node: &UpdatedNode| {
            let pods: Vec<_> = self
                .on(&node.name, agents, now)
                .map(|(pod, _)| pod)
                .collect();
            comparison.tally(node, &pods, &Store::default(), timestamp(now))
        };
        comparison.read(
            comparison.updated.iter().map(tally).collect(),
            comparison.others.iter().map(tally).collect(),
        )
    }

    /// How many pods have been suffering from the agent for `least` or longer.
    pub fn harmed(&self, agents: &Agents, now: Second, least: Second) -> usize {
        let pods = self
            .nodes
            .keys()
            .flat_map(|node| self.on(node, agents, now));
        pods.filter(|(_, since)| since.is_some_and(|since| since + least <= now))
            .count()
    }

    /// A node's pods as they are now, each with the time at which the agent harmed it.
    fn on(
        &self,
        node: &str,
        agents: &Agents,
        now: Second,
    ) -> impl Iterator<Item = (OtherPod, Option<Second>)> {
        let harm = self.harm.as_ref().and_then(|(image, harm)| {
            let agent = agents
                .get(node)?
                .iter()
                .find(|pod| pod.revision == *image)?;
            Some((
                agent.ready_since?.as_second() - timestamp(0).as_second(),
                *harm,
            ))
        });
        let places = self.nodes.get(node).into_iter().flatten();
        places.enumerate().map(move |(index, place)| {
            let mut pod = place.pod(now);
            let bound = pod.bound.as_second() - timestamp(0).as_second();
            let harmed = harm.and_then(|(at, harm)| {
                let since = at.max(bound);
                match harm {
                    Harm::CutsThemOff => {
                        pod.fault_reason = Some((OtherPodFault::Unready, timestamp(since)))
                    }
                    Harm::RestartsSome if index % 4 == 0 => {
                        (pod.restarts, pod.last_restart) =
                            (pod.restarts + 1, Some(timestamp(since)))
                    }
                    Harm::EvictsSome if index % 4 == 0 => {
                        (pod.leaving, pod.fault_reason) =
                            (true, Some((OtherPodFault::Displaced, timestamp(since))))
                    }
                    Harm::StartsNoNewPod if bound >= at => {
                        pod.fault_reason = Some((OtherPodFault::Starting, pod.bound))
                    }
                    _ => return None,
                }
                Some(since)
            });
            (pod, harmed)
        })
    }
}

impl Place {
    fn pod(&self, now: Second) -> OtherPod {
        let mut pod = OtherPod {
            bound: timestamp(-DAY),
            ..OtherPod::default()
        };
        if self.crash_loops {
            (pod.restarts, pod.last_restart) = (200, Some(timestamp(now - now % 300)));
        }
        for (at, incident) in self.incidents.iter().take_while(|(at, _)| *at <= now) {
            let lasting =
                |fault_reason, length| (now < at + length).then(|| (fault_reason, timestamp(*at)));
            match *incident {
                Incident::Replaced(startup) => {
                    pod = OtherPod {
                        bound: timestamp(*at),
                        fault_reason: lasting(OtherPodFault::Starting, startup),
                        ..OtherPod::default()
                    }
                }
                Incident::Restarted => {
                    (pod.restarts, pod.last_restart) = (pod.restarts + 1, Some(timestamp(*at)))
                }
                Incident::Unready(length) => {
                    pod.fault_reason = lasting(OtherPodFault::Unready, length)
                }
                Incident::Evicted => {
                    (pod.leaving, pod.fault_reason) =
                        (true, lasting(OtherPodFault::Displaced, HORIZON))
                }
            }
        }
        pod
    }
}
