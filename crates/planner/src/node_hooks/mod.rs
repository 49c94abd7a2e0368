//! What runs on a node before its pod is replaced.

pub(crate) mod preflight;
pub mod preflight_job;
