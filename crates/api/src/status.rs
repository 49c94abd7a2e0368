use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tranche_protocol::hold::Hold;
use tranche_protocol::text::some_of;

use super::reason::Reason;
use crate::config::ConfigStatus;
use crate::finding::{FailedRevision, Finding};
use crate::history::{PastRelease, PreviousStable, Replaced, Signal};
use crate::notice::Notice;
use crate::overview::Overview;
use crate::release::{Ended, Release};
use crate::span::Span;
use crate::traffic::TrafficStatus;

#[cfg(feature = "crd")]
use schemars::JsonSchema;

/// What the controller last saw and decided. A restarted controller goes on from it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    /// The generation of the Rollout that this status describes.
    pub observed_generation: i64,
    /// The generation of the workload that this status describes.
    pub observed_workload_generation: i64,
    /// Where the release stands, in one word. Healthy means that no release is in flight and the workload serves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// What is happening, or why nothing is.
    pub message: String,
    /// What kubectl get and kubectl tranche list show.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overview: Option<Overview>,
    /// Ready, Reconciling and Stalled follow the phase. Protected says whether the next change would be held. The
    /// conditions ConfigStaged, Guarded, Notifying, Ordered and Supported are present only where they apply.
    pub conditions: Vec<Condition>,
    /// The workload's UID.
    #[serde(rename = "workloadUID")]
    pub workload_uid: String,
    /// When the controller saw that the workload was gone. It is absent while the workload exists.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(with = "Option<String>"))]
    pub workload_deleted_at: Option<Timestamp>,
    /// The protected DaemonSet that this one has replaced, by a rename or by being created again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaced: Option<Replaced>,
    /// The workload's pod selector, kept to find lent pods after the workload is gone.
    pub selector: String,
    /// The revision that last finished. Going back to it is a rollback.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stable_revision: Option<String>,
    /// Whether the stable revision was only inferred from the pods, and never seen on all of them. Going
    /// back to such a revision takes steps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stable_guessed: Option<bool>,
    /// The revision that was stable before the present one. Going back to it is a rollback within rollbackWindow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_stable: Option<PreviousStable>,
    /// The revision of the workload's current template.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub update_revision: Option<String>,
    /// How many pods the workload wants.
    pub replicas: usize,
    /// How many pods of any revision are ready, on nodes that are up.
    pub ready_replicas: usize,
    /// How many pods of any revision are in a crash loop, cannot start, or are unready at two minutes old or more.
    pub failing_replicas: usize,
    /// How many pods have the workload's current template.
    pub updated_replicas: usize,
    /// How many pods with the workload's current template are available.
    pub updated_available_replicas: usize,
    /// Up to ten of the nodes or pods that the release is waiting for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blockers: Vec<Finding>,
    /// The release in flight.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<Release>,
    /// Who set strategy.paused, and when. It is absent while the Rollout is not paused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pause: Option<Signal>,
    /// The release that ended last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_release: Option<Ended>,
    /// The last ten releases, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<PastRelease>,
    /// The notices that have yet to reach their webhooks, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<Notice>,
    /// The last ten revisions that failed or were aborted, newest first. None is released again until a person runs kubectl tranche recheck.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_revisions: Vec<FailedRevision>,
    /// What the controller has last seen of the staged ConfigMaps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<ConfigStatus>,
    /// The routing of requests, while a release uses it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traffic: Option<TrafficStatus>,
    /// How many nodes prepareNode has cordoned, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cordoned_nodes: Option<usize>,
    /// When the present wait began, to time the progress deadline. A step's wait for its pods is timed in release.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(with = "Option<String>"))]
    pub waiting_since: Option<Timestamp>,
    /// What is wrong with the stored status, if it could be read only in part.
    #[serde(skip)]
    pub unreadable: Option<String>,
}

/// A webhook that answers has a notice within seconds.
const OVERDUE: Span = Span::seconds(30);

impl Status {
    /// Says which webhooks have yet to take a notice that they should have had by `now`.
    pub fn overdue_notices(&self, now: Timestamp) -> Option<String> {
        let overdue = || {
            self.notices
                .iter()
                .filter(|it| Span::between(it.at, now) >= OVERDUE)
        };
        let webhooks: BTreeSet<_> = overdue().flat_map(|it| &it.to).collect();
        Some(format!(
            "The webhook {} has not taken {} notice(s), the first from {:.0}. The controller's log says why.",
            some_of(webhooks.into_iter())?,
            overdue().count(),
            overdue().next()?.at
        ))
    }

    /// The stable revision, if it was released or seen running in full.
    pub fn proven_stable(&self) -> Option<&str> {
        self.stable_revision
            .as_deref()
            .filter(|_| self.stable_guessed == Some(false))
    }

    /// Whether a workload with this hold has no stable revision, and starts its pods in steps. One that has replaced
    /// another starts them all, because its nodes have lost their agent.
    pub fn is_first_install(&self, hold: &Hold) -> bool {
        hold.first_install && self.replaced.is_none() && self.stable_revision.is_none()
    }

    pub fn set_stable(&mut self, revision: Option<&str>, proven: bool) {
        self.previous_stable
            .take_if(|_| self.stable_revision.as_deref() != revision);
        (self.stable_revision, self.stable_guessed) =
            (revision.map(String::from), revision.map(|_| !proven));
    }

    /// The revision that was stable before, while going back to it is a rollback.
    pub fn within_rollback_window(&self, window: Option<Span>, now: Timestamp) -> Option<&str> {
        let previous = self.previous_stable.as_ref()?;
        (now < window?.after(previous.replaced_at)).then_some(&previous.revision)
    }

    /// The verdict that stops the release in flight.
    pub fn standing_verdict(&self) -> Option<&FailedRevision> {
        self.verdict_on(
            &self
                .release
                .as_ref()
                .filter(|release| !release.rollback)?
                .revision,
        )
    }

    /// The reason of the phase.
    pub fn reason(&self) -> Option<Reason> {
        self.reason_of("Ready")
    }

    /// The reason of this condition, if it is one that this version knows.
    pub fn reason_of(&self, kind: &str) -> Option<Reason> {
        self.condition(kind)?.reason.parse().ok()
    }

    /// Whether the release stands at a gate that only a person opens.
    pub fn awaits_approval(&self) -> bool {
        matches!(
            self.reason(),
            Some(
                Reason::AwaitingApproval
                    | Reason::NoMatchingNodes
                    | Reason::NoPods
                    | Reason::CannotBeStaged
            )
        )
    }

    /// The verdict on this revision, if it has failed or was aborted.
    pub fn verdict_on(&self, revision: &str) -> Option<&FailedRevision> {
        self.failed_revisions
            .iter()
            .find(|verdict| verdict.revision == revision)
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions
            .iter()
            .find(|condition| condition.kind == kind)
    }

    /// Whether `next` differs in more than counts and wording. Such a change must be
    /// stored before anything is done on the strength of it; any other may wait.
    pub fn decides_differently(&self, next: &Self) -> bool {
        self.restarts_the_clock(next) || self.decisions() != next.decisions()
    }

    /// Whether `next` puts the deadline back by more than a restarted controller may forget. With
    /// no progress to show for it, as when work resumes after an outage, it could not be worked out again.
    fn restarts_the_clock(&self, next: &Self) -> bool {
        let clock = |status: &Self| {
            let release = status.release.as_ref()?;
            Some((release.progress, release.waiting_since?))
        };
        clock(self)
            .zip(clock(next))
            .is_some_and(|((reached, since), (progress, restarted))| {
                restarted > Span::seconds(if progress == reached { 1 } else { 60 }).after(since)
            })
    }

    /// A copy with its counts and its wording cleared. So a new field is stored first unless it is named here.
    fn decisions(&self) -> Self {
        let mut copy = Self {
            message: String::new(),
            blockers: Vec::new(),
            overview: None,
            ready_replicas: 0,
            failing_replicas: 0,
            unreadable: None,
            ..self.clone()
        };
        (
            copy.replicas,
            copy.updated_replicas,
            copy.updated_available_replicas,
        ) = (0, 0, 0);
        copy.conditions.iter_mut().for_each(|it| it.message.clear());
        if let Some(release) = &mut copy.release {
            release.images.clear();
            (
                release.updated_outside_steps,
                release.waiting_since,
                release.progress,
            ) = (0, None, 0);
        }
        copy
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub enum Phase {
    Healthy,
    Progressing,
    Paused,
    RollingBack,
    Degraded,
    Disabled,
}

impl Phase {
    pub const ALL: [Self; 6] = [
        Self::Healthy,
        Self::Progressing,
        Self::Paused,
        Self::RollingBack,
        Self::Degraded,
        Self::Disabled,
    ];
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// Which condition this is.
    #[serde(rename = "type")]
    pub kind: String,
    /// True, False or Unknown.
    pub status: String,
    /// The cause, in one word.
    pub reason: String,
    /// The cause, in a sentence.
    pub message: String,
    /// The generation of the object that this condition describes.
    pub observed_generation: i64,
    /// When the status last changed.
    #[cfg_attr(feature = "crd", schemars(with = "String"))]
    pub last_transition_time: Timestamp,
}
