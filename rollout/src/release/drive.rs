//! From a pass's intent to its actions.

use super::intent::Intent;
use super::listing;
use super::progress::Progress;
use super::rollback::{self, Rollback};
use crate::action::Action;
use crate::kind::Motion;

pub(super) fn drive<'a>(
    mut progress: Progress<'a>,
    intent: &Intent,
) -> (Progress<'a>, Vec<Action>) {
    let (mut actions, motion) = match intent {
        Intent::Replace(batch) => {
            let mut batch = batch.clone();
            let release = progress.release();
            let listed =
                release.every_node || batch.chosen.iter().all(|name| release.nodes.contains(name));
            if !listed {
                progress = progress
                    .with(|release, states| listing::choose_batch(release, states, &mut batch));
            }
            (batch.actions, Motion::Advancing)
        }
        Intent::Wait(_) => (Vec::new(), Motion::Advancing),
        Intent::Pause(_) => (Vec::new(), Motion::Paused),
        Intent::Restore => (vec![Action::Restore], Motion::Advancing),
        Intent::Stop(verdict) => match rollback::decide(&progress, verdict) {
            Rollback::Automatic(stable) => (vec![Action::Revert(stable.clone())], Motion::Failed),
            Rollback::Possible | Rollback::Unknown => (Vec::new(), Motion::Failed),
        },
    };
    let loans = &progress.scope.snapshot.loans;
    actions.extend(progress.kind().maintain(&progress.current(), motion, loans));
    (progress, actions)
}
