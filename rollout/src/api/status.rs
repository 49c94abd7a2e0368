use std::collections::BTreeSet;

use jiff::Timestamp;
#[cfg(feature = "crd")]
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::check::CheckStatus;
use super::span::Span;

/// What the controller last saw and decided. A restarted controller goes on from it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    /// The generation of the Rollout that this status describes.
    pub observed_generation: i64,
    /// The generation of the workload that this status describes.
    pub observed_workload_generation: i64,
    /// The state in one word.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// What is happening, or why nothing is.
    pub message: String,
    /// Protected, Ready, Reconciling and Stalled.
    pub conditions: Vec<Condition>,
    /// The UID of the workload.
    #[serde(rename = "workloadUID")]
    pub workload_uid: String,
    /// The workload's pod selector, kept to find lent pods after the workload is gone.
    pub selector: String,
    /// The revision that last finished. Going back to it is a rollback.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stable_revision: Option<String>,
    /// Whether that revision was only inferred from the pods, and never seen on all of them. Going
    /// back to it is then released in steps. Where this is absent, it is worked out again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stable_guessed: Option<bool>,
    /// The revision of the workload's current template.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub update_revision: Option<String>,
    /// How many pods the workload wants.
    pub replicas: usize,
    /// How many pods run the update revision.
    pub updated_replicas: usize,
    /// How many of those are available.
    pub updated_available_replicas: usize,
    /// Up to ten of the nodes or pods that the release is waiting for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blockers: Vec<Finding>,
    /// The release in flight.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<Release>,
    /// The release that ended last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_release: Option<Ended>,
    /// The last ten revisions that failed, newest first. None is released again without a retry.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_revisions: Vec<FailedRevision>,
    /// Since when Kubernetes has been awaited to record a revision, or the policy to end a hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(with = "Option<String>"))]
    pub waiting_since: Option<Timestamp>,
    /// What is wrong with the stored status, if it could be read only in part.
    #[serde(skip)]
    pub unreadable: Option<String>,
}

impl Status {
    /// The stable revision, if it was released or seen running in full.
    pub fn proven_stable(&self) -> Option<&str> {
        self.stable_revision
            .as_deref()
            .filter(|_| self.stable_guessed == Some(false))
    }

    pub(crate) fn set_stable(&mut self, revision: Option<&str>, proven: bool) {
        (self.stable_revision, self.stable_guessed) =
            (revision.map(String::from), revision.map(|_| !proven));
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions
            .iter()
            .find(|condition| condition.kind == kind)
    }

    /// Whether `next` differs in more than counts and wording. Such a change must be
    /// stored before anything is done on the strength of it; any other may wait.
    pub fn decides_differently(&self, next: &Self) -> bool {
        !self.decides_the_same(next) || self.restarts_the_clock(next)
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

    /// Every field is named, so that a new one has to be placed on one side or the other.
    fn decides_the_same(&self, other: &Self) -> bool {
        let Self {
            observed_generation,
            observed_workload_generation,
            phase,
            conditions,
            workload_uid,
            selector,
            stable_revision,
            stable_guessed,
            waiting_since,
            unreadable: _,
            update_revision,
            release,
            last_release,
            failed_revisions,
            message: _,
            replicas: _,
            updated_replicas: _,
            updated_available_replicas: _,
            blockers: _,
        } = self;
        *observed_generation == other.observed_generation
            && *observed_workload_generation == other.observed_workload_generation
            && *phase == other.phase
            && *workload_uid == other.workload_uid
            && *selector == other.selector
            && *stable_revision == other.stable_revision
            && *stable_guessed == other.stable_guessed
            && *waiting_since == other.waiting_since
            && *update_revision == other.update_revision
            && *last_release == other.last_release
            && *failed_revisions == other.failed_revisions
            && conditions
                .iter()
                .map(Condition::decision)
                .eq(other.conditions.iter().map(Condition::decision))
            && release.as_ref().map(Release::decisions)
                == other.release.as_ref().map(Release::decisions)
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
    /// The generation of the Rollout that this condition describes.
    pub observed_generation: i64,
    /// When the status last changed.
    #[cfg_attr(feature = "crd", schemars(with = "String"))]
    pub last_transition_time: Timestamp,
}

impl Condition {
    /// All but its wording.
    fn decision(&self) -> impl PartialEq {
        (
            &self.kind,
            &self.status,
            &self.reason,
            self.observed_generation,
            self.last_transition_time,
        )
    }
}

/// Something that is wrong in one place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub struct Finding {
    /// The place: a DaemonSet's node, and otherwise the pod.
    pub name: String,
    /// The pod, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    /// The node, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// What is wrong.
    pub reason: String,
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.pod, &self.node) {
            (Some(pod), Some(node)) => write!(f, "pod {pod} on node {node}"),
            (Some(pod), None) => write!(f, "pod {pod}"),
            (None, Some(node)) => write!(f, "node {node}"),
            (None, None) => write!(f, "{}", self.name),
        }?;
        write!(f, " ({})", self.reason)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct Release {
    /// The workload's UID, and its generation when this release began. It may end in a revision number.
    pub id: String,
    /// The revision that is being released.
    pub revision: String,
    /// That revision's number, which rises if the same template is released again.
    pub revision_number: i64,
    /// Whether this goes back to the stable revision, with no steps or pauses.
    pub rollback: bool,
    /// Whether it is a rollback that onFailure began.
    pub automatic: bool,
    /// When this release began.
    #[cfg_attr(feature = "crd", schemars(with = "String"))]
    pub started_at: Timestamp,
    /// The current step, counted from 1.
    pub step: usize,
    /// How many steps there are.
    pub steps: usize,
    /// The most pods that the workload has wanted in this release. A last step must cover that many
    /// to need no approval, so a fleet that shrinks opens no gate.
    pub largest_fleet: usize,
    /// A digest of the steps up to the current one, to notice an edit.
    pub steps_digest: String,
    /// How far the current step has come.
    pub stage: Stage,
    /// The name of the gate that the release stands at. An approval must repeat it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<String>,
    /// When the release reached that gate.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(with = "Option<String>"))]
    pub gate_since: Option<Timestamp>,
    /// When a timed pause ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(with = "Option<String>"))]
    pub pause_until: Option<Timestamp>,
    /// The nodes, or a StatefulSet's pods, that the steps so far have chosen. Each is listed before
    /// it is touched.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub nodes: BTreeSet<String>,
    /// Whether the chosen nodes are too many to list. Every node that has a new pod, or waits for one,
    /// then counts as chosen, and only those in flight are listed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub nodes_omitted: bool,
    /// Whether the current step has chosen every node, listed or not.
    pub every_node: bool,
    /// The nodes that were down when a step began. They are left alone and use no budget.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub skipped: BTreeSet<String>,
    /// The nodes where an unready new pod is not held against the release, as the stable pod was
    /// unready too.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub excused: BTreeSet<String>,
    /// For a Deployment, how many pods of how many were new before any step asked for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head_start: Option<[usize; 2]>,
    /// How many pods got this revision without a step choosing them, as on a node that joined.
    pub updated_outside_steps: usize,
    /// The new pods that have failed, whether or not they still exist.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Fault>,
    /// The checks of the current step.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<CheckStatus>,
    /// How often this release has been retried.
    pub attempt: u32,
    /// The causes of failure that a retry has overridden.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub overridden: BTreeSet<String>,
    /// The nodes whose new pod a retry no longer waits for, while it fails in the overridden way.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub forgiven: BTreeSet<String>,
    /// Since when the release has waited for the cluster with no progress.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(with = "Option<String>"))]
    pub waiting_since: Option<Timestamp>,
    /// The most chosen pods that have been available in this wait. Passing it is progress.
    pub progress: usize,
    /// A copy of the stable pod template, which earlier versions wrote. It is neither read nor kept.
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "crd", schemars(with = "Option<String>"))]
    pub stable_template: Ignored,
}

/// A field that may be there, and whose value is dropped.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "serde::de::IgnoredAny")]
pub struct Ignored;

impl From<serde::de::IgnoredAny> for Ignored {
    fn from(_: serde::de::IgnoredAny) -> Self {
        Self
    }
}

impl Release {
    /// All but its counts and its clock.
    pub(super) fn decisions(&self) -> impl PartialEq {
        let Self {
            id,
            revision,
            revision_number,
            rollback,
            automatic,
            started_at,
            step,
            steps,
            largest_fleet,
            steps_digest,
            stage,
            gate,
            gate_since,
            pause_until,
            nodes,
            nodes_omitted,
            every_node,
            skipped,
            excused,
            head_start,
            failures,
            checks,
            attempt,
            overridden,
            forgiven,
            stable_template: _,
            updated_outside_steps: _,
            waiting_since: _,
            progress: _,
        } = self;
        (
            (
                id,
                revision,
                revision_number,
                rollback,
                automatic,
                started_at,
            ),
            (
                step,
                steps,
                largest_fleet,
                steps_digest,
                stage,
                gate,
                gate_since,
                pause_until,
            ),
            (
                nodes,
                nodes_omitted,
                every_node,
                skipped,
                excused,
                head_start,
            ),
            (failures, checks, attempt, overridden, forgiven),
        )
    }

    /// Whether a new pod has failed in this place.
    pub fn has_failed(&self, name: &str) -> bool {
        self.failures.iter().any(|fault| fault.finding.name == name)
    }

    /// Whether a step has chosen this node.
    pub fn has_chosen(&self, name: &str) -> bool {
        self.every_node || self.nodes_omitted || self.nodes.contains(name)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub enum Stage {
    #[default]
    Replacing,
    Gate,
    Restoring,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub struct Ended {
    /// The workload's UID, and its generation when that release began.
    pub id: String,
    /// The revision that it released.
    pub revision: String,
    /// How it ended.
    pub outcome: Outcome,
    /// Whether it was a rollback that onFailure began.
    #[serde(default)]
    pub automatic: bool,
    /// Up to ten of the nodes that it skipped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub enum Outcome {
    Completed,
    RolledBack,
    HandedBack,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub struct Fault {
    /// The kind of fault, in one word.
    pub cause: String,
    #[serde(flatten)]
    pub finding: Finding,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub struct FailedRevision {
    /// The revision that failed.
    pub revision: String,
    /// A digest of its template, by which it is known if it returns under another name.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub template: String,
    /// The name of this verdict. A retry must repeat it.
    pub id: String,
    /// The kinds of fault that failed it.
    pub causes: Vec<String>,
    /// What happened, and where.
    pub message: String,
}
