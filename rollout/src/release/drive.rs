//! From a pass's intent to its actions.

use super::intent::Intent;
use super::progress::Progress;
use super::rollback::{self, Rollback};
use crate::action::Action;
use crate::kind::Motion;

pub(super) fn drive(progress: &Progress<'_>, intent: &Intent) -> Vec<Action> {
    let (mut actions, motion) = match intent {
        Intent::Replace(batch) => (batch.actions.clone(), Motion::Advancing),
        Intent::Wait(_) => (Vec::new(), Motion::Advancing),
        Intent::Pause(_) => (Vec::new(), Motion::Paused),
        Intent::Restore => (vec![Action::Restore], Motion::Advancing),
        Intent::Stop(verdict) => match rollback::decide(progress, verdict) {
            Rollback::Automatic(stable) => (vec![Action::Revert(stable.clone())], Motion::Failed),
            Rollback::Possible | Rollback::Unknown => (Vec::new(), Motion::Failed),
        },
    };
    let loans = &progress.scope.snapshot.loans;
    actions.extend(progress.kind().maintain(&progress.current(), motion, loans));
    actions
}
