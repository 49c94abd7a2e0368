//! A local cluster with Tranche installed, for the scenarios and the demo.
//!
//! etcd, the API server and the controller manager are real, and so are the policy module, the
//! controller and the plugin. Kubewarden's controller is simulated. So are the kubelets and the
//! scheduler, but for those of [`real`].
//!
//! Start at [`Scenario`]. Its methods block, and panic when the cluster does not do as asked.
//!
//! This crate does not depend on the planner, so that it cannot share a mistake with it.

pub mod agent_series;
pub mod api;
pub mod audit;
pub mod bench;
pub mod chart;
mod clone_set;
pub mod cluster;
mod control_plane;
pub mod controller;
mod follow;
pub mod forward_proxy;
pub mod injector;
pub mod kubelet;
pub mod kubewarden;
pub mod manifests;
pub mod manual;
pub mod metrics_server;
mod network;
pub mod nodes;
pub mod oidc;
pub mod paths;
mod pki;
pub mod ports;
pub mod process;
pub mod prometheus;
pub mod proxy;
pub mod real;
pub mod recording;
pub mod registry;
mod runtime;
pub mod scenario;
mod scratch;
pub mod server;
pub mod terminal;
pub mod traffic;
pub mod wait;
mod watcher;
pub mod webhooks;
mod workload;

pub use cluster::Cluster;
pub use kubelet::Behaviour;
pub use scenario::Scenario;
pub use watcher::Report;
pub use workload::Workload;
