//! A gate's answer.

use jiff::Timestamp;
use tranche_api::Reason;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Gate {
    Open,
    Wait(Wait),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Wait {
    pub awaited: Awaited,
    /// The reason to show in the Rollout's conditions.
    pub reason: Reason,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Awaited {
    Person,
    /// A person, because something has gone wrong.
    Intervention,
    Time(Timestamp),
    /// A short delay that Tranche adds by itself. The Rollout is not shown as Paused.
    Debounce(Timestamp),
    /// The Rollouts in `spec.after`, those that are ahead in a queue, or someone else's drain. They may take any length of time.
    OtherRelease,
    /// Something that is no fault of the revision, such as a PodDisruptionBudget. After the progress deadline the
    /// Rollout is Degraded, but the revision does not fail.
    ExternalBlocker,
    /// A check that is taking the readings that it needs. No deadline runs.
    Readings,
    /// Pods or checks. The wait is limited by the progress deadline.
    Cluster,
    /// A fresh list of the pods, which the worker requests at once.
    FreshView,
}

impl Awaited {
    /// When the wait ends, if it is for a time.
    pub fn until(self) -> Option<Timestamp> {
        match self {
            Self::Time(until) | Self::Debounce(until) => Some(until),
            _ => None,
        }
    }
    /// Whether the wait is only for pods, checks or a fresh list, and so ends with no timer and no person.
    pub fn is_automatic(self) -> bool {
        matches!(self, Self::Cluster | Self::FreshView)
    }
}

impl Wait {
    pub fn for_a_newer_template() -> Self {
        Self {
            awaited: Awaited::ExternalBlocker,
            reason: Reason::AwaitingRevision,
            detail: "a newer template is waiting".into(),
        }
    }
    pub fn for_fresh_view() -> Self {
        Self {
            awaited: Awaited::FreshView,
            reason: Reason::ReplacingPods,
            detail: "checking the pods once more".into(),
        }
    }
}

impl Gate {
    pub fn is_open_on_a_fresh_view(&self) -> bool {
        !matches!(self, Self::Wait(wait) if wait.awaited != Awaited::FreshView)
    }

    pub fn wait(awaited: Awaited, reason: Reason, detail: impl Into<String>) -> Self {
        Self::Wait(Wait {
            awaited,
            reason,
            detail: detail.into(),
        })
    }

    pub fn wait_for_cluster(detail: impl Into<String>) -> Self {
        Self::wait(Awaited::Cluster, Reason::ReplacingPods, detail)
    }
}
