//! The `otherPods` check: whether other workloads' pods fail more on the updated nodes than on the other nodes.
//!
//! The check reads only the pods' own status and the scheduler's events. So it need not watch from the start of the
//! release, or remember anything.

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

/// The most updated nodes that are sampled, and the most other nodes.
pub const MOST_NODES: usize = 20;
/// How long a restart, preemption or eviction counts as a failure. Without a limit, chance events would add up and fail
/// a release that waits for days.
const REMEMBERED: Span = Span::seconds(600);
/// How long a pod may be unready without counting as failing, as while its node's agent restarts.
const BLIP: Span = Span::seconds(10);
/// How long after its grace period a pod may take to be gone, unless `errorGraceSeconds` is less.
const LONGEST_STOP: Span = Span::seconds(60);
/// A pod is left out as already failing if it has more restarts than this, plus one for each minute of the comparison.
/// Five minutes in, that is more than 15.
const CHRONIC: u64 = 10;
/// A side with at least this many nodes has its worst node left out, as one node is often sick by chance.
const MANY_NODES: usize = 10;
/// Among this many pods on updated nodes, two may fail by chance even when none fails on the other nodes.
const PODS_PER_PAIR: f64 = 25.0;
/// The standard deviations by which the two sides may differ by chance.
const DEVIATIONS: f64 = 4.0;

#[derive(Debug, Clone, PartialEq)]
pub struct Comparison {
    pub updated: Vec<UpdatedNode>,
    /// The nodes that are not updated. Each takes its `since` from an updated node, so both sides cover the same time.
    pub others: Vec<UpdatedNode>,
    pub max_failing: Amount,
    /// How long a pod may take to start.
    pub grace: Span,
    /// `namespace` and `selector` identify the workload's own pods, which this check leaves out. The
    /// release judges them itself.
    pub namespace: String,
    pub selector: Selector,
    /// The highest `resourceVersion` among the workload's pods. A list of pods that is older than this
    /// might not show the nodes as updated.
    pub version: u64,
}

/// The counts of pods, and of failing pods, on one node or on one side of the comparison.
#[derive(Debug, Default)]
pub struct Tally {
    all: Count,
    /// The pods that were scheduled after the node's update. They are also judged alone, as they are few and a broken
    /// network may harm only them.
    new: Count,
    /// The pods that are overdue in stopping, which are judged alone for the same reason.
    stopping: Count,
}

#[derive(Debug, Default)]
struct Count {
    pods: usize,
    /// A description of each failing pod.
    failing: Vec<String>,
    /// How many pods will count as failing if they do not turn ready soon.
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
    /// This comparison without the nodes where another release has a canary, as that canary may be what harms their
    /// pods. A side that would be left with no node keeps all of its nodes.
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
                if matches!(pod.fault_reason, Some((OtherPodFault::Stopping, _))) {
                    tally.stopping.add(&health, name, &node.name);
                } else if pod.bound >= node.since {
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

    /// The pod's health, or `None` if the pod is no evidence of what has happened on its node after `since`.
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
            Some((OtherPodFault::Stopping, due)) if due >= since && BLIP.after(due) <= now => {
                match self.grace.min(LONGEST_STOP).after(due) <= now {
                    true => Health::Failing("cannot stop"),
                    false => Health::Late,
                }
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

    /// Gives the check's result, from one tally for each updated node and one for each other node.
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
                    "{} {which} pods on updated nodes have yet to turn ready, or to stop",
                    here.late
                ))
            } else {
                CheckResult::Passed
            }
        };
        let half = |pods: f64, _, _| pods / 2.0;
        CheckResult::worst([
            judge("other", &updated.all, &others.all, chance_among_all),
            judge("newly started", &updated.new, &others.new, half),
            judge("stopping", &updated.stopping, &others.stopping, half),
        ])
    }
}

fn is_recent(at: Timestamp, since: Timestamp, now: Timestamp) -> bool {
    at >= since && REMEMBERED.after(at) > now
}

/// How many failures among `pods` are put down to chance, beyond those that `rate` predicts. `rate` is the share that
/// is failing among the `elsewhere` pods on the other nodes. At a `rate` of 0, this allows 2 failures among 25 pods, 4
/// among 100 and 8 among 400.
fn chance_among_all(pods: f64, rate: f64, elsewhere: f64) -> f64 {
    let scatter = DEVIATIONS * (pods * rate * (1.0 - rate) * (1.0 + pods / elsewhere)).sqrt();
    let share = pods / PODS_PER_PAIR;
    let unseen = 2.0 * share.min(share.sqrt());
    // However few the pods are, chance never explains more than half of them.
    (scatter + unseen).min(pods / 2.0)
}

fn sum(nodes: Vec<Tally>) -> Tally {
    let (mut all, (new, stopping)): (Vec<_>, (Vec<_>, Vec<_>)) = nodes
        .into_iter()
        .map(|node| (node.all, (node.new, node.stopping)))
        .unzip();
    all.sort_by_key(|node| Reverse((node.failing.len(), node.late)));
    let left_out = usize::from(all.len() >= MANY_NODES);
    Tally {
        all: Count::sum(all.into_iter().skip(left_out)),
        new: Count::sum(new),
        stopping: Count::sum(stopping),
    }
}
