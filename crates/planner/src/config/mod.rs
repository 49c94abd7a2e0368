//! Staged config. Pods read immutable snapshots of their ConfigMaps and Secrets. A [stamp](tranche_protocol::stamp)
//! on the pod template names those snapshots. So a change to a ConfigMap is a change to the template,
//! and is released like any other.

mod activation;
pub(crate) mod block;
pub mod compare;
pub(crate) mod drafts;
pub(crate) mod drive;
pub(crate) mod leaving_stamp;
mod pairing;
pub(crate) mod report;
pub(crate) mod review;
pub mod secret_key;
mod snapshots;
pub(crate) mod staging;
pub mod trust;
mod unstaged;
