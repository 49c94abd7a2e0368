//! How the controller and the plugin talk to the API server: watches that keep only what the planner
//! reads, and one copy of each sequence of writes.

pub mod collection;
pub mod connection;
pub mod lean;
pub mod pacing;
pub mod reflector;
pub mod versions;
pub mod writer;
