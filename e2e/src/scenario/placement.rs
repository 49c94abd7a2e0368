//! Which pod runs on which node. A node is given by its place in the order of joining, from 0.

use jiff::Timestamp;
use serde_json::Value;

use super::Scenario;
use crate::api::{self, condition, text};
use crate::wait;

impl Scenario {
    /// The nodes that have a pod with this image, in order.
    pub fn nodes_with(&self, image: &str) -> Vec<usize> {
        places(&self.pods_with(image))
    }

    /// The nodes whose pod is lent to a Rollout, in order.
    pub fn nodes_lent(&self) -> Vec<usize> {
        let mut pods = self.pods();
        pods.retain(api::is_lent);
        places(&pods)
    }

    /// Waits until exactly these nodes have a pod with this image.
    #[track_caller]
    pub fn await_nodes_with(&self, image: &str, nodes: &[usize]) {
        wait::until(&format!("{image} on the nodes {nodes:?}"), || {
            self.nodes_with(image) == nodes
        });
    }

    /// The oldest pod on a node that is not terminating.
    #[track_caller]
    pub fn pod_on(&self, node: usize) -> Value {
        let pods = self
            .pods()
            .into_iter()
            .filter(|pod| place(pod) == Some(node));
        pods.min_by_key(created).expect("a pod on the node")
    }

    /// The names of the pods with this image.
    pub fn names_with(&self, image: &str) -> Vec<String> {
        let pods = self.pods_with(image);
        pods.iter()
            .map(|pod| text(&pod["metadata"]["name"]).into())
            .collect()
    }

    /// Waits until exactly this many pods are ready.
    #[track_caller]
    pub fn await_ready_pods(&self, count: usize) {
        let ready = |pod: &&Value| condition(pod, "Ready")["status"] == "True";
        wait::until(&format!("{count} ready pods"), || {
            self.pods().iter().filter(ready).count() == count
        });
    }

    /// Waits until a pod created now would be younger than all others. Of two on a node Kubernetes
    /// keeps the older, and it tells ages apart only by the second.
    pub fn let_pods_age(&self) {
        let youngest = self.pods().iter().map(created).max();
        wait::until("the next second", || {
            Some(Timestamp::now().as_second()) > youngest
        });
    }
}

fn created(pod: &Value) -> i64 {
    let time = text(&pod["metadata"]["creationTimestamp"]).parse::<Timestamp>();
    time.expect("a timestamp").as_second()
}

pub(super) fn place(pod: &Value) -> Option<usize> {
    api::node_of(pod)?.rsplit('-').next()?.parse().ok()
}

fn places(pods: &[Value]) -> Vec<usize> {
    let mut places: Vec<_> = pods.iter().filter_map(place).collect();
    places.sort_unstable();
    places
}
