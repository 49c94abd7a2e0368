//! Taking charge of a workload, and letting it go.

use jiff::Timestamp;
use tranche_api::{Phase, Rollout, Status};

use super::managed;
use crate::config::staging;
use crate::decision::action::Action;
use crate::decision::contribution::{Decision, Event, StatusSummary};
use crate::kind::end_loans;
use crate::objects::Workload;
use crate::release::{begin_end, cure, verdict_override};
use crate::view::build::MOST_PODS;
use crate::view::input::{Fleet, View};

pub(crate) fn decide(
    rollout: &Rollout,
    view: &View<'_>,
    now: Timestamp,
    status: &mut Status,
    events: &mut Vec<Event>,
) -> Decision {
    let subject = &rollout.spec.workload_ref;
    let degraded = |reason, message| {
        StatusSummary::new(Phase::Degraded, reason, message)
            .with_actions(end_own_loans(rollout, view))
    };
    if rollout.metadata.deletion_timestamp.is_some() {
        return finalize(rollout, view);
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
    if view.unmanaged {
        let kind = subject.kind.name();
        return degraded(
            "KindNotManaged",
            format!("Tranche is not installed for this kind. Add {kind} to the chart's kinds."),
        );
    }
    if let Some(rival) = view.rival {
        return degraded(
            "Conflict",
            format!("The older Rollout {rival} already manages {subject}. Delete one of the two."),
        );
    }
    let Some(fleet) = &view.fleet else {
        begin_end::give_up(now, status);
        return degraded(
            "WorkloadMissing",
            format!("Waiting for {subject} to be created."),
        );
    };
    note_workload(rollout, view, fleet.workload, now, status, events);
    let stable_recovers_at = cure::review_outage(fleet, now, status);
    if rollout.spec.disabled {
        let mut decision = disable(rollout, view, fleet, now, status, events);
        decision.wakes.extend(stable_recovers_at);
        return decision;
    }
    let mut decision = match fault(rollout, fleet) {
        Some((reason, message)) if fleet.workload.rolls_natively => degraded(reason, message),
        Some((reason, message)) => degraded(reason, message).leaving_traffic(),
        None => staging::decide(rollout, view, fleet, now, status, events),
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
        .any(|guard| verdict_override::lifts_guard(rollout, guard, status));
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
    view: &View<'_>,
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
        begin_end::give_up(now, status);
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
    if view.stranded.is_empty() {
        status.selector = workload.selector.to_string();
    }
}

/// Lent pods, then the hold, the guard and the label: without it the policy could not end the hold. With it, the
/// policy would keep the stamp, which goes last.
fn disable(
    rollout: &Rollout,
    view: &View<'_>,
    fleet: &Fleet<'_>,
    now: Timestamp,
    status: &mut Status,
    events: &mut Vec<Event>,
) -> Decision {
    let (workload, subject) = (fleet.workload, &rollout.spec.workload_ref);
    let mut actions = end_own_loans(rollout, view);
    if workload.hold.is_some() {
        actions.extend(view.loans.is_empty().then_some(Action::Restore));
        let message = format!("Handing {subject} back to Kubernetes.");
        return StatusSummary::new(Phase::Progressing, "Disabling", message)
            .awaiting_restore(view)
            .with_actions(actions);
    }
    begin_end::end(rollout, now, status, events);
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
fn finalize(rollout: &Rollout, view: &View<'_>) -> Decision {
    let mut actions = end_own_loans(rollout, view);
    let fleet = view.fleet.as_ref().filter(|_| view.rival.is_none());
    if actions.is_empty() && view.stranded.is_empty() {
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
fn end_own_loans(rollout: &Rollout, view: &View<'_>) -> Vec<Action> {
    let loans = view.loans.iter();
    end_loans(loans.filter(|loan| {
        view.rival.is_none() || loan.pod.lent_to.as_ref() == Some(&rollout.metadata.uid)
    }))
}
