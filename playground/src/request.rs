//! What the page asks for, and what can be wrong with it.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use tranche_sim::model::Behaviour;

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Request {
    /// The chart as it runs now, rendered.
    pub workload: String,
    pub rollout: String,
    /// The change to release: a new image for the first container, unless [`Options::next`] is given.
    pub image: String,
    pub fault: Fault,
    /// The size of a fleet that is made up.
    pub nodes: u32,
    pub zones: u32,
    /// How many seconds a new pod takes to become ready.
    pub pod_start: u32,
    pub interventions: Vec<Intervention>,
}

/// The rest of a question, which has defaults.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// A second rendering of the chart, as the change to release.
    pub next: Option<String>,
    /// The chart value `pinStable.enabled`.
    pub pinning: bool,
    /// Whether a running pod takes up a change to its ConfigMap.
    pub reloads: bool,
}

/// What is wrong with the change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Fault {
    None,
    CrashesLater,
    Crashes,
    NeverPulls,
    KillsNode,
    Errs,
}

impl From<Fault> for Behaviour {
    fn from(fault: Fault) -> Self {
        const THREE_MINUTES: i64 = 180;
        match fault {
            Fault::None => Self::Healthy,
            Fault::CrashesLater => Self::FailsAfter(THREE_MINUTES),
            Fault::Crashes => Self::CrashLoops,
            Fault::NeverPulls => Self::NeverPulls,
            Fault::KillsNode => Self::KillsNodeAfter(THREE_MINUTES),
            Fault::Errs => Self::Errs,
        }
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Intervention {
    /// Seconds since the change was applied.
    pub at: u32,
    pub act: Act,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Act {
    Approve,
    KillNode,
    /// An autoscaler adds a tenth to the fleet.
    Burst,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Problem {
    pub field: Field,
    pub line: Option<u64>,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Field {
    Workload,
    Rollout,
    Image,
    Next,
    Fleet,
    Interventions,
}

impl Field {
    pub(crate) fn problem(self, message: impl Into<String>) -> Problem {
        Problem {
            field: self,
            line: None,
            message: message.into(),
        }
    }
}

impl Problem {
    pub(crate) fn on(self, line: Option<u64>) -> Self {
        Self { line, ..self }
    }
}

pub fn within(what: &str, value: u32, range: RangeInclusive<u32>) -> Result<u32, Problem> {
    let (least, most) = (range.start(), range.end());
    match range.contains(&value) {
        true => Ok(value),
        false => Err(Field::Fleet.problem(format!("give between {least} and {most} {what}"))),
    }
}
