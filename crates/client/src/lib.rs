//! How the controller and the plugin talk to the API server: watches that keep only the fields that the
//! planner reads, and the sequences of writes that both programs make.

pub mod collection;
pub mod config;
pub mod connection;
pub mod cordons;
pub mod hold_webhook;
pub mod lean;
mod list_reader;
pub mod metrics_page;
pub mod pacing;
pub mod policy_account;
pub mod probe;
pub mod reflector;
pub mod routes;
pub mod versions;
mod watcher;
pub mod writer;
