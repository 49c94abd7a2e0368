//! Checks: the requests that a plan makes for facts that its watches cannot give, and how to read the answers.
//!
//! The controller runs the requests in the background, and keeps the answers only in memory. After a
//! restart it asks again.

pub mod answer;
pub mod http;
pub mod job;
pub mod job_check;
pub(crate) mod kinds;
pub mod node_conditions;
pub mod other_pods;
pub mod prometheus;
pub mod readings;
pub mod request;
pub(crate) mod review;
pub mod sample;
