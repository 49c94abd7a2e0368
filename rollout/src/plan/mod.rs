//! The planner: one function from what is true to what to do next.
//!
//! Its guarantees rest on how a plan is carried out, which [`crate::worker`] lays down.

mod conditions;
mod forecast;
mod lifecycle;
mod managed;

use jiff::Timestamp;

pub use forecast::{Forecast, Leg, forecast};

pub use crate::action::{Action, Resize};
use crate::api::{Rollout, Status};
pub use crate::decision::{Event, MetricQuery};
pub use crate::kind::end_loans;
use crate::snapshot::Snapshot;

#[derive(Debug, Clone, PartialEq)]
pub struct Plan {
    pub status: Status,
    /// Those on pods may run at once. The others run in order, and at most one writes the workload.
    pub actions: Vec<Action>,
    /// What to announce once the status is stored.
    pub events: Vec<Event>,
    /// When to plan again if nothing changes before then.
    pub wake: Option<Timestamp>,
    /// What to keep asking Prometheus.
    pub queries: Vec<MetricQuery>,
}

pub fn plan(rollout: &Rollout, snapshot: &Snapshot<'_>, now: Timestamp) -> Plan {
    let (mut status, mut events) = (rollout.status.clone(), Vec::new());
    let decision = lifecycle::decide(rollout, snapshot, now, &mut status, &mut events);
    conditions::report(rollout, snapshot, decision.summary, now, &mut status);
    let stranded = snapshot
        .stranded
        .iter()
        .map(|pod| Action::Delete((*pod).clone()));
    Plan {
        status,
        actions: stranded.chain(decision.actions).collect(),
        events,
        wake: decision.wakes.into_iter().filter(|wake| *wake > now).min(),
        queries: decision.queries,
    }
}
