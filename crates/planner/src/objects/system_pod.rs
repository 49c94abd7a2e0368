//! The pods that a release cannot do without: Tranche's leader, and Kubewarden's policy servers.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use tranche_api::Meta;
use tranche_protocol::placement::Placement;

use super::condition::condition;
use super::pod_status::Status;
use super::store::Object;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct SystemPod {
    pub name: String,
    pub version: u64,
    pub node: Option<String>,
    pub ready: bool,
    /// The PolicyServer that the pod is a replica of, or `None` for a pod of Tranche's controller.
    pub policy_server: Option<String>,
}

impl SystemPod {
    /// The label selectors for the pods of Tranche's controller and of Kubewarden's policy servers.
    pub const CONTROLLERS: &str = "app.kubernetes.io/name=tranche";
    pub const POLICY_SERVERS: &str = "kubewarden/policy-server";

    pub(super) fn is_one(pod: &Meta) -> bool {
        let mut labels = pod.labels.iter();
        labels.any(|(key, value)| {
            key == Self::POLICY_SERVERS || Self::CONTROLLERS.split_once('=') == Some((key, value))
        })
    }

    /// A pod's host name is its own name, or its node's name if the pod uses `hostNetwork`.
    fn has_host_name(&self, host: &str) -> bool {
        let short = |name: &str| name.split('.').next().map(str::to_lowercase);
        self.name == host
            || self
                .node
                .as_deref()
                .is_some_and(|node| short(node) == short(host))
    }
}

/// The node of Tranche's leader, and each node that runs all the ready replicas of a PolicyServer. `leader`
/// is the leader's host name.
pub fn critical_nodes<'a>(
    pods: impl Iterator<Item = &'a SystemPod>,
    leader: &str,
) -> BTreeSet<String> {
    let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
    for pod in pods {
        let counts = match pod.policy_server {
            Some(_) => pod.ready,
            None => pod.has_host_name(leader),
        };
        let nodes = groups.entry(&pod.policy_server).or_default();
        nodes.extend(pod.node.as_ref().filter(|_| counts));
    }
    let alone = groups.into_values().filter(|nodes| nodes.len() == 1);
    alone.flatten().cloned().collect()
}

impl Object for SystemPod {
    fn name(&self) -> &str {
        &self.name
    }

    fn version(&self) -> u64 {
        self.version
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Meta,
    spec: Placement,
    status: Status,
}

impl From<Wire> for SystemPod {
    fn from(
        Wire {
            mut metadata,
            spec,
            status,
        }: Wire,
    ) -> Self {
        Self {
            policy_server: metadata.labels.remove(Self::POLICY_SERVERS),
            ready: metadata.deletion_timestamp.is_none()
                && condition(&status.conditions, "Ready", "True").is_some(),
            name: metadata.name,
            version: metadata.resource_version,
            node: spec.only_node().map(String::from),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_is_critical_if_it_runs_the_leader_or_all_of_a_policy_server() {
        let pod = |name: &str, node: &str, server: Option<&str>, ready| SystemPod {
            name: name.into(),
            node: Some(node.into()),
            policy_server: server.map(String::from),
            ready,
            version: 0,
        };
        let pods = [
            pod("tranche-1", "a", None, true),
            pod("tranche-2", "b.ec2.internal", None, true),
            pod("spread-1", "c", Some("spread"), true),
            pod("spread-2", "d", Some("spread"), true),
            pod("halved-1", "e", Some("halved"), true),
            pod("halved-2", "f", Some("halved"), false),
        ];

        for (leader, nodes) in [
            ("tranche-1", vec!["a", "e"]),
            ("b", vec!["b.ec2.internal", "e"]),
            ("laptop", vec!["e"]),
        ] {
            assert_eq!(Vec::from_iter(critical_nodes(pods.iter(), leader)), nodes);
        }
    }
}
