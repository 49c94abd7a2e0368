//! The writers that Tranche knows by name, because what they send does not tell them apart.
//!
//! The chart's `_writers.tpl` is this table for its CEL, and a test holds it to this one.

use crate::names::{MANAGER, REVERT_MANAGER, UNDO_MANAGER};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Habit {
    /// It removes a label only when it is told to. Any other writer may have sent a manifest that lacks it.
    RemovesLabelsOnPurpose,
    /// It is a documented way to opt out, which has to work whatever the webhooks do.
    OptsOut,
    /// It edits Tranche's annotations only when it is told to. Any other writer has dropped them, or has copied them
    /// from an old revision.
    EditsAnnotationsOnPurpose,
    /// It writes each ConfigMap before the workload. Unless it applies on the server side, it sends only what differs
    /// from its own manifest: nothing if that is what is stored, and never the removal of a field that it did not add.
    SendsOnlyDifferences,
    /// It can send the fields that a hold overrides as it last saw them.
    ResendsHeldValues,
    /// When it is told to wait, it passes over a Deployment that its write has left paused.
    SkipsPausedDeployments,
}

use Habit::*;

/// Each field manager, and its habits.
const KNOWN: [(&str, &[Habit]); 10] = [
    (
        MANAGER,
        &[RemovesLabelsOnPurpose, OptsOut, EditsAnnotationsOnPurpose],
    ),
    (REVERT_MANAGER, &[EditsAnnotationsOnPurpose]),
    (UNDO_MANAGER, &[EditsAnnotationsOnPurpose]),
    ("kubectl-annotate", &[EditsAnnotationsOnPurpose]),
    ("kubectl-label", &[RemovesLabelsOnPurpose, OptsOut]),
    ("kubectl-edit", &[RemovesLabelsOnPurpose]),
    ("kubectl-patch", &[RemovesLabelsOnPurpose]),
    ("helm", &[SendsOnlyDifferences, SkipsPausedDeployments]),
    ("helm-controller", &[SendsOnlyDifferences]),
    ("argocd-controller", &[ResendsHeldValues]),
];

/// Stakater's Reloader restarts a workload by setting a variable with this prefix, unless it is told to use an annotation.
pub(crate) const RELOADER_VARIABLES: &str = "STAKATER_";

impl Habit {
    fn managers(self) -> impl Iterator<Item = &'static str> {
        let known = KNOWN.into_iter();
        known.filter_map(move |(manager, habits)| habits.contains(&self).then_some(manager))
    }

    pub fn is_of(self, manager: &str) -> bool {
        self.managers().any(|it| it == manager)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chart_has_the_same_table() {
        let chart = include_str!("../../../charts/tranche/templates/_writers.tpl");
        for habit in [
            RemovesLabelsOnPurpose,
            OptsOut,
            EditsAnnotationsOnPurpose,
            SendsOnlyDifferences,
        ] {
            let managers = Vec::from_iter(habit.managers()).join("', '");
            let helper = format!("define \"tranche.writers.{habit:?}\" -}}}}\n['{managers}']\n");
            assert!(chart.contains(&helper), "the chart lacks {helper}");
        }
    }
}
