//! The planner: one function from what is true to what to do next.
//!
//! Whoever carries a plan out must keep three rules, on which the guarantees rest:
//!
//! 1. If the status [decides differently](Status::decides_differently), store it first, with the
//!    Rollout's version as a precondition, and drop the actions if that fails. Any other status may
//!    wait, but the next pass is [given it](Rollout::with_figures).
//! 2. Show the next pass what this one did: put each reply in the store, and after a write whose
//!    outcome is unknown, list the pods again before planning.
//! 3. Before touching a pod, confirm that the workload is still at the planned generation.

mod board;
mod checks;
mod footing;
mod forecast;
mod gate;
mod lifecycle;
mod movement;
mod moves;
mod opening;
mod order;
mod release;
mod report;
mod resize;
mod steps;
mod verdict;

use jiff::Timestamp;

pub use forecast::{Forecast, Leg, forecast};
pub use resize::Resize;

use crate::api::{Rollout, Span, Status};
use crate::cluster::{Pod, Template};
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
    pub inquiries: Vec<Inquiry>,
}

/// A query to run at once and then at each interval, for as long as plans list its round.
#[derive(Debug, Clone, PartialEq)]
pub struct Inquiry {
    pub check: String,
    pub round: String,
    pub query: String,
    pub interval: Span,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Delete(Pod),
    /// Take the pod from its DaemonSet, which then starts a new one beside it.
    Lend(Pod),
    HandBack(Pod),
    /// Create the ReplicaSet for the workload's template, with this hash.
    Record(String),
    Resize(Resize),
    /// Have the policy lower the partition.
    Partition(usize),
    /// Put the opt-in label on the workload.
    Label,
    Unlabel,
    /// Have the policy end the hold.
    Restore,
    /// Put this template back on the workload.
    Revert(Template),
    /// Give the fields that a revert wrote to the user's applier.
    HandOver,
    /// Let the Rollout be deleted.
    Finalize,
}

impl Action {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Delete(_) => "delete",
            Self::Lend(_) => "lend",
            Self::HandBack(_) => "hand_back",
            Self::Record(_) => "record",
            Self::Resize(_) => "resize",
            Self::Partition(_) => "partition",
            Self::Label => "label",
            Self::Unlabel => "unlabel",
            Self::Restore => "restore",
            Self::Revert(_) => "revert",
            Self::HandOver => "hand_over",
            Self::Finalize => "finalize",
        }
    }

    /// Whether it can end or start a pod, and so rests on the workload's generation.
    pub fn moves_pods(&self) -> bool {
        self.pod().is_some() || matches!(self, Self::Record(_) | Self::Resize(_))
    }

    pub fn pod(&self) -> Option<&Pod> {
        match self {
            Self::Delete(pod) | Self::Lend(pod) | Self::HandBack(pod) => Some(pod),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    pub warning: bool,
    pub reason: &'static str,
    pub message: String,
}

pub fn plan(rollout: &Rollout, snapshot: &Snapshot<'_>, now: Timestamp) -> Plan {
    let plan = Plan {
        status: rollout.status.clone(),
        actions: Vec::new(),
        events: Vec::new(),
        wake: None,
        inquiries: Vec::new(),
    };
    let mut pass = Pass {
        rollout,
        snapshot,
        now,
        plan,
    };
    let headline = pass.decide();
    pass.report(headline);
    pass.plan
}

/// One run of the planner: its input, and the plan so far.
struct Pass<'a> {
    rollout: &'a Rollout,
    snapshot: &'a Snapshot<'a>,
    now: Timestamp,
    plan: Plan,
}

impl Pass<'_> {
    fn announce(&mut self, reason: &'static str, message: String) {
        self.plan.events.push(Event {
            warning: false,
            reason,
            message,
        });
    }

    fn warn(&mut self, reason: &'static str, message: String) {
        self.plan.events.push(Event {
            warning: true,
            reason,
            message,
        });
    }

    fn wake_at(&mut self, instant: Timestamp) {
        if instant > self.now && self.plan.wake.is_none_or(|wake| instant < wake) {
            self.plan.wake = Some(instant);
        }
    }
}
