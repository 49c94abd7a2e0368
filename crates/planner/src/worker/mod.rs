//! The rules by which plans are carried out, with no I/O. The controller and the simulation both run
//! a [`Worker`] for each Rollout. They only deliver changes to the worker and send its requests.
//!
//! The planner's guarantees rest on four rules:
//!
//! 1. A status that [decides differently](tranche_api::Status::decides_differently) is stored before any
//!    action, with the Rollout's `resourceVersion` as a precondition. If that write fails, the actions are
//!    dropped. A status that differs only in counts and wording may be stored later, but the next pass
//!    starts from it.
//! 2. Each pass sees what the previous pass did, because every reply goes into the cache. After a write
//!    whose outcome is unknown, the worker lists the pods or the routes again, or reads the Rollout.
//! 3. Before a pod is touched, the worker confirms that the workload is at the planned generation. It also
//!    confirms that the workloads which must release first have no hold.
//! 4. A plan that [needs a fresh view](crate::plan::Plan::needs_fresh_view) is dropped, and made again once
//!    a list confirms the caches. Without a list, a watch that has gone silent looks like one with no changes.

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
pub use state::{PLANNER, Planner, WRITES_PER_PASS, Worker};
pub use versions::Versions;
