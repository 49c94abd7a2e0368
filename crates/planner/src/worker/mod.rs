//! The rules by which plans are carried out, with no I/O. The controller and the simulation both run
//! a [`Worker`] for each Rollout, and only deliver its changes and send its requests.
//!
//! The planner's guarantees rest on four rules:
//!
//! 1. A status that [decides differently](tranche_api::Status::decides_differently) is stored first,
//!    with the Rollout's version as a precondition, and the actions are dropped if that fails. Any
//!    other status may wait, but the next pass goes on from it.
//! 2. The next pass sees what this one did: each reply goes into the cache, and after a write whose
//!    outcome is unknown, the pods are listed, or the Rollout read, again.
//! 3. Before a pod is touched, the workload is confirmed to be at the planned generation, and those
//!    that release before it to have no hold.
//! 4. A plan that [needs a fresh view](crate::plan::Plan::needs_fresh_view) is dropped, and made again
//!    once a list bears out the view. A watch that has gone silent looks like one with nothing to say.

mod answers;
mod assignment;
mod backoff;
mod cache;
mod caches;
mod command;

mod deferred_status;
mod freshness;
mod optional_watches;
mod rest;
mod state;
mod versions;

pub use assignment::{Assignment, assignments};
pub use backoff::Backoff;
pub use cache::{Cache, Change};
pub use caches::Shared;
pub use command::{Command, Reply, Request};
pub use deferred_status::RateLimiter;
pub use optional_watches::{OptionalChange, OptionalWatch};
pub use state::{WRITES_PER_PASS, Worker};
pub use versions::Versions;
