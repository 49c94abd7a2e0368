//! The writes that keep a workload opted in and tidy. Any other write to the workload goes first.

use tranche_api::{Rollout, Status};
use tranche_protocol::guard::Guard;
use tranche_protocol::progress::Progress;

use super::mandate::Mandate;
use crate::decision::action::Action;
use crate::decision::contribution::Contribution;
use crate::objects::{Shape, Workload};
use crate::pass::Pass;
use crate::release::verdict_override;
use crate::view::input::Fleet;

pub(crate) fn contribute(pass: &Pass<'_>, mandate: Mandate<'_>) -> Contribution {
    let action = match mandate {
        Mandate::Release(fleet) | Mandate::Judge(fleet) | Mandate::Observe(fleet) => {
            next_write(pass.rollout, fleet, &pass.status)
        }
        Mandate::Withdraw | Mandate::Unsure => None,
    };
    Contribution {
        actions: Vec::from_iter(action),
        ..Contribution::default()
    }
}

fn next_write(rollout: &Rollout, fleet: &Fleet<'_>, status: &Status) -> Option<Action> {
    let workload = fleet.workload;
    let lifted = workload.guard.as_ref();
    let lifted = lifted.filter(|guard| verdict_override::lifts_guard(rollout, guard, status));
    // Its writer may never send the template again, so put it back, unless its source has been reverted.
    let lift = |guard: &Guard| match fleet.history.kept_out_by(guard) {
        Some(stopped) if !guard.reverted && !fleet.refuses_as_narrowing(stopped) => {
            Action::PutBack(stopped.clone(), stopped.stamp.clone())
        }
        _ => Action::LiftGuard,
    };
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
        .or(is_mislabelled.then_some(Action::Label))
        .or_else(|| lifted.map(lift))
        .or_else(keep_stable)
        .or_else(|| set_progress(workload))
        .or(may_lose_stable.then_some(Action::KeepHistory))
        .or_else(|| keep_revision(rollout, fleet, status))
}

/// Kubernetes deletes a DaemonSet's revisions with it. The stable one is kept, so that a rename can be undone.
fn keep_revision(rollout: &Rollout, fleet: &Fleet<'_>, status: &Status) -> Option<Action> {
    let stable = fleet.history.get(status.proven_stable()?)?;
    let is_due =
        rollout.spec.workload_ref.kind.has_a_pod_per_node() && fleet.workload.hold.is_none();
    (is_due && !stable.kept_by.contains(&rollout.metadata.uid))
        .then(|| Action::KeepRevision(stable.clone()))
}

/// Mends Tranche's condition in the workload's status. The policy does that as Kubernetes observes a generation, so this
/// waits until it has.
fn set_progress(workload: &Workload) -> Option<Action> {
    let guard = workload.guard.as_ref();
    let wanted = Progress::of(
        workload.hold.is_some(),
        guard,
        workload.is_applied_server_side,
    );
    let is_built_in = !matches!(workload.shape, Shape::CloneSet(_));
    (is_built_in && workload.observed && workload.progress() != wanted)
        .then_some(Action::SetProgress(wanted))
}
