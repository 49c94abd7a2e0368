//! Staged config. Pods read immutable snapshots, and a [stamp](crate::stamp) on the template says which.
//! So a change to a ConfigMap is a change to the template, and is released like any other.

mod activation;
mod compare;
pub(crate) mod drafts;
pub(crate) mod drive;
pub(crate) mod report;
pub(crate) mod review;
mod snapshots;
mod unstaged;

pub use compare::{Comparison, retry_token, snapshot_label, snapshot_name, staged};
