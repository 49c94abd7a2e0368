//! A gate opens only on a view of the pods that is known to be fresh. It comes last, so that the pods
//! are listed once, when nothing else stands in the way.

use tranche_api::{Release, Stage};

use super::gate::{Gate, Wait};
use crate::release::progress::Progress;

pub(super) fn gate(progress: &Progress<'_>) -> Gate {
    let scope = progress.scope;
    // The last gate opened when that was stored. Only the policy is still awaited.
    let restoring = |stored: &Release| {
        let release = progress.release();
        (stored.stage, &stored.gate, stored.gate_since)
            == (Stage::Restoring, &release.gate, release.gate_since)
    };
    let opened = scope.rollout.status.release.as_ref().is_some_and(restoring);
    match scope.view.fresh || opened {
        true => Gate::Open,
        false => Gate::Wait(Wait::for_fresh_view()),
    }
}
