//! What a plan asks the controller to find out.

use tranche_api::{Measure, Span};

use super::{http, job_check, node_conditions, other_pods};
use crate::node_hooks::preflight_job;

/// To be asked at once, for as long as plans list its round.
#[derive(Debug, Clone, PartialEq)]
pub struct CheckRequest {
    pub round: String,
    pub kind: CheckKind,
    /// When to ask again. Without it, only an error is a reason to.
    pub interval: Option<Span>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum CheckKind {
    /// Its query has been filled in.
    Prometheus(Measure),
    OtherPods(other_pods::Comparison),
    NodeConditions(node_conditions::NodeConditions),
    Job(job_check::Probe),
    Http(http::Call),
    Preflight(preflight_job::PreflightJob),
}
