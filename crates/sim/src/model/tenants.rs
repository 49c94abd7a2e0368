//! The nodes' cordons, and an application that has a pod on each node for as long as that node is schedulable.

use std::collections::{BTreeMap, BTreeSet};

use tranche_planner::checks::answer::CheckResult;
use tranche_planner::node_hooks::drain::{Drain, refused};
use tranche_planner::objects::{Node, Tenant};

use super::clock::{Second, timestamp};

/// How long a cordoned node's pod takes to end by itself, or to be drained by whoever cordoned it.
const ENDS_AFTER: Second = 40;
/// The same for a pod that is evicted.
const STOPS_AFTER: Second = 3;

#[derive(Debug, Default)]
pub struct Tenants {
    /// When each unschedulable node's pod is gone.
    gone_at: BTreeMap<String, Second>,
    /// The nodes whose pod neither ends nor may be evicted.
    stubborn: BTreeSet<String>,
    /// The nodes that a person has cordoned.
    pub cordoned_by_hand: BTreeSet<String>,
    /// When a person or the sweep for stray cordons last uncordoned each node, and the version that the cluster was then at.
    pub uncordoned_by_another: BTreeMap<String, (Second, u64)>,
}

impl Tenants {
    pub fn has_a_pod_on(&self, node: &str, now: Second) -> bool {
        self.gone_at.get(node).is_none_or(|at| now < *at)
    }

    /// Whether the node's pod would stay however long a drain took.
    pub fn stays_on(&self, node: &str) -> bool {
        self.gone_at
            .get(node)
            .map_or(self.stubborn.contains(node), |at| *at == Second::MAX)
    }

    pub(super) fn follow(&mut self, node: &Node, now: Second) {
        let end = if self.stubborn.contains(&node.name) {
            Second::MAX
        } else {
            now + ENDS_AFTER
        };
        match node.unschedulable {
            true => _ = self.gone_at.entry(node.name.clone()).or_insert(end),
            false => _ = self.gone_at.remove(&node.name),
        }
    }

    pub(super) fn set_stubborn(&mut self, nodes: BTreeSet<String>, now: Second) {
        for (name, at) in self.gone_at.iter_mut().filter(|(_, at)| now < **at) {
            *at = if nodes.contains(name) {
                Second::MAX
            } else {
                (now + ENDS_AFTER).min(*at)
            };
        }
        self.stubborn = nodes;
    }

    /// One round of a drain.
    pub(super) fn drain(&mut self, drain: &Drain, now: Second) -> CheckResult {
        let pod = Tenant {
            namespace: "shop".into(),
            name: "app".into(),
            ready: true,
            ..Tenant::default()
        };
        let pods = Vec::from_iter(self.has_a_pod_on(&drain.node, now).then_some(pod));
        let (evicted, result) = drain.review(&pods, timestamp(now));
        match evicted.first() {
            Some(pod) if self.stays_on(&drain.node) => {
                return refused(pod, "its budget allows no disruption");
            }
            Some(_) => {
                _ = self
                    .gone_at
                    .entry(drain.node.clone())
                    .and_modify(|at| *at = (now + STOPS_AFTER).min(*at))
            }
            None => {}
        }
        result
    }
}
