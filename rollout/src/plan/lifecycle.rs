//! Taking charge of a workload, and letting it go.

use jiff::Timestamp;

use super::{managed, staging};
use crate::action::Action;
use crate::adapter::MOST_PODS;
use crate::api::{Phase, Rollout, Status};
use crate::cluster::Workload;
use crate::decision::{Decision, Event, StatusSummary};
use crate::kind::end_loans;
use crate::release::{boundaries, cure, lifting};
use crate::snapshot::{Fleet, Snapshot};

pub(super) fn decide(
    rollout: &Rollout,
    snapshot: &Snapshot<'_>,
    now: Timestamp,
    status: &mut Status,
    events: &mut Vec<Event>,
) -> Decision {
    let subject = &rollout.spec.workload_ref;
    let degraded = |reason, message| {
        StatusSummary::new(Phase::Degraded, reason, message)
            .with_actions(end_own_loans(rollout, snapshot))
    };
    if rollout.metadata.deletion_timestamp.is_some() {
        return finalize(rollout, snapshot);
    }
    if let Some(fault) = rollout
        .status
        .unreadable
        .as_ref()
        .filter(|_| !rollout.spec.disabled)
    {
        let message = format!(
            "The status cannot be read ({fault}), so nothing is released. Mend it, or delete this Rollout and create it again; {subject} stays held if it is."
        );
        return degraded("UnreadableStatus", message).leaving_traffic();
    }
    if snapshot.unmanaged {
        let kind = subject.kind.name();
        return degraded(
            "KindNotManaged",
            format!("Tranche is not installed for this kind. Add {kind} to the chart's kinds."),
        );
    }
    if let Some(rival) = snapshot.rival {
        return degraded(
            "Conflict",
            format!("The older Rollout {rival} already manages {subject}. Delete one of the two."),
        );
    }
    let Some(fleet) = &snapshot.fleet else {
        boundaries::give_up(now, status);
        return degraded(
            "WorkloadMissing",
            format!("Waiting for {subject} to be created."),
        );
    };
    note_workload(rollout, snapshot, fleet.workload, now, status, events);
    let stable_recovers_at = cure::review_outage(fleet, now, status);
    if rollout.spec.disabled {
        let mut decision = disable(rollout, snapshot, fleet, now, status, events);
        decision.wakes.extend(stable_recovers_at);
        return decision;
    }
    let mut decision = match fault(rollout, fleet) {
        Some((reason, message)) if fleet.workload.rolls_natively => degraded(reason, message),
        Some((reason, message)) => degraded(reason, message).leaving_traffic(),
        None => staging::decide(rollout, snapshot, fleet, now, status, events),
    };
    decision.wakes.extend(stable_recovers_at);
    // A workload takes one write per pass, and its upkeep can wait for the next.
    if decision
        .actions
        .iter()
        .all(|action| action.moves_pods() || action.is_housekeeping())
    {
        decision.actions.extend(upkeep(rollout, fleet, status));
    }
    decision
}

/// Why the workload cannot be released: a reason and a message.
fn fault(rollout: &Rollout, fleet: &Fleet<'_>) -> Option<(&'static str, String)> {
    let (subject, workload) = (&rollout.spec.workload_ref, fleet.workload);
    Some(match &workload.hold {
        _ if let Some(why) = fleet.kind.unsupported() => (
            "UnsupportedStrategy",
            format!("{subject} cannot be released in steps: {why}."),
        ),
        Some(Err(error)) => ("UnreadableHold", format!("{subject} stays held: {error}.")),
        _ if workload.desired > MOST_PODS => (
            "TooLarge",
            format!(
                "{subject} wants {} pods, and the limit is {MOST_PODS}.",
                workload.desired
            ),
        ),
        Some(_) if workload.rolls_natively => (
            "HoldBypassed",
            format!(
                "{subject} has a hold annotation, but its strategy was changed while the policy was not called, and Kubernetes is rolling it. Any edit of the strategy puts the hold back; spec.disabled ends it."
            ),
        ),
        _ => return None,
    })
}

fn upkeep(rollout: &Rollout, fleet: &Fleet<'_>, status: &Status) -> Option<Action> {
    let workload = fleet.workload;
    let lifted = workload
        .guard
        .iter()
        .any(|guard| lifting::lifts_guard(rollout, guard, status));
    let mislabelled = match &workload.label {
        // Any value opts in, and overwriting the user's own would conflict with their apply.
        Some(name) => *name != rollout.metadata.name && !workload.label_is_users,
        None => true,
    };
    workload
        .owes_handover
        .then_some(Action::TransferFields)
        .or(lifted.then_some(Action::LiftGuard))
        .or(mislabelled.then_some(Action::Label))
        .or_else(|| {
            let stable = status.proven_stable()?;
            fleet.kind.keep_stable(
                workload,
                &fleet.history,
                fleet.history.get(stable)?,
                &status.failed_revisions,
            )
        })
        // An earlier version made this hold, or a write lowered the limit while the policy was down.
        .or(
            (matches!(workload.hold, Some(Ok(_))) && workload.may_prune_history)
                .then_some(Action::KeepHistory),
        )
}

/// Notes which workload this is. A new UID is a new workload, whose revisions start over.
fn note_workload(
    rollout: &Rollout,
    snapshot: &Snapshot<'_>,
    workload: &Workload,
    now: Timestamp,
    status: &mut Status,
    events: &mut Vec<Event>,
) {
    if status.workload_uid != workload.uid {
        if !status.workload_uid.is_empty() {
            let subject = &rollout.spec.workload_ref;
            let message =
                format!("{subject} was deleted and created again, which no hold can stage.");
            events.push(Event::warning("UnheldChange", message));
        }
        boundaries::give_up(now, status);
        *status = Status {
            history: std::mem::take(&mut status.history),
            notices: std::mem::take(&mut status.notices),
            conditions: std::mem::take(&mut status.conditions),
            selector: std::mem::take(&mut status.selector),
            workload_uid: workload.uid.clone(),
            ..Status::default()
        };
    }
    // The old selector is the only way to the pods that an earlier workload left lent.
    if snapshot.stranded.is_empty() {
        status.selector = workload.selector.to_string();
    }
}

/// Lent pods, then the hold, the guard and the label: without it the policy could not end the hold. With it, the
/// policy would keep the stamp, which goes last.
fn disable(
    rollout: &Rollout,
    snapshot: &Snapshot<'_>,
    fleet: &Fleet<'_>,
    now: Timestamp,
    status: &mut Status,
    events: &mut Vec<Event>,
) -> Decision {
    let (workload, subject) = (fleet.workload, &rollout.spec.workload_ref);
    let mut actions = end_own_loans(rollout, snapshot);
    if workload.hold.is_some() {
        actions.extend(snapshot.loans.is_empty().then_some(Action::Restore));
        let message = format!("Handing {subject} back to Kubernetes.");
        return StatusSummary::new(Phase::Progressing, "Disabling", message)
            .awaiting_restore(snapshot)
            .with_actions(actions);
    }
    boundaries::end(rollout, now, status, events);
    // What runs will change unseen, so the stable revision is found again when we are back.
    status.set_stable(None, false);
    status.config = None;
    let unstamp = (!workload.stamp.is_empty()).then_some(Action::Unstamp);
    let lift = workload.guard.is_some().then_some(Action::LiftGuard);
    let unlabel = workload.label.is_some().then_some(Action::Unlabel);
    actions.extend(lift.or(unlabel).or(unstamp));
    let summary = StatusSummary::new(
        Phase::Disabled,
        "Disabled",
        format!("{subject} is left to Kubernetes."),
    );
    let mut decision = summary.with_actions(actions);
    decision.wakes.extend(
        fleet
            .target
            .and_then(|target| managed::count(fleet, target, now, status)),
    );
    decision
}

/// A deleted Rollout gives back what it took, but never ends a hold: that would roll the fleet.
fn finalize(rollout: &Rollout, snapshot: &Snapshot<'_>) -> Decision {
    let mut actions = end_own_loans(rollout, snapshot);
    let fleet = snapshot.fleet.as_ref().filter(|_| snapshot.rival.is_none());
    if actions.is_empty() && snapshot.stranded.is_empty() {
        actions.push(match fleet.map(|fleet| fleet.workload) {
            Some(workload) if workload.owes_handover => Action::TransferFields,
            Some(workload) if workload.guard.is_some() => Action::LiftGuard,
            // Without the label, the next apply could drop the stamp, and roll the fleet too.
            Some(workload)
                if workload.hold.is_none()
                    && workload.label.is_some()
                    && workload.stamp.is_empty() =>
            {
                Action::Unlabel
            }
            _ => Action::Finalize,
        });
    }
    StatusSummary::new(
        Phase::Disabled,
        "Deleting",
        "This Rollout is being deleted.".into(),
    )
    .with_actions(actions)
}

/// What the ruling Rollout has borrowed is no business of another.
fn end_own_loans(rollout: &Rollout, snapshot: &Snapshot<'_>) -> Vec<Action> {
    let loans = snapshot.loans.iter();
    end_loans(loans.filter(|loan| {
        snapshot.rival.is_none() || loan.pod.lent_to.as_ref() == Some(&rollout.metadata.uid)
    }))
}
