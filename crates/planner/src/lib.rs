//! The planner, and the rules by which its plans are carried out. Nothing here does I/O or reads a clock.
//!
//! [`plan::plan`] is the whole of one pass, and the place to start reading.

pub mod checks;
pub mod config;
pub mod coverage;
pub mod decision;
pub mod kind;
mod lifecycle;
pub mod node_hooks;
pub mod objects;
mod pass;
pub mod plan;
pub mod release;
pub mod report;
pub mod traffic;
pub mod view;
pub mod worker;
