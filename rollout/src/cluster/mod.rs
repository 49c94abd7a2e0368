//! Kubernetes objects, read from their JSON down to the few fields that Tranche needs.

mod condition;
mod config_map;
mod defaults;
mod disruption_budget;
mod event;
mod guard;
mod job;
mod network;
mod node;
mod other_pod;
mod placement;
mod pod;
mod pod_status;
mod preemption;
mod refusal;
mod requests;
mod revision;
mod shape;
mod system_pod;
mod workload;

pub use config_map::{ConfigMap, Content};
pub use disruption_budget::DisruptionBudget;
pub use guard::Guard;
pub use job::{Job, JobPod};
pub use network::NetworkObject;
pub use node::{Node, Taint};
pub use other_pod::{OtherPod, Trouble};
pub use placement::{Fit, Placement};
pub use pod::Pod;
pub(crate) use pod_status::names_no_such_image;
pub use preemption::Preemption;
pub use refusal::Refusal;
pub use requests::Requests;
pub use revision::{Revision, Size, Template};
pub use shape::{Budget, Ordinals, Partitioned, Shape};
pub use system_pod::{SystemPod, critical_nodes};
pub use workload::Workload;

pub use crate::meta::{Meta, Owner};
pub use crate::store::{Object, Store};
pub use crate::text::excerpt;
