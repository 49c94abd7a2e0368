//! A rollback is right under every tool that writes a workload.

mod helm;
mod models;
mod others;
mod story;
