//! What the ClusterRolloutPolicies ask for: which Rollouts to keep, and which workloads are left unprotected.
//!
//! [`review::review`] looks at the whole cluster at once, in time that grows with the number of workloads.

pub mod gaps;
mod keep;
pub mod objects;
pub mod review;
mod status;

pub use keep::Write;
