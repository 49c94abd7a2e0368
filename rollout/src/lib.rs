//! What every part of Tranche agrees on: the Rollout API, the names, the hold, the planner,
//! and the rules by which its plans are carried out.
//!
//! Nothing here does I/O or reads a clock.

mod action;
pub mod adapter;
pub mod amount;
pub mod api;
pub mod cautions;
pub mod cluster;
pub mod config;
mod decision;
mod disruptions;
pub mod first_rollout;
mod history;
pub mod hold;
mod kind;
mod loan;
#[cfg(feature = "manifest")]
pub mod manifest;
mod meta;
pub mod names;
pub mod other_releases;
pub mod ownership;
pub mod patch;
pub mod plan;
mod pod_failure;
pub mod policy_account;
pub mod predecessors;
pub mod question;
mod release;
pub mod selector;
mod slot;
mod slot_states;
pub mod snapshot;
pub mod stamp;
mod steps;
mod store;
mod text;
pub mod traffic;
pub mod worker;
