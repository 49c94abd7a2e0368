//! Turns a pass's intent into its actions and its traffic routing.

use super::deadline;
use super::intent::Intent;
use super::progress::Progress;
use super::rollback::{self, Rollback};
use crate::decision::action::Action;
use crate::kind::Motion;
use crate::traffic::split::Routing;
use crate::traffic::wanted;

pub(super) fn drive(progress: &Progress<'_>, intent: &Intent) -> Vec<Action> {
    let (mut actions, motion) = match intent {
        Intent::Replace(batch) => (batch.actions.clone(), Motion::Advancing),
        Intent::Wait(_) => (Vec::new(), Motion::Advancing),
        Intent::Pause(_) => (Vec::new(), Motion::Paused),
        Intent::Restore => (vec![Action::Restore], Motion::Advancing),
        Intent::Stop(verdict) => match rollback::decide(progress, verdict) {
            Rollback::Automatic(stable) => (vec![Action::Revert(stable.clone())], Motion::Failed),
            Rollback::Pointless | Rollback::Possible | Rollback::Withdraw | Rollback::Unknown => {
                (Vec::new(), Motion::Failed)
            }
        },
    };
    let loans = &progress.scope.view.loans;
    actions.extend(progress.kind().maintain(&progress.current(), motion, loans));
    actions
}

/// The PodDisruptionBudgets under which this release is replacing pods. Other releases that share one must wait until
/// the replacements are up.
pub(super) fn budgets_in_use(
    progress: &Progress<'_>,
    intent: &Intent,
    actions: &[Action],
) -> Vec<String> {
    let takes_pods = |action: &Action| action.moves_pods() || matches!(action, Action::KeepOld(_));
    let is_replacing = matches!(intent, Intent::Replace(_)) && !deadline::is_overdue(progress);
    let budgets = progress.current().disruption_budgets();
    match is_replacing || actions.iter().any(takes_pods) {
        true => budgets.names(),
        false if progress.counts().unsettled > 0 => budgets.names_with_uncounted_disruptions(),
        false => Vec::new(),
    }
}

pub(super) fn route(progress: &Progress<'_>, intent: &Intent) -> Routing {
    let split = match intent {
        Intent::Restore => None,
        _ => wanted::split(progress, matches!(intent, Intent::Stop(_))),
    };
    split.map_or(Routing::Restored, |split| Routing::Divided(Box::new(split)))
}
