//! A scenario's Node objects, and what can happen to them.

use std::sync::atomic::{AtomicUsize, Ordering};

use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use serde_json::{Value, json};

use crate::api::{self, Api, items};
use crate::kubelet::{self, Behaviour, Kubelets};
use crate::runtime::block_on;

/// The label that tells one scenario's nodes from another's.
pub const FLEET_LABEL: &str = "example.com/fleet";

const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
const NOT_READY: &str = "node.kubernetes.io/not-ready";

pub struct Nodes {
    api: Api,
    kubelets: Kubelets,
    fleet: String,
    joined: AtomicUsize,
}

impl Nodes {
    pub(crate) fn new(api: &Api, kubelets: &Kubelets, fleet: &str) -> Self {
        Self {
            api: api.clone(),
            kubelets: kubelets.clone(),
            fleet: fleet.into(),
            joined: AtomicUsize::new(0),
        }
    }

    /// The name of the node that joined in this place, from 0. Names sort in that order.
    pub fn name(&self, index: usize) -> String {
        name(&self.fleet, index)
    }

    /// Adds ready nodes, dealt in turn to the zones `a`, `b` and `c`, and returns their names.
    pub fn join(&self, count: usize) -> Vec<String> {
        let first = self.joined.fetch_add(count, Ordering::Relaxed);
        let names: Vec<_> = (first..first + count)
            .map(|index| self.name(index))
            .collect();
        self.create(&names, first);
        names
    }

    /// Like [`Self::join`], with names that no other scenario on the cluster has.
    pub fn join_named(&self, names: &[String]) {
        self.create(names, 0);
    }

    fn create(&self, names: &[String], first: usize) {
        self.kubelets.add_nodes(names);
        let created = stream::iter(names.iter().zip(first..)).map(|(name, index)| async move {
            let zone = ["a", "b", "c"][index % 3];
            let node = json!({
                "metadata": {"name": name, "labels": {
                    FLEET_LABEL: self.fleet,
                    "kubernetes.io/hostname": name,
                    "kubernetes.io/os": "linux",
                    "kubernetes.io/arch": "amd64",
                    "topology.kubernetes.io/zone": zone,
                }},
                "status": readiness("True", "KubeletReady"),
            });
            self.api
                .send(Method::POST, "/api/v1/nodes", api::JSON, &node)
                .await
                .map(drop)
        });
        block_on(created.buffer_unordered(16).try_collect::<()>()).expect("create nodes");
    }

    /// Deletes a node, and with it its pods.
    pub fn leave(&self, node: &str) {
        self.delete(node);
        self.collect_pods(node);
    }

    /// Deletes a node and leaves its pods, as Kubernetes does for the first minute.
    pub fn delete(&self, node: &str) {
        self.api.delete(&path(node)).expect("delete a node");
    }

    /// Removes the pods of a deleted node, as Kubernetes does after that.
    pub fn collect_pods(&self, node: &str) {
        self.kubelets.remove_node(node);
    }

    /// The node stops reporting, and is marked as the node lifecycle controller would mark it.
    pub fn kill(&self, node: &str) {
        self.set_status(node, readiness("Unknown", "NodeStatusUnknown"));
        self.set_taint(node, UNREACHABLE, &["NoSchedule", "NoExecute"]);
        self.kubelets.node(node, Behaviour::Dead);
    }

    /// The kubelet reports that the node has no network, and goes on running pods.
    pub fn break_network(&self, node: &str) {
        let mut status = readiness("False", "KubeletNotReady");
        status["conditions"][0]["message"] =
            json!("container runtime network not ready: cni plugin not initialized");
        self.set_status(node, status);
        self.set_taint(node, NOT_READY, &["NoSchedule", "NoExecute"]);
    }

    pub fn revive(&self, node: &str) {
        self.set_status(node, readiness("True", "KubeletReady"));
        self.set_taint(node, UNREACHABLE, &[]);
        self.set_taint(node, NOT_READY, &[]);
        self.kubelets.node(node, Behaviour::Healthy);
    }

    pub fn set_cordoned(&self, node: &str, cordoned: bool) {
        self.patch(node, json!({"spec": {"unschedulable": cordoned}}));
        let effects: &[&str] = if cordoned { &["NoSchedule"] } else { &[] };
        self.set_taint(node, "node.kubernetes.io/unschedulable", effects);
    }

    /// A merge patch, for labels and the like.
    pub fn patch(&self, node: &str, patch: Value) {
        self.api
            .patch(&path(node), api::MERGE, &patch)
            .expect("patch a node");
    }

    /// The path that lists these nodes, ready for another parameter.
    pub fn collection(&self) -> String {
        format!(
            "/api/v1/nodes?labelSelector={FLEET_LABEL}%3D{}&",
            self.fleet
        )
    }

    fn set_status(&self, node: &str, status: Value) {
        let path = format!("{}/status", path(node));
        self.api
            .patch(&path, api::MERGE, &json!({"status": status}))
            .expect("set a node's status");
    }

    fn set_taint(&self, node: &str, key: &str, effects: &[&str]) {
        let current = self.api.get(&path(node)).expect("read a node");
        let others = items(&current["spec"]["taints"])
            .iter()
            .filter(|taint| taint["key"] != key);
        let ours = effects
            .iter()
            .map(|effect| json!({"key": key, "effect": effect}));
        self.patch(
            node,
            json!({"spec": {"taints": others.cloned().chain(ours).collect::<Vec<_>>()}}),
        );
    }
}

pub(crate) fn name(fleet: &str, index: usize) -> String {
    format!("{fleet}-node-{index:04}")
}

fn path(node: &str) -> String {
    format!("/api/v1/nodes/{node}")
}

fn readiness(status: &str, reason: &str) -> Value {
    json!({"conditions": [{"type": "Ready", "status": status, "reason": reason, "lastTransitionTime": kubelet::now()}]})
}
