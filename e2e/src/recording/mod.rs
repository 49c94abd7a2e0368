//! What a released version of Tranche stored in the middle of a release, for later ones to resume.
//!
//! A recording is a file with one object on each line, in the order in which they are restored.

mod record;
mod restore;

use std::time::Duration;

pub use record::record;
pub use restore::{Restored, restore};

use crate::{Behaviour, Workload};

/// How many pods each recorded workload wants.
pub const PODS: usize = 3;

/// A pod that does not start until it is told to.
const STARTING: Behaviour = Behaviour::Slow(Duration::from_secs(3600));

/// Where a release from `V1` to `V2` stands. Its steps are one pod, two pods and the rest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// Waiting for the second approval.
    AtAGate,
    /// The first new pod is starting: beside an old one, unless the workload is a StatefulSet.
    MidStep,
    /// The first new pod is in a crash loop.
    Failed,
    /// It failed at the second gate, and the first pod of its automatic rollback is starting.
    RollingBack,
}

/// One recording.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Case {
    pub kind: Workload,
    pub state: State,
}

impl Case {
    fn all() -> impl Iterator<Item = Self> {
        let states = [
            State::AtAGate,
            State::MidStep,
            State::Failed,
            State::RollingBack,
        ];
        let of_kind = move |kind| states.map(|state| Self { kind, state });
        Workload::ALL.into_iter().flat_map(of_kind)
    }

    /// Also its namespace, which its nodes are named after.
    fn name(self) -> String {
        let state = match (self.state, self.kind) {
            (State::AtAGate, _) => "at-a-gate",
            (State::MidStep, Workload::StatefulSet) => "mid-step",
            (State::MidStep, _) => "mid-surge",
            (State::Failed, _) => "failed",
            (State::RollingBack, _) => "rolling-back",
        };
        format!("{}-{state}", self.kind.kind().to_lowercase())
    }

    fn file(self) -> String {
        self.name() + ".jsonl"
    }
}
