//! What the status says is happening.

use jiff::Timestamp;
use tranche_api::{Finding, Phase, Reason};

pub(crate) struct Summary {
    pub phase: Phase,
    pub reason: Reason,
    pub message: String,
    pub blockers: Vec<Finding>,
    pub precedence: Precedence,
    /// Whether the Rollout turns `Degraded` once this has lasted for the progress deadline.
    pub has_deadline: bool,
    /// When the wait last made progress. Its deadline runs from then, and otherwise from its beginning.
    pub progressed_at: Option<Timestamp>,
}

/// Of several summaries, the status has the one whose precedence comes last here.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Precedence {
    /// Where the release stands, or that there is none.
    Position,
    /// A feature holds the release up.
    Wait,
    /// A person has to act.
    Fault,
    /// A new change is on its way, which may be the fix for that fault.
    NextChange,
}

impl Summary {
    /// A phase that promises movement has a deadline, so that no feature can wait for ever in silence.
    pub fn new(phase: Phase, reason: Reason, message: impl Into<String>) -> Self {
        Self {
            phase,
            reason,
            message: message.into(),
            blockers: Vec::new(),
            precedence: match phase {
                Phase::Degraded => Precedence::Fault,
                _ => Precedence::Position,
            },
            has_deadline: matches!(phase, Phase::Progressing | Phase::RollingBack),
            progressed_at: None,
        }
    }

    /// The summary of a feature that holds the release up.
    pub fn waiting(reason: Reason, message: impl Into<String>) -> Self {
        Self {
            precedence: Precedence::Wait,
            ..Self::new(Phase::Progressing, reason, message)
        }
    }
}
