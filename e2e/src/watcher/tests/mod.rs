//! Histories that a correct controller never makes, and their nearest lawful neighbours.

mod daemon_set;
mod history;
mod replicas;
