//! Giving a workload back, when its Rollout is disabled or deleted.

use tranche_api::{Phase, Reason, Rollout};

use crate::config::leaving_stamp;
use crate::decision::action::Action;
use crate::decision::contribution::Contribution;
use crate::decision::summary::Summary;
use crate::kind::end_loans;
use crate::pass::Pass;
use crate::release::begin_end;
use crate::report::counts;
use crate::view::input::{Fleet, View};
use crate::view::loan::Loan;

/// Hands the workload back to Kubernetes, in this order: the loans, the hold, the fields that a revert wrote, the
/// guard, the condition, the label, the stamp. The label outlasts the hold, as the policy needs the label to end the hold. The stamp
/// goes last, as the policy would put the stamp back while the label is there.
pub(super) fn disable(pass: &mut Pass<'_>, fleet: &Fleet<'_>) -> Contribution {
    let (workload, subject) = (fleet.workload, &pass.rollout.spec.workload_ref);
    let mut actions = end_own_loans(pass.rollout, pass.view);
    if workload.hold.is_some() {
        actions.extend(pass.view.loans.is_empty().then_some(Action::Restore));
        let message = format!("Handing {subject} back to Kubernetes.");
        let summary = Summary::new(Phase::Progressing, Reason::Disabling, message);
        return Contribution {
            wakes: Vec::from_iter(counts::refresh(pass, fleet)),
            ..Contribution::new(summary, actions)
        };
    }
    begin_end::end(pass);
    // The pods can now change unseen, so the stable revision is found again if the Rollout is enabled.
    pass.status.set_stable(None, false);
    let unstamp = leaving_stamp::is_due(pass, workload).then_some(Action::Unstamp);
    let lift = workload.guard.is_some().then_some(Action::LiftGuard);
    let clear = workload.progress().map(|_| Action::SetProgress(None));
    let keeps_stamp = !workload.stamp.is_empty() && unstamp.is_none();
    // An operator may send its whole template at any time, and only the policy keeps the stamp on that.
    let protects_stamp = workload.controller.is_some() && keeps_stamp;
    let unlabel = (workload.label.is_some() && !protects_stamp).then_some(Action::Unlabel);
    let transfer = workload.owes_handover.then_some(Action::TransferFields);
    let mut message = format!("{subject} is left to Kubernetes.");
    if keeps_stamp {
        message += " Its pods read their snapshots until its template or one of its ConfigMaps next changes.";
    }
    actions.extend(transfer.or(lift).or(clear).or(unlabel).or(unstamp));
    let summary = Summary::new(Phase::Disabled, Reason::Disabled, message);
    let next_count = fleet
        .target
        .and_then(|target| counts::take(pass, fleet, target));
    Contribution {
        wakes: Vec::from_iter(next_count),
        ..Contribution::new(summary, actions)
    }
}

/// A deleted Rollout gives back what it took. It never ends a hold, as Kubernetes would then roll every pod.
pub(super) fn finalize(rollout: &Rollout, view: &View<'_>) -> Contribution {
    let mut actions = end_own_loans(rollout, view);
    let fleet = view.fleet.as_ref().filter(|_| view.rival.is_none());
    if actions.is_empty() && view.stranded.is_empty() {
        actions.push(match fleet.map(|fleet| fleet.workload) {
            Some(workload) if workload.owes_handover => Action::TransferFields,
            Some(workload) if workload.guard.is_some() => Action::LiftGuard,
            Some(workload) if workload.hold.is_none() && workload.progress().is_some() => {
                Action::SetProgress(None)
            }
            // A stamped workload keeps its label, or the next apply could drop the stamp and roll every pod.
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
    Contribution::new(
        Summary::new(
            Phase::Disabled,
            Reason::Deleting,
            "This Rollout is being deleted.",
        ),
        actions,
    )
}

/// Ends every loan of a pod. If an older Rollout manages the workload, ends only this Rollout's own loans.
pub(super) fn end_own_loans(rollout: &Rollout, view: &View<'_>) -> Vec<Action> {
    let is_own = |loan: &&Loan<'_>| {
        view.rival.is_none() || loan.pod.lent_to.as_ref() == Some(&rollout.metadata.uid)
    };
    end_loans(view.loans.iter().filter(is_own))
}
