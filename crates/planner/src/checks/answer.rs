use jiff::Timestamp;

#[derive(Debug, Clone, PartialEq)]
pub struct CheckAnswer {
    pub round: String,
    pub taken: Timestamp,
    pub result: CheckResult,
}

/// What was found. All but a pass say why.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CheckResult {
    Passed,
    Failed(String),
    /// It is too early to say.
    Pending(String),
    /// Likewise, as its Job or that Job's pod has been refused so far.
    Refused(String),
    /// The question could not be asked, or what came back says nothing of the revision.
    Error(String),
    /// Something else has suspended its Job, as a job queue does, and may yet start it.
    Suspended(String),
    /// Its Job has ended, or was refused, without having run. That says nothing of the revision.
    NotRun(String),
    /// Its Job could not run on this node, and that is no reason to wait.
    Waived(String),
}

impl CheckResult {
    pub fn is_final(&self) -> bool {
        !matches!(
            self,
            Self::Pending(_) | Self::Refused(_) | Self::Suspended(_)
        )
    }

    /// Of several, the one that matters most.
    pub fn worst(readings: impl IntoIterator<Item = Self>) -> Self {
        let rank = |result: &Self| match result {
            Self::Failed(_) => 0,
            Self::Error(_) => 1,
            Self::Pending(_) | Self::Refused(_) | Self::Suspended(_) | Self::NotRun(_) => 2,
            Self::Passed => 3,
            Self::Waived(_) => 4,
        };
        let nothing = || Self::Error("there is no updated node to ask about".into());
        readings
            .into_iter()
            .min_by_key(rank)
            .unwrap_or_else(nothing)
    }
}
