//! Whether a Rollout is in charge of its workload, and what it does while no release can move.

pub(crate) mod charge;
pub(crate) mod cordons;
pub(crate) mod idle;
pub(crate) mod leaving;
pub(crate) mod mandate;
pub(crate) mod migrate;
pub(crate) mod native_update;
pub(crate) mod outage;
pub(crate) mod revision;
pub(crate) mod scheduling_gates;
mod succession;
pub(crate) mod upkeep;
