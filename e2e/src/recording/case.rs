//! The states that are recorded, and for which kinds of workload.

use crate::traffic::Route;
use crate::workload::Workload;

/// Where a release from `V1` to `V2` stands. Its steps are one pod, two pods and the rest.
/// Its Rollout has no `onFailure`, unless the state needs an automatic rollback.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// Waiting for the first approval.
    AtTheFirstGate,
    /// Waiting for the second approval.
    AtAGate,
    /// The first new pod is starting: beside an old one, unless the workload is a StatefulSet.
    MidStep,
    /// The second step has lent an old pod to the Rollout, and a new pod is starting beside it.
    PodLent,
    /// The first new pod is in a crash loop.
    Failed,
    /// It failed at the second gate, and the first pod of its automatic rollback is starting.
    RollingBack,
    /// Its automatic rollback has ended, and a guard keeps `V2` out.
    Guarded,
    /// A staged ConfigMap has changed from "one" to "two", and that release waits at its first gate.
    ConfigAtAGate,
    /// A staged ConfigMap still says "bad", and the pods have been rolled back to "one".
    ConfigRolledBack,
    /// Waiting for the first approval, while the new pod gets 5% of the requests.
    TrafficSplit,
    /// Waiting for the first approval, and the webhook has not taken the notice that says so.
    NoticePending,
    /// The plugin approved it to its end, and then aborted a release of `V3`.
    WithHistory,
}

impl State {
    const ALL: [Self; 12] = [
        Self::AtTheFirstGate,
        Self::AtAGate,
        Self::MidStep,
        Self::PodLent,
        Self::Failed,
        Self::RollingBack,
        Self::Guarded,
        Self::ConfigAtAGate,
        Self::ConfigRolledBack,
        Self::TrafficSplit,
        Self::NoticePending,
        Self::WithHistory,
    ];

    fn kinds(self) -> &'static [Workload] {
        match self {
            Self::AtAGate | Self::MidStep | Self::Failed | Self::RollingBack => &Workload::ALL,
            Self::TrafficSplit => &[Workload::Deployment, Workload::StatefulSet],
            _ => &[Workload::DaemonSet],
        }
    }

    pub(super) fn stages_config(self) -> bool {
        matches!(self, Self::ConfigAtAGate | Self::ConfigRolledBack)
    }
}

/// One recording.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Case {
    pub kind: Workload,
    pub state: State,
}

impl Case {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        let of_state = |state: State| state.kinds().iter().map(move |&kind| Self { kind, state });
        State::ALL.into_iter().flat_map(of_state)
    }

    /// The route through which the agent gets its requests, if it has one.
    pub fn route(self) -> Option<Route> {
        match (self.state, self.kind) {
            (State::TrafficSplit, Workload::Deployment) => Some(Route::Gateway),
            (State::TrafficSplit, _) => Some(Route::Ingress),
            _ => None,
        }
    }

    /// Also its namespace, which its nodes are named after.
    pub(super) fn name(self) -> String {
        let state = match (self.state, self.kind) {
            (State::AtTheFirstGate, _) => "at-the-first-gate",
            (State::AtAGate, _) => "at-a-gate",
            (State::MidStep, Workload::StatefulSet) => "mid-step",
            (State::MidStep, _) => "mid-surge",
            (State::PodLent, _) => "pod-lent",
            (State::Failed, _) => "failed",
            (State::RollingBack, _) => "rolling-back",
            (State::Guarded, _) => "guarded",
            (State::ConfigAtAGate, _) => "config-at-a-gate",
            (State::ConfigRolledBack, _) => "config-rolled-back",
            (State::TrafficSplit, _) => "traffic-split",
            (State::NoticePending, _) => "notice-pending",
            (State::WithHistory, _) => "with-history",
        };
        format!("{}-{state}", self.kind.kind().to_lowercase())
    }

    pub(super) fn file(self) -> String {
        self.name() + ".jsonl"
    }
}
