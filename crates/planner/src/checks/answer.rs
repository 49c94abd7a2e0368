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
    /// Likewise, and that is no reason to wait.
    Waived(String),
}

impl CheckResult {
    pub fn is_final(&self) -> bool {
        !matches!(self, Self::Pending(_) | Self::Refused(_))
    }

    /// Of several, the one that matters most.
    pub fn worst(readings: impl IntoIterator<Item = Self>) -> Self {
        let rank = |result: &Self| match result {
            Self::Failed(_) => 0,
            Self::Error(_) => 1,
            Self::Pending(_) | Self::Refused(_) => 2,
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
