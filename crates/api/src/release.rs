//! A release, as the status records it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::check::CheckStatus;
use crate::finding::{Evictions, Fault, Flaps, PendingError};
use crate::history::Signal;
use crate::spec::{Canary, OnFailure};

#[cfg(feature = "crd")]
use schemars::JsonSchema;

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
    /// That revision's first ten images.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
    /// Who has approved, promoted, retried or rechecked it, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub signals: Vec<Signal>,
    /// The last gate that the webhooks were told of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notified_gate: Option<String>,
    /// Whether this goes back to the stable revision, with no steps or pauses.
    pub rollback: bool,
    /// Whether it is a rollback that onFailure began.
    pub automatic: bool,
    /// What a failure does if the spec has no onFailure. A release that an earlier version began lacks
    /// this, and pauses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_on_failure: Option<OnFailure>,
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
    /// Whether the workload wanted no pod when this release began.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub began_empty: bool,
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
    /// A digest of the new pods' restarts as that pause began, to notice another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restarts_digest: Option<String>,
    /// How often the pause of this step has started again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pause_restarts: Option<u32>,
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
    /// The nodes that a step had taken, whose kubelet went silent before it started the new pod.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub lost: BTreeSet<String>,
    /// Whether most kubelets reported NotReady when a step began. Such nodes are then not skipped, as
    /// this revision may be their cure.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub repairing: bool,
    /// The nodes that were NotReady when their old pod was taken, and still are.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub repairs: BTreeSet<String>,
    /// The nodes where an unready new pod is not held against the release, as the stable pod was
    /// unready too.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub excused: BTreeSet<String>,
    /// The nodes or pods whose old pod was failing when the release began. Once this revision has
    /// cured one, it goes to the others at no gate.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub down_before: BTreeSet<String>,
    /// Whether the stable revision was failing when the release began, and has worked nowhere since.
    /// Nothing is then rolled back to it, and no node is pinned to it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stable_down: bool,
    /// When the release began, for as long as a node that had no pod then may still have none. If
    /// admission is refusing pods, such nodes get this revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(with = "Option<String>"))]
    pub bare_since: Option<Timestamp>,
    /// For a Deployment or a CloneSet, how many pods of how many are new with no step asking for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head_start: Option<[usize; 2]>,
    /// How many pods got this revision without a step choosing them, as on a node that joined.
    pub updated_outside_steps: usize,
    /// The new pods that have failed, whether or not they still exist.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Fault>,
    /// The evictions of new pods, by node or by a StatefulSet's pod.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub evictions: BTreeMap<String, Evictions>,
    /// The new pods that have lost their readiness at a gate, by node or by pod.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub flaps: BTreeMap<String, Flaps>,
    /// The errors that are within errorGraceSeconds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<PendingError>,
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
    /// The most pods that have been available in this wait, of those that it is for. Passing it is progress.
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
    /// Whether a failure of this release asks for the stable template to be put back.
    pub fn rolls_back_on_failure(&self, canary: &Canary) -> bool {
        canary.on_failure.or(self.default_on_failure) == Some(OnFailure::Rollback)
    }

    /// How many of `total` pods are new with no step asking for them.
    pub fn head_start_of(&self, total: usize) -> usize {
        let share = |[new, of]: [usize; 2]| new.saturating_mul(total).checked_div(of);
        self.head_start.and_then(share).unwrap_or(0)
    }

    /// Takes back the opening of the last gate, if it has opened.
    pub fn return_to_its_last_gate(&mut self) {
        if self.stage == Stage::Restoring {
            self.stage = Stage::Gate;
        }
    }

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
            restarts_digest,
            lost,
            repairing,
            repairs,
            errors,
            evictions,
            pause_restarts,
            signals,
            notified_gate,
            default_on_failure,
            down_before,
            stable_down,
            bare_since,
            flaps,
            began_empty,
            images: _,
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
            (restarts_digest, lost, repairing, repairs, errors),
            (evictions, pause_restarts, signals, notified_gate),
            (
                default_on_failure,
                down_before,
                stable_down,
                bare_since,
                flaps,
                began_empty,
            ),
        )
    }

    /// What to call the pods that it replaces, and those that it makes.
    pub fn pod_words(&self) -> [&'static str; 2] {
        match self.rollback {
            true => ["abandoned", "stable"],
            false => ["old", "new"],
        }
    }

    /// Whether a new pod has failed in this place.
    pub fn has_failed(&self, name: &str) -> bool {
        self.failures.iter().any(|fault| fault.finding.name == name)
    }

    /// Whether this fault is neither overridden nor recorded yet.
    pub fn counts(&self, fault: &Fault) -> bool {
        !self.overridden.contains(&fault.cause) && !self.has_failed(&fault.finding.name)
    }

    pub fn error_in(&self, name: &str) -> Option<&PendingError> {
        self.errors.iter().find(|error| error.name == name)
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
    /// Whether it was handed back by an approval, as a Deployment that is Recreate is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub approved: bool,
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
