//! What a plan asks the controller to find out.

use tranche_api::{Measure, Span, TrafficRouting};

use super::readings::comparison::{BaselineRequest, Comparison};
use super::{http, job_check, node_conditions, other_pods};
use crate::node_hooks::{drain, preflight_job};
use crate::traffic::rehearsal::Rehearsal;

/// A request that the controller starts at once, and keeps for as long as each plan has a request with its `round`.
#[derive(Debug, Clone, PartialEq)]
pub struct CheckRequest {
    pub round: String,
    pub kind: CheckKind,
    /// How long to wait before asking again. With `None`, the request is repeated only after an `Error` or a `Refused`.
    pub interval: Option<Span>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum CheckKind {
    /// The query's placeholders have already been filled in.
    Prometheus(Measure),
    OtherPods(other_pods::Comparison),
    NodeConditions(node_conditions::NodeConditions),
    Job(job_check::Probe),
    Http(http::Call),
    Readings(Box<Comparison>),
    Baseline(BaselineRequest),
    Drain(drain::Drain),
    Preflight(preflight_job::PreflightJob),
    Rehearsal(Rehearsal),
    /// Which other routes lead to the routing's Service.
    Detours(TrafficRouting),
}
