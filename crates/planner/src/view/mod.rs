//! What the planner knows of the cluster: a workload with its revisions and its pods, arranged in slots.

pub mod build;
pub mod cluster_rules;
pub mod departures;
pub(crate) mod history;
pub mod input;
pub mod loan;
pub mod other_releases;
pub mod predecessors;
mod queues;
pub mod slot;
