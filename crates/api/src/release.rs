//! A release, as the status records it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::check::CheckStatus;
use crate::freeze::FreezeRecord;
use crate::history::Signal;
use crate::pod_checks::Baseline;
use crate::slot_lists::SlotLists;
use crate::spec::{Canary, OnFailure};

#[cfg(feature = "crd")]
use schemars::JsonSchema;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(
    rename_all = "camelCase",
    default,
    bound(deserialize = "Slots: Deserialize<'de> + Default")
)]
#[cfg_attr(
    feature = "crd",
    schemars(bound = "Slots: JsonSchema + Serialize + Default")
)]
pub struct Release<Slots = SlotLists> {
    /// The workload's UID, and its generation when this release began. It may end in a revision number.
    pub id: String,
    /// The revision that is being released.
    pub revision: String,
    /// That revision's number, which rises if the same template is released again.
    pub revision_number: i64,
    /// That revision's first ten images.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
    /// Who has approved, promoted, paused, retried or rechecked it, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub signals: Vec<Signal>,
    /// The last five freezes that stopped this release or let it through, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub freezes: Vec<FreezeRecord>,
    /// Under a policy's maxConcurrentReleases, whether this release is running or queued. It is absent for a release that
    /// needs no turn, such as one that waits for a person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<Turn>,
    /// When the controller began to remove the pods of this first install, because it had failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(with = "Option<String>"))]
    pub withdrawn_at: Option<Timestamp>,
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
    /// Whether most kubelets reported NotReady when a step began. Such nodes are then not skipped, as
    /// this revision may be their cure.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub repairing: bool,
    /// Whether the stable revision was failing when the release began, and has worked nowhere since.
    /// Nothing is then rolled back to it, and no node is pinned to it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stable_down: bool,
    /// When the release began. It is kept only while a node that had no pod then may still have none. If
    /// admission is refusing pods, such nodes get this revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(with = "Option<String>"))]
    pub bare_since: Option<Timestamp>,
    /// For a Deployment or a CloneSet, the share of the pods that became new although no step asked for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head_start: Option<[usize; 2]>,
    /// How many pods got this revision without a step choosing them, as on a node that joined.
    pub updated_outside_steps: usize,
    #[serde(flatten)]
    pub slots: Slots,
    /// The checks of the current step.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<CheckStatus>,
    /// What the checks that read pods found before this release replaced any, by a digest of what each check reads.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub baselines: BTreeMap<String, Baseline>,
    /// How often this release has been retried.
    pub attempt: u32,
    /// The causes of failure that a retry has overridden.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub overridden: BTreeSet<String>,
    /// Since when the release has waited for the cluster with no progress.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(with = "Option<String>"))]
    pub waiting_since: Option<Timestamp>,
    /// The most new pods that have been available during this wait. A higher count restarts the progress deadline.
    pub progress: usize,
    /// A copy of the stable pod template, which earlier versions wrote. It is neither read nor kept.
    #[serde(skip_serializing)]
    #[cfg_attr(feature = "crd", schemars(with = "Option<String>"))]
    pub stable_template: Ignored,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub enum Turn {
    Queued,
    Running,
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

impl<Slots> Release<Slots> {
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

    /// The same release, with what it knows of each slot in another form.
    pub fn map_slots<T>(self, convert: impl FnOnce(Slots) -> T) -> Release<T> {
        Release {
            slots: convert(self.slots),
            id: self.id,
            revision: self.revision,
            revision_number: self.revision_number,
            images: self.images,
            signals: self.signals,
            freezes: self.freezes,
            turn: self.turn,
            withdrawn_at: self.withdrawn_at,
            notified_gate: self.notified_gate,
            rollback: self.rollback,
            automatic: self.automatic,
            default_on_failure: self.default_on_failure,
            started_at: self.started_at,
            step: self.step,
            steps: self.steps,
            largest_fleet: self.largest_fleet,
            began_empty: self.began_empty,
            steps_digest: self.steps_digest,
            stage: self.stage,
            gate: self.gate,
            gate_since: self.gate_since,
            pause_until: self.pause_until,
            restarts_digest: self.restarts_digest,
            pause_restarts: self.pause_restarts,
            repairing: self.repairing,
            stable_down: self.stable_down,
            bare_since: self.bare_since,
            head_start: self.head_start,
            updated_outside_steps: self.updated_outside_steps,
            checks: self.checks,
            baselines: self.baselines,
            attempt: self.attempt,
            overridden: self.overridden,
            waiting_since: self.waiting_since,
            progress: self.progress,
            stable_template: self.stable_template,
        }
    }

    /// What to call the pods that it replaces, and those that it makes.
    pub fn pod_words(&self) -> [&'static str; 2] {
        match self.rollback {
            true => ["abandoned", "stable"],
            false => ["old", "new"],
        }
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
    /// Whether an approval ended the hold, as it does for a Deployment whose strategy is Recreate.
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
