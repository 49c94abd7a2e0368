//! What a Rollout inherits: from the policy's Rollout that it takes over from, and from the DaemonSet that its own replaces.

use std::mem::take;

use tranche_api::{Phase, Reason, Rollout, Status};

use crate::decision::event::Event;
use crate::decision::summary::Summary;
use crate::objects::Workload;
use crate::pass::Pass;
use crate::release::{begin_end, verdict};
use crate::view::departures::Departure;
use crate::view::input::Fleet;

/// Copies the status of the `outgoing` Rollout, once that one has stopped and so has stored its last decision. Returns
/// what to report if this pass must do nothing else.
pub(super) fn take_over(pass: &mut Pass<'_>, outgoing: &Rollout) -> Option<Summary> {
    if !pass.status.workload_uid.is_empty() || outgoing.status.unreadable.is_some() {
        return None;
    }
    let message = format!(
        "Taking over from the Rollout {}, which a policy keeps.",
        outgoing.metadata.name
    );
    // The pause is part of the outgoing Rollout's spec, so it cannot be inherited.
    if outgoing.spec.strategy.paused
        && outgoing.status.release.is_some()
        && !pass.rollout.spec.strategy.paused
    {
        let message = format!(
            "{message} Its release is paused, and goes on only when you run {}.",
            outgoing.command("resume")
        );
        return Some(Summary::new(Phase::Paused, Reason::TakingOver, message));
    }
    if outgoing.status.reason() == Some(Reason::HandedOver) {
        if outgoing.status.workload_uid.is_empty() {
            return None;
        }
        // The outgoing Rollout still sends its own notices.
        pass.status = Status {
            conditions: take(&mut pass.status.conditions),
            notices: Vec::new(),
            pause: None,
            ..outgoing.status.clone()
        };
        pass.events.push(Event::normal("TookOver", message.clone()));
    }
    Some(Summary::new(
        Phase::Progressing,
        Reason::TakingOver,
        message,
    ))
}

/// Records the workload's UID. A new UID is a new workload, whose revisions start over. Its verdicts stay.
pub(super) fn note_workload(pass: &mut Pass<'_>, fleet: &Fleet<'_>) {
    let (rollout, workload, status) = (pass.rollout, fleet.workload, &mut pass.status);
    let (mut own, deleted_at) = (None, status.workload_deleted_at.take());
    if status.workload_uid != workload.uid {
        own = Departure::new(rollout, status, deleted_at.unwrap_or(workload.created))
            .filter(|it| it.is_replaced_by(workload));
        let is_staged =
            own.is_none() && matches!(&workload.hold, Some(Ok(hold)) if hold.first_install);
        if !status.workload_uid.is_empty() && !is_staged {
            let message = format!(
                "{} was deleted and created again, which no hold can stage.",
                rollout.spec.workload_ref
            );
            pass.events.push(Event::warning("UnheldChange", message));
        }
        begin_end::give_up(pass.now, status);
        *status = Status {
            history: take(&mut status.history),
            failed_revisions: take(&mut status.failed_revisions),
            pause: status.pause.take(),
            notices: take(&mut status.notices),
            conditions: take(&mut status.conditions),
            selector: take(&mut status.selector),
            workload_uid: workload.uid.clone(),
            ..Status::default()
        };
    }
    let may_replace = rollout.spec.workload_ref.kind.has_a_pod_per_node()
        && status.replaced.is_none()
        && status.last_release.is_none();
    // A first install that has failed must not start everywhere because something unrelated was deleted. But a renamed
    // agent can fail just because the old one still had its port.
    let has_failed = status.standing_verdict().is_some();
    // A doubt is enough to start gated pods, but not to tell people of a rename.
    let is_gating = workload.is_first_install(status);
    let other = || {
        (fleet
            .other_releases
            .replaced_by(&rollout.metadata.namespace, workload))
        .filter(|it| match has_failed {
            true => it.is_certain && it.is_akin_to(workload),
            false => it.is_certain || is_gating,
        })
    };
    if may_replace && let Some(departure) = own.as_ref().or_else(other) {
        note_replacement(pass, workload, departure);
    }
}

fn note_replacement(pass: &mut Pass<'_>, workload: &Workload, departure: &Departure) {
    let status = &mut pass.status;
    for old in departure.verdicts.iter().rev() {
        if status.failed_revisions.iter().all(|it| it.id != old.id) {
            verdict::remember(&mut status.failed_revisions, old.clone());
        }
    }
    // A rename usually changes the pods' labels, and so the template's digest. The pod spec still tells the change.
    let is_renamed = departure.replaced.name != workload.name;
    let (digest, change) = (
        workload.template.digest(),
        workload.template.change().filter(|_| is_renamed),
    );
    let mut verdicts = status.failed_revisions.iter_mut();
    let repeated = verdicts
        .find(|it| it.template == digest || Some(&it.change) == change.as_ref())
        .map(|verdict| {
            verdict.template.clone_from(&digest);
            format!(
                " It has a template that was stopped before. {}",
                verdict.sentence()
            )
        });
    let (subject, old) = (&pass.rollout.spec.workload_ref, &departure.replaced.name);
    let what = match *old == subject.name {
        true => format!("{subject} was deleted and created again"),
        false => format!(
            "{subject} was created as the protected DaemonSet {old} was deleted, so it is taken for a rename"
        ),
    };
    let message = format!(
        "{what}. Its pods start on every node at once.{} To go back to the template that was stable, run {}.",
        repeated.unwrap_or_default(),
        pass.rollout.command("undo")
    );
    pass.events.push(Event::warning("Replaced", message));
    status.replaced = Some(departure.replaced.clone());
}
