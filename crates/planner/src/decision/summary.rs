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
    /// When the wait last made progress. The deadline counts from this time, or from the start of the wait if `None`.
    pub progressed_at: Option<Timestamp>,
}

/// Which of several summaries the status shows. A later variant wins over an earlier one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Precedence {
    /// Where the release stands, or that there is none.
    Position,
    /// A feature holds the release up.
    Wait,
    /// A person has to act.
    Fault,
    /// A new change is about to be released. It wins over `Fault`, because the change may be the fix.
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
