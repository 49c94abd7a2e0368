//! Splitting requests between revisions.
//!
//! The user's Service is never edited. A release adds a stable Service and a canary Service. It annotates the route,
//! and the policy then points the route at those two. Neither Service is ever left without pods: while the new pods are
//! to get no requests, both select the old pods. So these writes are safe in any order, and taking the traffic back
//! works without the policy.

pub(crate) mod assess;
pub mod detours;
mod faults;
mod manifests;
mod misfit;
mod nginx;
pub mod objects;
pub(crate) mod questions;
pub mod rehearsal;
pub(crate) mod routing;
pub(crate) mod split;
pub(crate) mod wanted;
pub mod write;
