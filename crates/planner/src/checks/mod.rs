//! What a plan wants to know that no watch of its workload tells, and how to read what is found.
//!
//! The controller asks beside its passes, and keeps the answers only in memory. After a restart it asks again.

pub mod answer;
pub mod http;
pub mod job;
pub mod job_check;
pub(crate) mod kinds;
pub mod node_conditions;
pub mod other_pods;
pub mod prometheus;
pub mod request;
pub(crate) mod review;
pub mod sample;
