//! A release stops, even mid-step, while a person has paused it or its config has yet to be staged.
//! A rollback is never paused.

use tranche_api::Reason;

use super::gate::{Awaited, Gate};
use crate::release::progress::Progress;

pub(crate) fn gate(progress: &Progress<'_>) -> Gate {
    let detail = if progress.release().rollback {
        return Gate::Open;
    } else if progress.scope.rollout.spec.strategy.paused {
        "paused by spec.strategy.paused"
    } else if progress.kind().is_paused() {
        "the workload itself is paused (kubectl rollout resume)"
    } else if progress.scope.awaits_config {
        "waiting for its config to be staged"
    } else {
        return Gate::Open;
    };
    Gate::wait(Awaited::Person, Reason::Paused, detail)
}
