//! The checks that read the workload's own pods: `podMetric`, `resourceUsage` and `logs`.
//!
//! Before a release replaces a pod, it stores a *baseline*: one figure for each of a few old pods. While new pods run,
//! the controller reads a sample of new and stable pods at each interval, and keeps those readings in a `Series`.
//! A new pod is *expected* to have its own node's baseline, scaled by how far the stable pods have moved from theirs.
//! So neither a busy node nor a rise across the fleet fails a release.

pub(crate) mod baseline;
pub mod comparison;
mod growth;
pub mod judge;
mod levels;
mod rates;
pub(crate) mod sampling;
pub mod series;
pub mod source;
