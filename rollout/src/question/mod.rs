//! What a plan wants to know that no watch of its workload tells, and how to read what is found.
//!
//! The controller asks beside its passes, and keeps the answers only in memory. After a restart it asks again.

mod answer;
pub mod http;
pub mod job;
pub mod job_check;
pub mod node_conditions;
pub mod other_pods;
pub mod preflight;
mod sample;

pub use answer::{Answer, Reading};
pub use sample::UpdatedNode;
pub(crate) use sample::spread;

use crate::api::Span;

/// To be asked at once, for as long as plans list its round.
#[derive(Debug, Clone, PartialEq)]
pub struct Question {
    pub round: String,
    pub subject: Subject,
    /// When to ask again. Without it, only an error is a reason to.
    pub interval: Option<Span>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Subject {
    OtherPods(other_pods::Comparison),
    NodeConditions(node_conditions::NodeConditions),
    Job(job_check::Probe),
    Http(http::Call),
    Preflight(preflight::Preflight),
}
