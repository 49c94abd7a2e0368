//! The writes that keep a workload opted in and tidy. Any other write to the workload goes first.

use tranche_api::{Rollout, Status};

use super::mandate::Mandate;
use crate::decision::action::Action;
use crate::decision::contribution::Contribution;
use crate::pass::Pass;
use crate::release::verdict_override;
use crate::view::input::Fleet;

pub(crate) fn contribute(pass: &Pass<'_>, mandate: Mandate<'_>) -> Contribution {
    let action = match mandate {
        Mandate::Release(fleet) | Mandate::Judge(fleet) | Mandate::Observe(fleet) => {
            next_write(pass.rollout, fleet, &pass.status)
        }
        Mandate::Withdraw | Mandate::Freeze => None,
    };
    Contribution {
        actions: Vec::from_iter(action),
        ..Contribution::default()
    }
}

fn next_write(rollout: &Rollout, fleet: &Fleet<'_>, status: &Status) -> Option<Action> {
    let workload = fleet.workload;
    let is_lifted = workload
        .guard
        .iter()
        .any(|guard| verdict_override::lifts_guard(rollout, guard, status));
    let is_mislabelled = match &workload.label {
        // The label opts the workload in whatever its value. Overwriting a value that the user set would
        // make their next apply conflict.
        Some(name) => *name != rollout.metadata.name && !workload.label_is_users,
        None => true,
    };
    let keep_stable = || {
        let stable = fleet.history.get(status.proven_stable()?)?;
        fleet
            .kind
            .keep_stable(workload, &fleet.history, stable, &status.failed_revisions)
    };
    // While the policy was down, a write may have lowered `revisionHistoryLimit`, so that Kubernetes
    // could prune the stable revision.
    let may_lose_stable = matches!(workload.hold, Some(Ok(_))) && workload.may_prune_history;
    (workload.owes_handover.then_some(Action::TransferFields))
        .or(is_lifted.then_some(Action::LiftGuard))
        .or(is_mislabelled.then_some(Action::Label))
        .or_else(keep_stable)
        .or(may_lose_stable.then_some(Action::KeepHistory))
}
