//! Whether a Rollout is in charge of its workload.

use tranche_api::{Phase, Reason, Rollout};

use super::mandate::Mandate;
use super::{leaving, succession};
use crate::decision::action::Action;
use crate::decision::contribution::Contribution;
use crate::decision::summary::Summary;
use crate::objects::Pod;
use crate::pass::Pass;
use crate::release::{begin_end, cure};
use crate::report::counts;
use crate::view::build::MOST_PODS;
use crate::view::input::Fleet;

pub(crate) fn review<'a>(pass: &mut Pass<'a>) -> (Mandate<'a>, Contribution) {
    let (mandate, mut own) = decide(pass);
    if let Some(fleet) = &pass.view.fleet {
        own.wakes
            .extend(cure::review_outage(fleet, pass.now, &mut pass.status));
    }
    let view = pass.view;
    let stranded = view
        .stranded
        .iter()
        .map(|pod| Action::Delete((*pod).clone()));
    own.actions.splice(0..0, stranded);
    // Deleting a stranded pod needs a fresh view if the pod may have been orphaned on purpose. The workload's watch can
    // show the workload gone before the pods' watch shows its pods orphaned.
    let uid = view.fleet.as_ref().map(|fleet| &fleet.workload.uid);
    let may_be_orphaned = |pod: &&Pod| uid.is_none() || pod.owner.as_ref() != uid;
    own.needs_fresh_view = !view.fresh && view.stranded.iter().any(may_be_orphaned);
    (mandate, own)
}

fn decide<'a>(pass: &mut Pass<'a>) -> (Mandate<'a>, Contribution) {
    let (rollout, view) = (pass.rollout, pass.view);
    let subject = &rollout.spec.workload_ref;
    let degraded = |reason, message: String| {
        Contribution::new(
            Summary::new(Phase::Degraded, reason, message),
            leaving::end_own_loans(rollout, view),
        )
    };
    if view.fleet.is_none() || view.rival.is_some() {
        counts::clear(&mut pass.status);
    }
    if view.fleet.is_none() && !view.unmanaged && !pass.status.workload_uid.is_empty() {
        pass.status.workload_deleted_at.get_or_insert(pass.now);
    }
    if rollout.metadata.deletion_timestamp.is_some() {
        return (Mandate::Withdraw, leaving::finalize(rollout, view));
    }
    if let Some(fault) = rollout
        .status
        .unreadable
        .as_ref()
        .filter(|_| !rollout.spec.disabled)
    {
        let message = format!(
            "The status cannot be read ({fault}), so nothing is released. Mend it, or delete this Rollout and create it again. A change to {subject} stays held meanwhile."
        );
        return (Mandate::Unsure, degraded(Reason::UnreadableStatus, message));
    }
    let stands_by = |reason, message: String| {
        Contribution::new(
            Summary::new(Phase::Disabled, reason, message),
            leaving::end_own_loans(rollout, view),
        )
    };
    if let Some(heir) = view.rival.filter(|_| rollout.policy().is_some()) {
        let message = format!("The hand-written Rollout {heir} manages {subject} from now on.");
        return (Mandate::Withdraw, stands_by(Reason::HandedOver, message));
    }
    if view.unmanaged {
        let kind = subject.kind.name();
        let message =
            format!("Tranche is not installed for this kind. Add {kind} to the chart's kinds.");
        return (Mandate::Withdraw, degraded(Reason::KindNotManaged, message));
    }
    if let Some(rival) = view.rival {
        let message =
            format!("The older Rollout {rival} already manages {subject}. Delete one of the two.");
        return (Mandate::Withdraw, degraded(Reason::Conflict, message));
    }
    if let Some(summary) = view
        .outgoing
        .and_then(|outgoing| succession::take_over(pass, outgoing))
    {
        return (Mandate::Unsure, Contribution::new(summary, []));
    }
    let Some(fleet) = &view.fleet else {
        begin_end::give_up(pass.now, &mut pass.status);
        if rollout.policy().is_some() {
            let message = format!(
                "{subject} was deleted. This Rollout stays for up to an hour, for a DaemonSet that may replace it."
            );
            return (
                Mandate::Withdraw,
                stands_by(Reason::WorkloadMissing, message),
            );
        }
        let message = format!("Waiting for {subject} to be created.");
        return (
            Mandate::Withdraw,
            degraded(Reason::WorkloadMissing, message),
        );
    };
    succession::note_workload(pass, fleet);
    // Keep the stored selector while pods are stranded. It is the only way to find the pods that an
    // earlier workload left lent.
    if view.stranded.is_empty() {
        pass.status.selector = fleet.workload.selector.to_string();
    }
    if rollout.spec.disabled {
        return (Mandate::Withdraw, leaving::disable(pass, fleet));
    }
    let Some((reason, message)) = fault(rollout, fleet) else {
        return (Mandate::Release(fleet), Contribution::default());
    };
    let mandate = match fleet.workload.rolls_natively {
        true => Mandate::Observe(fleet),
        false => Mandate::Judge(fleet),
    };
    (mandate, degraded(reason, message))
}

/// Why the workload cannot be released, if it cannot.
fn fault(rollout: &Rollout, fleet: &Fleet<'_>) -> Option<(Reason, String)> {
    let (subject, workload) = (&rollout.spec.workload_ref, fleet.workload);
    Some(match &workload.hold {
        _ if let Some(why) = fleet.kind.unsupported() => (
            Reason::UnsupportedStrategy,
            format!("{subject} cannot be released in steps: {why}."),
        ),
        Some(Err(error)) => (
            Reason::UnreadableHold,
            format!("{subject} stays held: {error}."),
        ),
        _ if workload.desired > MOST_PODS => (
            Reason::TooLarge,
            format!(
                "{subject} wants {} pods, and the limit is {MOST_PODS}.",
                workload.desired
            ),
        ),
        Some(_) if workload.rolls_natively => (
            Reason::HoldBypassed,
            format!(
                "{subject} has a hold annotation, but its strategy was changed while the policy was not called, and Kubernetes is rolling it. To put the hold back, edit the workload's strategy. To end the hold, set the Rollout's spec.disabled."
            ),
        ),
        _ => return None,
    })
}
