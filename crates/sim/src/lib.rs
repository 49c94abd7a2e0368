//! A seeded simulation of releases, around the real worker, planner and policy.
//!
//! - [`model`] is a cluster with no threads, clock or I/O. It also compiles to WebAssembly.
//! - [`check`] holds the model's history against the invariants.
//! - [`other_pods`] measures that check against ordinary failures.
//! - [`search`] turns a seed into a fleet, its faults and its users' edits.

pub mod check;
pub mod model;
pub mod other_pods;
pub mod recorded;
pub mod search;
mod trace;
