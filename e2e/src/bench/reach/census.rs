//! Counts nodes from the changes to their agents' pods, and from nothing that a side reports.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::time::Instant;

use serde_json::Value;

use crate::api::{condition, items, node_of, text};

/// How far one change got, in nodes.
#[derive(Debug, PartialEq, Eq)]
pub struct Reach {
    pub ran: usize,
    pub still_run: usize,
    pub most_without_agent: usize,
}

impl fmt::Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} / {} / {}",
            self.ran, self.still_run, self.most_without_agent
        )
    }
}

struct Pod {
    node: String,
    image: String,
    exists: bool,
    /// Whether it is ready, is not being deleted, and has never crashed. A simulated kubelet has no
    /// back-off, so a pod that keeps crashing can look ready all the time.
    works: bool,
}

pub struct Census {
    /// Every pod that was seen, by its UID.
    pods: HashMap<String, Pod>,
    /// The nodes that have had a working agent. A node that has just joined has lost nothing.
    served: BTreeSet<String>,
    /// The nodes that are not meant to have the agent. Any pod there is a bad one, and losing it is no loss.
    pub unfit: BTreeSet<String>,
    ever_without_agent: BTreeSet<String>,
    most_without_agent: usize,
    /// When a pod was last created or removed.
    pub last_turnover: Instant,
}

impl Census {
    pub fn new() -> Self {
        Self {
            pods: HashMap::new(),
            served: BTreeSet::new(),
            unfit: BTreeSet::new(),
            ever_without_agent: BTreeSet::new(),
            most_without_agent: 0,
            last_turnover: Instant::now(),
        }
    }

    /// Forgets the pods that are gone, and every count.
    pub fn begin_again(&mut self) {
        self.pods.retain(|_, pod| pod.exists);
        *self = Self {
            served: self.nodes_where(|_, pod| pod.works),
            pods: std::mem::take(&mut self.pods),
            unfit: std::mem::take(&mut self.unfit),
            ..Self::new()
        };
    }

    /// Takes in a pod's new state, which is `None` once it is gone.
    pub fn note(&mut self, uid: &str, object: Option<&Value>) {
        if object.is_none() || !self.pods.contains_key(uid) {
            self.last_turnover = Instant::now();
        }
        match (object, self.pods.get_mut(uid)) {
            (Some(object), _) => drop(self.pods.insert(uid.into(), Pod::read(object))),
            (None, Some(pod)) => (pod.exists, pod.works) = (false, false),
            (None, None) => {}
        }
        let served = self.nodes_where(|_, pod| pod.works && !self.unfit.contains(&pod.node));
        self.served.extend(served);
        let without_agent = self.without_agent();
        self.most_without_agent = self.most_without_agent.max(without_agent.len());
        self.ever_without_agent.extend(without_agent);
    }

    /// The reach of the pods that have `image`, whose UID is among `readers`, or whose node is unfit.
    pub fn reach(&self, image: &str, readers: &BTreeSet<String>) -> Reach {
        let is_bad = |uid: &str, pod: &Pod| {
            pod.image == image || readers.contains(uid) || self.unfit.contains(&pod.node)
        };
        Reach {
            ran: self.nodes_where(is_bad).len(),
            still_run: self
                .nodes_where(|uid, pod| pod.exists && is_bad(uid, pod))
                .len(),
            most_without_agent: self.most_without_agent,
        }
    }

    /// The reach of a change that makes no pod, and only takes agents away.
    pub fn reach_of_removal(&self) -> Reach {
        Reach {
            ran: self.ever_without_agent.len(),
            still_run: self.without_agent().len(),
            most_without_agent: self.most_without_agent,
        }
    }

    /// How many pods exist, and how many nodes have a working one with `image`.
    pub fn count(&self, image: &str) -> (usize, usize) {
        let working = self.nodes_where(|_, pod| pod.works && pod.image == image);
        (
            self.pods.values().filter(|pod| pod.exists).count(),
            working.len(),
        )
    }

    fn without_agent(&self) -> BTreeSet<String> {
        &self.served - &self.nodes_where(|_, pod| pod.works)
    }

    fn nodes_where(&self, holds: impl Fn(&str, &Pod) -> bool) -> BTreeSet<String> {
        let pods = self.pods.iter().filter(|(uid, pod)| holds(uid, pod));
        pods.map(|(_, pod)| pod.node.clone()).collect()
    }
}

impl Pod {
    fn read(pod: &Value) -> Self {
        let mut containers = items(&pod["status"]["containerStatuses"]).iter();
        Self {
            node: node_of(pod).unwrap_or_default().into(),
            image: text(&pod["spec"]["containers"][0]["image"]).into(),
            exists: true,
            works: condition(pod, "Ready")["status"] == "True"
                && pod["metadata"]["deletionTimestamp"].is_null()
                && containers.all(|container| container["restartCount"] == 0),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(node: &str, image: &str, ready: &str, restarts: u32) -> Value {
        json!({
            "spec": {"nodeName": node, "containers": [{"image": image}]},
            "status": {
                "conditions": [{"type": "Ready", "status": ready}],
                "containerStatuses": [{"restartCount": restarts}],
            },
        })
    }

    #[test]
    fn a_node_counts_once_and_has_no_agent_only_after_it_had_one() {
        let mut census = Census::new();
        census.note("gone", Some(&pod("left", "bad", "True", 0)));
        census.note("gone", None);
        census.note("a1", Some(&pod("a", "good", "True", 0)));
        census.note("b1", Some(&pod("b", "good", "True", 0)));
        census.begin_again();
        let reach = |census: &Census| census.reach("bad", &BTreeSet::new()).to_string();

        census.note("c1", Some(&pod("c", "good", "False", 0)));
        assert_eq!(reach(&census), "0 / 0 / 0");

        census.note("a1", None);
        census.note("a2", Some(&pod("a", "bad", "True", 1)));
        census.note("a2", None);
        census.note("a3", Some(&pod("a", "bad", "True", 1)));
        census.note("b1", Some(&pod("b", "good", "False", 0)));
        assert_eq!(reach(&census), "1 / 1 / 2");

        census.note("a3", None);
        census.note("a4", Some(&pod("a", "good", "True", 0)));
        assert_eq!(reach(&census), "1 / 0 / 2");
        assert_eq!(
            census.reach("bad", &["b1".into()].into()).to_string(),
            "2 / 1 / 2"
        );
        assert_eq!(census.reach_of_removal().to_string(), "2 / 1 / 2");

        census.unfit.insert("d".into());
        census.note("d1", Some(&pod("d", "good", "True", 0)));
        assert_eq!(reach(&census), "2 / 1 / 2");
        census.note("d1", None);
        assert_eq!(census.reach_of_removal().to_string(), "2 / 1 / 2");
    }
}
