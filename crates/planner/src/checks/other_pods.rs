//! Whether the other pods on the updated nodes fail more than those on the other nodes.
//!
//! All of it is read from the pods' own status and the scheduler's events, so nothing need be watched
//! from the start, or remembered.

use std::cmp::Reverse;

use jiff::Timestamp;
use tranche_api::Span;
use tranche_protocol::amount::Amount;
use tranche_protocol::names;
use tranche_protocol::selector::Selector;
use tranche_protocol::text::{excerpt, some_of};

use super::answer::CheckResult;
use super::sample::UpdatedNode;
use crate::objects::{OtherPod, OtherPodFault, Preemption, Store};
use crate::view::other_releases::OtherReleases;

/// The nodes that are looked at, on each side.
pub const MOST_NODES: usize = 20;
/// What is over counts for so long. Otherwise chance would fail a release that waits for days.
const REMEMBERED: Span = Span::seconds(600);
/// A pod may be unready for so long, as while its node's agent restarts.
const BLIP: Span = Span::seconds(10);
/// A pod with more restarts than this, and one more for each minute of the comparison, was failing before it.
const CHRONIC: u64 = 10;
/// Among so many nodes one is often sick by chance, so the worst is left out.
const MANY_NODES: usize = 10;
/// Among so many pods, two may fail on one side when none does on the other.
const PODS_PER_PAIR: f64 = 25.0;
/// The standard deviations by which the two sides may differ by chance.
const DEVIATIONS: f64 = 4.0;

#[derive(Debug, Clone, PartialEq)]
pub struct Comparison {
    pub updated: Vec<UpdatedNode>,
    /// Each is looked at over the same time as one of the updated nodes.
    pub others: Vec<UpdatedNode>,
    pub max_failing: Amount,
    /// How long a pod may take to start.
    pub grace: Span,
    /// The workload's own pods, which are judged elsewhere.
    pub namespace: String,
    pub selector: Selector,
    /// A list that is older than this version of a pod would not show the nodes as updated.
    pub version: u64,
}

/// One node's pods.
#[derive(Debug, Default)]
pub struct Tally {
    all: Count,
    /// Those that came after the node's update. They are few, and a broken network may harm no others.
    new: Count,
}

#[derive(Debug, Default)]
struct Count {
    pods: usize,
    /// Each in words.
    failing: Vec<String>,
    /// Those that will be failing if they do not turn ready soon.
    late: usize,
}

enum Health {
    Fine,
    Late,
    Failing(&'static str),
}

impl Count {
    fn add(&mut self, health: &Health, pod: impl Fn() -> String, node: &str) {
        self.pods += 1;
        match health {
            Health::Fine => {}
            Health::Late => self.late += 1,
            Health::Failing(what) => self
                .failing
                .push(format!("{} on node {node} {what}", excerpt(&pod()))),
        }
    }

    fn sum(counts: impl IntoIterator<Item = Self>) -> Self {
        counts.into_iter().fold(Self::default(), |mut sum, count| {
            (sum.pods, sum.late) = (sum.pods + count.pods, sum.late + count.late);
            sum.failing.extend(count.failing);
            sum
        })
    }
}

impl Comparison {
    /// The same without the nodes where another release has a canary, which may be what harms their
    /// pods. A side that has no other node keeps them.
    pub fn apart_from(&self, releases: OtherReleases<'_>) -> Self {
        let mut apart = self.clone();
        for nodes in [&mut apart.updated, &mut apart.others] {
            let is_clear = |node: &UpdatedNode| !releases.have_a_canary_on(&node.name);
            if nodes.iter().any(is_clear) {
                nodes.retain(is_clear);
            }
        }
        apart
    }
    pub fn tally(
        &self,
        node: &UpdatedNode,
        pods: &[OtherPod],
        preemptions: &Store<Preemption>,
        now: Timestamp,
    ) -> Tally {
        let mut tally = Tally::default();
        let is_gone = |it: &&Preemption| {
            it.node == node.name
                && is_recent(it.at, node.since, now)
                && pods.iter().all(|pod| pod.uid != it.pod_uid)
        };
        for preempted in preemptions.iter().filter(is_gone) {
            tally.all.add(
                &Health::Failing("was preempted"),
                || self.name_for_readers(&preempted.pod),
                &node.name,
            );
        }
        for pod in pods {
            if let Some(health) = self.health(pod, node.since, now) {
                let name = || self.name_for_readers(&format!("{}/{}", pod.namespace, pod.name));
                tally.all.add(&health, name, &node.name);
                if pod.bound >= node.since {
                    tally.new.add(&health, name, &node.name);
                }
            }
        }
        tally
    }

    /// What to call the pod `NAMESPACE/NAME`. The readers of a Rollout may have no right to the pods of
    /// another namespace, so those go unnamed.
    fn name_for_readers(&self, pod: &str) -> String {
        match pod.split_once('/') {
            Some((namespace, _)) if namespace == self.namespace => pod.into(),
            _ => "a pod of another namespace".into(),
        }
    }

    /// `None` for a pod that says nothing of what has happened on its node `since`.
    fn health(&self, pod: &OtherPod, since: Timestamp, now: Timestamp) -> Option<Health> {
        let is_ours = pod.labels.get(names::JOB_LABEL).is_some()
            || pod.namespace == self.namespace && self.selector.matches(&pod.labels);
        let is_chronic = pod.restarts > 0
            && u64::from(pod.restarts) > CHRONIC + Span::between(since, now).seconds / 60;
        Some(match pod.fault_reason {
            _ if is_ours || is_chronic => return None,
            Some((OtherPodFault::Displaced, at)) if is_recent(at, since, now) => {
                Health::Failing("was preempted or evicted")
            }
            _ if pod.leaving => return None,
            Some((_, began)) if began < since => return None,
            _ if pod.last_restart.is_some_and(|at| is_recent(at, since, now)) => {
                Health::Failing("restarted")
            }
            Some((OtherPodFault::Unready, began)) if BLIP.after(began) <= now => {
                Health::Failing("turned unready")
            }
            Some((OtherPodFault::Starting, began)) if self.grace.after(began) <= now => {
                Health::Failing("cannot start")
            }
            Some((fault_reason, began))
                if fault_reason == OtherPodFault::Unready || BLIP.after(began) <= now =>
            {
                Health::Late
            }
            _ => Health::Fine,
        })
    }

    /// Takes a tally of each of the updated nodes, and of each of the others.
    pub fn read(&self, updated: Vec<Tally>, others: Vec<Tally>) -> CheckResult {
        let (updated, others) = (sum(updated), sum(others));
        let tolerated = self.max_failing.floor(updated.all.pods);
        let judge = |which: &str,
                     here: &Count,
                     elsewhere: &Count,
                     chance: fn(f64, f64, f64) -> f64| {
            let exceeds = |count: fn(&Count) -> usize| {
                let (pods, of) = (here.pods as f64, elsewhere.pods.max(1) as f64);
                let rate = count(elsewhere) as f64 / of;
                count(here) as f64 > pods * rate + chance(pods, rate, of).max(tolerated as f64)
            };
            if exceeds(|side| side.failing.len()) {
                CheckResult::Failed(format!(
                    "{} of {} {which} pods on updated nodes are failing, against {} of {} elsewhere: {}",
                    here.failing.len(),
                    here.pods,
                    elsewhere.failing.len(),
                    elsewhere.pods,
                    some_of(here.failing.iter()).unwrap_or_default(),
                ))
            } else if exceeds(|side| side.failing.len() + side.late) {
                CheckResult::Pending(format!(
                    "{} {which} pods on updated nodes have yet to turn ready",
                    here.late
                ))
            } else {
                CheckResult::Passed
            }
        };
        CheckResult::worst([
            judge("other", &updated.all, &others.all, chance_among_all),
            judge("newly started", &updated.new, &others.new, |pods, _, _| {
                pods / 2.0
            }),
        ])
    }
}

fn is_recent(at: Timestamp, since: Timestamp, now: Timestamp) -> bool {
    at >= since && REMEMBERED.after(at) > now
}

/// How many more of `pods` may fail by chance than the `rate` among so many elsewhere predicts.
fn chance_among_all(pods: f64, rate: f64, elsewhere: f64) -> f64 {
    let scatter = DEVIATIONS * (pods * rate * (1.0 - rate) * (1.0 + pods / elsewhere)).sqrt();
    let share = pods / PODS_PER_PAIR;
    let unseen = 2.0 * share.min(share.sqrt());
    // However few the pods, it is no chance if it comes to over half of them.
    (scatter + unseen).min(pods / 2.0)
}

fn sum(nodes: Vec<Tally>) -> Tally {
    let (mut all, new): (Vec<_>, Vec<_>) =
        nodes.into_iter().map(|node| (node.all, node.new)).unzip();
    all.sort_by_key(|node| Reverse((node.failing.len(), node.late)));
    let left_out = usize::from(all.len() >= MANY_NODES);
    Tally {
        all: Count::sum(all.into_iter().skip(left_out)),
        new: Count::sum(new),
    }
}
