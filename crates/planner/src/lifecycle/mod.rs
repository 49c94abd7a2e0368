//! Whether a Rollout is in charge of its workload, and what it does while no release can move.

pub(crate) mod charge;
pub(crate) mod managed;
pub(crate) mod native_update;
pub(crate) mod outage;
