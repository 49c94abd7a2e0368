use jiff::Timestamp;
use tranche_api::Baseline;

#[derive(Debug, Clone, PartialEq)]
pub struct CheckAnswer {
    pub round: String,
    pub taken: Timestamp,
    pub result: CheckResult,
}

/// What a check or a node hook found. Every variant except `Passed` and `Measured` carries the reason.
#[derive(Debug, Clone, PartialEq)]
pub enum CheckResult {
    Passed,
    Failed(String),
    /// It is too early to say.
    Pending(String),
    /// It is too early to say, and a few more readings will tell.
    Measuring(String),
    /// The answer to a request for a baseline.
    Measured(Baseline),
    /// It is too early to say, as the Job, its pod or a dry run has been refused so far.
    Refused(String),
    /// The request could not be made, or its reply says nothing about the revision.
    Error(String),
    /// Another controller, such as a job queue, has suspended the Job and may yet start it.
    Suspended(String),
    /// The Job ended, or was refused, without having run. That says nothing about the revision.
    NotRun(String),
    /// The Job could not run on this node, and the release does not wait for that node.
    Waived(String),
}

impl CheckResult {
    pub fn is_final(&self) -> bool {
        !matches!(
            self,
            Self::Pending(_) | Self::Refused(_) | Self::Suspended(_)
        )
    }

    /// Lower is more serious.
    pub(crate) fn rank(&self) -> u8 {
        match self {
            Self::Failed(_) => 0,
            Self::Error(_) => 1,
            Self::Pending(_) | Self::Refused(_) | Self::Suspended(_) | Self::NotRun(_) => 2,
            Self::Measuring(_) => 3,
            Self::Passed | Self::Measured(_) => 4,
            Self::Waived(_) => 5,
        }
    }

    /// The most serious of several results, such as those of one check's nodes. With no results, an `Error`.
    pub fn worst(readings: impl IntoIterator<Item = Self>) -> Self {
        let nothing = || Self::Error("there is no updated node to ask about".into());
        readings
            .into_iter()
            .min_by_key(Self::rank)
            .unwrap_or_else(nothing)
    }
}
