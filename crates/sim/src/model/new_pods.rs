//! How a pod that a controller creates is admitted and placed.

use tranche_planner::objects::{Pod, Refusal};

use super::api::{Api, Change};
use super::clock::timestamp;
use super::config;

impl Api {
    /// Creates a pod, unless admission refuses it. One with no `node` is scheduled if it can be.
    pub(super) fn create_pod(
        &mut self,
        name: String,
        revision: &str,
        owner: &str,
        node: Option<String>,
    ) {
        if self.refused.contains(revision) {
            return self.refuse(owner);
        }
        let mut pod = Pod {
            name,
            uid: self.unique("pod"),
            created: timestamp(self.now),
            revision: revision.into(),
            node: node.or_else(|| self.node_for(revision)),
            owner: Some(owner.into()),
            in_deployment: self.revisions.iter().any(|set| set.uid == owner),
            unreported: true,
            unstarted: true,
            ..Pod::default()
        };
        config::admit(self, &mut pod);
        self.put_pod(pod);
    }

    /// Kubernetes tries again and again. Here it says so once for each generation of the workload.
    fn refuse(&mut self, owner: &str) {
        let generation = self
            .workload
            .as_ref()
            .map_or(0, |workload| workload.generation);
        let uid = format!("{owner}/{generation}");
        if self.refusals.get(&uid).is_none() {
            self.record(Change::Refusal);
            self.refusals.apply(Refusal {
                uid,
                version: self.version,
                owner: owner.into(),
                message: "pods are forbidden".into(),
                last_seen: Some(jiff::Timestamp::MAX),
            });
        }
    }
}
