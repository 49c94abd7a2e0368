//! Scenarios about any kind of workload, and what only a Deployment or a StatefulSet has.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};

use super::Scenario;
use crate::api::{self, condition, text};
use crate::cluster::Cluster;
use crate::wait;
use crate::workload::Workload;

impl Scenario {
    /// A scenario on the shared cluster, whose agent is of this kind and has this many pods.
    pub fn of(kind: Workload, pods: usize) -> Self {
        Self::new(0).about(kind, pods)
    }

    /// Likewise on a cluster of its own, with the chart's `values`.
    pub fn exclusive_of(kind: Workload, pods: usize, values: &[&str]) -> Self {
        Self::owning(Cluster::start(values), "fleet", 0).about(kind, pods)
    }

    /// Likewise on a cluster that the caller shares among a few scenarios, and may disturb.
    pub fn on(cluster: &Arc<Cluster>, namespace: &str, kind: Workload, pods: usize) -> Self {
        Self::start(cluster.clone(), false, namespace.into(), 0).about(kind, pods)
    }

    /// A new cluster with a scenario for each kind, so that one disturbance serves all three.
    pub fn of_each_kind(pods: usize) -> (Arc<Cluster>, [Self; 3]) {
        let cluster = Arc::new(Cluster::start(&[]));
        let each = Workload::ALL.map(|kind| Self::on(&cluster, &kind.plural(), kind, pods));
        (cluster, each)
    }

    fn about(self, kind: Workload, pods: usize) -> Self {
        self.nodes
            .join(if kind == Workload::DaemonSet { pods } else { 1 });
        self.with_kind(kind, pods)
    }

    /// Makes its agent one of this kind. Only a kind with replicas takes their number.
    pub fn with_kind(mut self, kind: Workload, pods: usize) -> Self {
        self.kind = kind;
        if kind != Workload::DaemonSet {
            self.replicas = Some(pods);
            for kind in self.watched_kinds() {
                self.watches.push(self.watch(*kind));
            }
        }
        self
    }

    /// Writes `/scale`, as an autoscaler does.
    #[track_caller]
    pub fn scale(&self, replicas: usize) {
        let path = format!("{}/scale", self.workload_path());
        self.api()
            .patch(&path, api::MERGE, &json!({"spec": {"replicas": replicas}}))
            .expect("scale the workload");
    }

    /// Waits until the pods are these many of each image and no others, and all are ready.
    #[track_caller]
    pub fn await_mix(&self, mix: &[(&str, usize)]) {
        wait::until(&format!("the pods to be {mix:?}"), || {
            let pods = self.pods();
            let count = |image: &str| {
                let alike = |pod: &&Value| pod["spec"]["containers"][0]["image"] == image;
                let ready = |pod: &&Value| condition(pod, "Ready")["status"] == "True";
                pods.iter().filter(alike).filter(ready).count()
            };
            pods.len() == mix.iter().map(|(_, wanted)| wanted).sum::<usize>()
                && mix.iter().all(|(image, wanted)| count(image) == *wanted)
        });
    }

    /// The UIDs of the pods with this image. A StatefulSet's new pod has its old one's name.
    pub fn uids_with(&self, image: &str) -> BTreeSet<String> {
        let pods = self.pods_with(image);
        pods.iter()
            .map(|pod| text(&pod["metadata"]["uid"]).into())
            .collect()
    }

    /// The ordinals of a StatefulSet's pods with this image, in order.
    pub fn ordinals_with(&self, image: &str) -> Vec<usize> {
        let pods = self.pods_with(image);
        let ordinal = |pod: &Value| {
            text(&pod["metadata"]["name"])
                .rsplit('-')
                .next()?
                .parse()
                .ok()
        };
        let mut ordinals: Vec<_> = pods.iter().filter_map(ordinal).collect();
        ordinals.sort_unstable();
        ordinals
    }

    /// The workload's own ControllerRevisions or ReplicaSets.
    pub fn revisions(&self) -> Vec<Value> {
        let uid = self.workload()["metadata"]["uid"].take();
        let mut revisions = self
            .api()
            .list(&self.path("/apis/apps/v1", self.kind.revisions()));
        revisions.retain(|revision| {
            crate::api::items(&revision["metadata"]["ownerReferences"])
                .iter()
                .any(|it| it["uid"] == uid)
        });
        revisions
    }
}
