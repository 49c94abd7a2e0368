//! Kubernetes objects, read from their JSON down to the few fields that Tranche needs.

mod condition;
mod config_map;
mod guard;
mod node;
mod placement;
mod pod;
mod pod_status;
mod refusal;
mod revision;
mod shape;
mod system_pod;
mod workload;

pub use config_map::{ConfigMap, Content};
pub use guard::Guard;
pub use node::{Node, Taint};
pub use placement::{Fit, Placement};
pub use pod::Pod;
pub use refusal::Refusal;
pub use revision::{Revision, Size, Template};
pub use shape::{Budget, Ordinals, Shape};
pub use system_pod::{SystemPod, critical_nodes};
pub use workload::Workload;

pub use crate::meta::{Meta, Owner};
pub use crate::store::{Object, Store};
pub use crate::text::excerpt;
