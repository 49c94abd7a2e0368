//! Real nodes: the scheduler, kubelets, containerd, crun, the bridge CNI and a registry.
//!
//! They need root, and run only inside a [`Sandbox`]. They have no cgroups, cluster DNS or kube-proxy,
//! so they show no resource limit, OOM kill or Service address but the API server's.

pub mod earlier_version;
pub mod images;
mod node;
pub(crate) mod sandbox;
mod settings;
mod slow_registry;

use std::path::Path;
use std::process::Command;

use crate::control_plane::ControlPlane;
use crate::manifests::FLEET;
use crate::process::Process;
use crate::registry::Registry;
use crate::{network, nodes, paths};

pub use node::Node;
pub use sandbox::{Sandbox, contained, contained_program};
pub(crate) use slow_registry::SlowRegistry;

/// What a cluster with real nodes has beside its control plane.
pub struct Machines {
    pub nodes: Vec<Node>,
    pub registry: Registry,
    _scheduler: Process,
}

impl Machines {
    /// Starts them, and returns while the nodes are still registering.
    pub(crate) fn start(sandbox: &Sandbox, plane: &ControlPlane, count: usize) -> Self {
        let registry = Registry::start_at((network::GATEWAY, 80).into());
        images::push_all(plane);
        let start = |index| Node::start(sandbox, plane, &nodes::name(FLEET, index), index, count);
        Self {
            nodes: (0..count).map(start).collect(),
            registry,
            _scheduler: start_scheduler(&plane.kubeconfig, &plane.scratch.path("scheduler.log")),
        }
    }
}

fn start_scheduler(kubeconfig: &Path, log: &Path) -> Process {
    let mut command = Command::new(paths::tool("kube-scheduler"));
    command
        .args(["--secure-port=0", "--leader-elect=false", "--kubeconfig"])
        .arg(kubeconfig);
    Process::start(&command, log)
}
