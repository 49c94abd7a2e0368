//! Tells an opt-out from a write that only lacks the opt-in label.
//!
//! The controller adds the label, so a manifest seldom has it, and a PUT of that manifest drops it.
//! Admission sees a PUT and a patch alike, so the writer's field manager has to decide.

use tranche_protocol::names::ROLLOUT_LABEL;
use tranche_protocol::writers::Habit;

use crate::workload::Workload;

/// Whether a write by `manager` that drops the label of `old` means to. So does the label's
/// owner, which had it in its own manifest.
pub fn is_intended(old: &Workload, manager: Option<&str>) -> bool {
    manager.is_some_and(|manager| {
        Habit::RemovesLabelsOnPurpose.is_of(manager) || old.is_label_owned_by(manager)
    })
}

pub fn warning() -> String {
    format!(
        "this write lacks the label {ROLLOUT_LABEL}, which was kept so that changes are still \
         held. To opt out, set the Rollout's spec.disabled, or remove the label with kubectl label"
    )
}
