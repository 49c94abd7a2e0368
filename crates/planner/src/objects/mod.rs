//! Kubernetes objects, read from their JSON down to the few fields that Tranche needs.

mod condition;
mod config_map;
mod cordon;
mod disruption_budget;
mod event;
mod job;
mod network;
mod node;
mod other_pod;
pub mod ownership;
mod pod;
mod pod_fault;
mod pod_metrics;
mod pod_status;
mod preemption;
mod refusal;
mod requests;
mod revision;
pub(crate) mod route_status;
mod shape;
mod store;
mod system_pod;
mod tenant;
mod workload;

pub use config_map::{ConfigMap, Content};
pub use cordon::Cordon;
pub use disruption_budget::DisruptionBudget;
pub use job::{Job, JobPod};
pub use network::NetworkObject;
pub use node::Node;
pub use other_pod::{OtherPod, OtherPodFault};
pub use pod::Pod;
pub(crate) use pod_fault::{
    DEFAULT_MAX_RESTARTS, POD_FAILED, PodFault, RESTARTS, STUCK_FOR, UNSCHEDULABLE, fault_of,
    fault_of_reason,
};
pub use pod_metrics::{PodMetrics, ReadablePod};
pub use preemption::Preemption;
pub use refusal::Refusal;
pub use requests::Requests;
pub(crate) use requests::units;
pub use revision::{Revision, Size};
pub use shape::{Budget, Ordinals, Partitioned, Shape};
pub use store::{Object, Store};
pub use system_pod::{SystemPod, critical_nodes};
pub use tenant::Tenant;
pub use workload::Workload;
