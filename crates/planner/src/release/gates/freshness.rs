//! A release passes a step's gates only on a view of the pods that is known to be fresh. This gate comes last, so
//! that the pods are listed once, when every other gate is open.

use tranche_api::{Release, Stage};

use super::gate::{Gate, Wait};
use crate::release::progress::Progress;

pub(super) fn gate(progress: &Progress<'_>) -> Gate {
    let scope = progress.scope;
    // A stored `Restoring` stage means that the last gate has already opened on a fresh view. The release only waits
    // for the policy to end the hold, so it needs no second list.
    let restoring = |stored: &Release| {
        let release = progress.release();
        (stored.stage, &stored.gate, stored.gate_since)
            == (Stage::Restoring, &release.gate, release.gate_since)
    };
    // A node that joins can add a step after what was the last one.
    let opened =
        progress.is_last_step() && scope.rollout.status.release.as_ref().is_some_and(restoring);
    match scope.view.fresh || opened {
        true => Gate::Open,
        false => Gate::Wait(Wait::for_fresh_view()),
    }
}
