//! A step waits here when only a PodDisruptionBudget holds it up. That is no fault of the revision, so the progress
//! deadline does not fail the release.

use tranche_api::Reason;

use super::gate::{Awaited, Gate};
use crate::kind::Motion;
use crate::kind::batch::Batch;
use crate::release::progress::Progress;

pub(crate) fn gate(progress: &Progress<'_>, batch: &Batch) -> Gate {
    let is_idle = || {
        let loans = &progress.scope.view.loans;
        batch.actions.is_empty()
            && progress.counts().unsettled == 0
            && progress
                .kind()
                .maintain(&progress.current(), Motion::Advancing, loans)
                .is_empty()
    };
    let may_block = progress.canary().respect_disruption_budgets && is_idle();
    match may_block.then(|| obstacle(progress)).flatten() {
        Some(detail) => Gate::wait(Awaited::ExternalBlocker, Reason::DisruptionBudget, detail),
        None => Gate::Open,
    }
}

/// Why the PodDisruptionBudgets forbid deleting a pod that the step has yet to replace, as text for the status.
pub(crate) fn obstacle(progress: &Progress<'_>) -> Option<String> {
    if !progress.canary().respect_disruption_budgets {
        return None;
    }
    let step = progress.current();
    let (disruptions, due) = (step.disruption_budgets(), progress.kind().due(&step));
    let surges = progress.kind().surges(step.workload, step.spec);
    // A Deployment may also have to give up new pods that it has too many of, or those of an abandoned revision.
    let others = (due.is_empty() && progress.kind().is_resizing(&step)).then(|| step.pods());
    let pods = due
        .iter()
        .map(|(_, pod)| *pod)
        .chain(others.unwrap_or_default());
    pods.filter(|_| !surges)
        .find_map(|pod| disruptions.obstacle(pod))
}
