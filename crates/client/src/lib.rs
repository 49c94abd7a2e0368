//! How the controller and the plugin talk to the API server: watches that keep only what the planner
//! reads, and one copy of each sequence of writes.

pub mod collection;
pub mod connection;
pub mod lean;
mod list_reader;
pub mod pacing;
pub mod policy_account;
pub mod probe;
pub mod reflector;
pub mod versions;
mod watcher;
pub mod writer;
