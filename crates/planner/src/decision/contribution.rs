//! What the parts of the planner give back.

use jiff::Timestamp;
use tranche_api::{Finding, Phase, Span, WorkloadRef};

use super::action::Action;
use crate::checks::request::CheckRequest;
use crate::traffic::split::Routing;
use crate::view::input::{Sample, View};

pub(crate) struct Decision {
    pub summary: StatusSummary,
    pub actions: Vec<Action>,
    /// The instants at which the decision may change with nothing else having changed.
    pub wakes: Vec<Timestamp>,
    pub queries: Vec<MetricQuery>,
    pub questions: Vec<CheckRequest>,
    pub presumed_idle: Vec<WorkloadRef>,
    pub needs_fresh_view: bool,
    pub config_staged: ConfigStaged,
    pub routing: Routing,
}

/// The condition of that name.
pub(crate) enum ConfigStaged {
    Absent,
    AsStored,
    /// Whether it holds, its reason and its message.
    Is(bool, &'static str, String),
}

/// What the status says is happening.
pub(crate) struct StatusSummary {
    pub phase: Phase,
    pub reason: &'static str,
    pub message: String,
    pub blockers: Vec<Finding>,
    /// For a wait that is no part of a step, the reason once it has outlasted the progress deadline.
    pub stalls_as: Option<&'static str>,
}

impl StatusSummary {
    pub fn new(phase: Phase, reason: &'static str, message: String) -> Self {
        Self {
            phase,
            reason,
            message,
            blockers: Vec::new(),
            stalls_as: None,
        }
    }

    /// Marks a wait for the policy to end the hold. It begins with the first attempt that fails.
    pub fn awaiting_restore(self, view: &View<'_>) -> Self {
        let stalls_as = view.last_error.map(|_| "RestoreStalled");
        Self { stalls_as, ..self }
    }

    pub fn with_actions(self, actions: impl IntoIterator<Item = Action>) -> Decision {
        Decision {
            summary: self,
            actions: actions.into_iter().collect(),
            wakes: Vec::new(),
            queries: Vec::new(),
            questions: Vec::new(),
            presumed_idle: Vec::new(),
            needs_fresh_view: false,
            config_staged: ConfigStaged::Absent,
            routing: Routing::Restored,
        }
    }
}

impl Decision {
    /// For a pass that cannot tell where the release stands.
    pub fn leaving_traffic(self) -> Self {
        Self {
            routing: Routing::Unchanged,
            ..self
        }
    }
}

/// A query to run at once and then at each interval, for as long as plans list its round.
#[derive(Debug, Clone, PartialEq)]
pub struct MetricQuery {
    pub check: String,
    pub round: String,
    pub query: String,
    pub interval: Span,
}

impl MetricQuery {
    pub fn is_answered_by(&self, sample: &Sample) -> bool {
        self.check == sample.check && self.round == sample.round
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    pub warning: bool,
    pub reason: &'static str,
    pub message: String,
}

impl Event {
    pub fn normal(reason: &'static str, message: String) -> Self {
        Self {
            warning: false,
            reason,
            message,
        }
    }

    pub fn warning(reason: &'static str, message: String) -> Self {
        Self {
            warning: true,
            reason,
            message,
        }
    }
}
