//! The planner: one function from what is true to what to do next.
//!
//! Its guarantees rest on how a plan is carried out, which [`crate::worker`] lays down.

use jiff::Timestamp;
use tranche_api::{Rollout, Status, WorkloadRef};

use crate::checks::request::CheckRequest;
use crate::config::staging;
use crate::decision::action::Action;
pub use crate::decision::contribution::{Event, MetricQuery};
use crate::decision::merge;
use crate::lifecycle::charge;
use crate::report::{conditions, notices};
use crate::traffic::reconcile;
use crate::view::input::{View, Webhooks};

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
    /// What else to find out.
    pub questions: Vec<CheckRequest>,
    /// The actions rest on none of these workloads being held.
    pub presumed_idle: Vec<WorkloadRef>,
    /// Whether a gate would open, the deadline fall or a stranded pod go, if the view were known to be fresh.
    pub needs_fresh_view: bool,
}

pub fn plan(rollout: &Rollout, view: &View<'_>, now: Timestamp) -> Plan {
    plan_from(rollout, &rollout.status, view, now)
}

/// Goes on from a status that was planned but not stored, which decides the same as the stored one.
/// The progress deadline may run from a time that only it has.
pub fn plan_from(rollout: &Rollout, status: &Status, view: &View<'_>, now: Timestamp) -> Plan {
    let (mut status, mut events) = (status.clone(), Vec::new());
    staging::note_new_support(view, &mut status);
    let mut decision = charge::decide(rollout, view, now, &mut status, &mut events);
    reconcile::drive(rollout, view, now, &mut status, &mut decision);
    merge::enforce(rollout, now, &mut status, &mut decision);
    if rollout.status.unreadable.is_some() {
        // Only its summary is written.
        status = rollout.status.clone();
    }
    conditions::report(rollout, view, decision.summary, now, &mut status);
    conditions::report_config(rollout, decision.config_staged, now, &mut status);
    if rollout.status.unreadable.is_none() {
        let none = Webhooks::default();
        let webhooks = view.webhooks.unwrap_or(&none);
        conditions::report_guard(rollout, view, now, &mut status);
        conditions::report_order(rollout, view, now, &mut status);
        conditions::report_support(rollout, view, now, &mut status);
        conditions::report_webhooks(rollout, webhooks, now, &mut status);
        notices::update(rollout, webhooks, now, &mut status, &mut events);
    }
    // The watch of the workload can show it gone before that of the pods shows them orphaned.
    let uid = view.fleet.as_ref().map(|fleet| &fleet.workload.uid);
    let may_be_orphaned = view
        .stranded
        .iter()
        .any(|pod| uid.is_none() || pod.owner.as_ref() != uid);
    let stranded = view
        .stranded
        .iter()
        .map(|pod| Action::Delete((*pod).clone()));
    Plan {
        status,
        actions: stranded.chain(decision.actions).collect(),
        events,
        wake: decision.wakes.into_iter().filter(|wake| *wake > now).min(),
        queries: decision.queries,
        questions: decision.questions,
        presumed_idle: decision.presumed_idle,
        needs_fresh_view: decision.needs_fresh_view || may_be_orphaned && !view.fresh,
    }
}
