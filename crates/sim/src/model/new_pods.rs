//! How a pod that a controller creates is admitted and placed.

use tranche_planner::objects::{Pod, Refusal};
use tranche_protocol::names;

use super::api::{Api, Change};
use super::clock::timestamp;
use super::pod_policy;

impl Api {
    /// Creates a pod, unless admission refuses it. One with no `node` is scheduled if it can be.
    pub(super) fn create_pod(
        &mut self,
        name: String,
        revision: &str,
        owner: &str,
        node: Option<String>,
    ) {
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
        let mounted = pod_policy::admit(self, &mut pod);
        self.notes
            .extend((pod.revision != revision).then_some("pinned pod"));
        if self.refused.contains(&pod.revision) {
            return self.refuse(owner);
        }
        let key = if pod.in_deployment {
            names::TEMPLATE_HASH_LABEL
        } else {
            names::REVISION_LABEL
        };
        pod.labels = [("app", "agent"), ("tier", "edge"), (key, &pod.revision)]
            .into_iter()
            .collect();
        self.config
            .mounts
            .extend(mounted.map(|name| (pod.uid.clone(), name)));
        match pod.gated {
            true => self.notes.push("gated pod"),
            false => _ = self.config.read(&pod, self.now),
        }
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
