//! Tranche's resources. Doc comments on their fields become the descriptions in the CRDs.

mod check;
mod cluster_policy;
mod config;
#[cfg(feature = "crd")]
pub mod crd;
mod finding;
mod freeze;
mod history;
mod meta;
mod notice;
mod overview;
mod pod_checks;
mod reason;
mod release;
mod rollout;
mod salvage;
mod saved_log;
mod slot_lists;
mod span;
mod spec;
mod status;
mod summarize;
mod traffic;
mod window;

pub use check::*;
pub use cluster_policy::*;
pub use config::*;
pub use finding::*;
pub use freeze::*;
pub use history::*;
pub use meta::{Meta, Owner, hash_of};
pub use notice::*;
pub use overview::Overview;
pub use pod_checks::*;
pub use reason::Reason;
pub use release::*;
pub use rollout::Rollout;
pub use salvage::SUMMARY;
pub use saved_log::{ContainerLog, LogSource, SavedLog};
pub use slot_lists::SlotLists;
pub use span::Span;
pub use spec::*;
pub use status::*;
pub use traffic::*;
pub use window::*;
