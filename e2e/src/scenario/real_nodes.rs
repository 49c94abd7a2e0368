//! Scenarios on real nodes.

use super::Scenario;
use crate::api::{condition, text};
use crate::chart::NAMESPACE;
use crate::cluster::Cluster;
use crate::real::{Machines, Sandbox};
use crate::{manifests, wait};

impl Scenario {
    /// A scenario on a new cluster with this many real nodes, and the chart installed with `values`.
    pub fn real(sandbox: &Sandbox, nodes: usize, values: &[&str]) -> Self {
        let cluster = Cluster::with_real_nodes(sandbox, nodes);
        cluster.helm_install(values);
        Self::owning(cluster, manifests::FLEET, 0)
    }

    #[track_caller]
    pub fn machines(&self) -> &Machines {
        self.cluster.machines().expect("a scenario on real nodes")
    }

    /// The nodes that are not Ready, by their places.
    pub fn nodes_not_ready(&self) -> Vec<usize> {
        let nodes = self.api().list(&self.nodes.collection());
        (0..nodes.len())
            .filter(|index| condition(&nodes[*index], "Ready")["status"] != "True")
            .collect()
    }

    /// The name of the controller's pod that holds the Lease, and the place of its node.
    #[track_caller]
    pub fn await_leader(&self) -> (String, usize) {
        let lease = format!(
            "/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases/tranche-controller"
        );
        wait::value("a leader", || {
            let lease = self.api().get(&lease).ok()?;
            let (host, _) = text(&lease["spec"]["holderIdentity"]).split_once('_')?;
            let pods = self
                .api()
                .list(&format!("/api/v1/namespaces/{NAMESPACE}/pods"));
            // On the host's network, a pod has its node's host name.
            let pod = pods
                .iter()
                .find(|pod| pod["metadata"]["name"] == host || pod["spec"]["nodeName"] == host)?;
            Some((
                text(&pod["metadata"]["name"]).into(),
                super::placement::place(pod)?,
            ))
        })
    }

    /// Their files go with the sandbox, so a failure prints what it can.
    pub(super) fn print_real_nodes(&self) {
        let Some(machines) = self.cluster.machines() else {
            return;
        };
        let listing = "kubectl get nodes,pods -A -o wide; kubectl events -A | tail -n 40";
        eprintln!("{}", self.sh(listing).stdout);
        for node in &machines.nodes {
            eprintln!("{}", node.logs());
        }
    }
}
