//! A person can stop a release anywhere, mid-step too, and so can its config. Nothing stops a rollback.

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
