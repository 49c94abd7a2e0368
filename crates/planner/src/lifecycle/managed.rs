//! A workload that the Rollout is in charge of: idle, waiting for its revision, or in a release.

use jiff::Timestamp;
use tranche_api::{Outcome, Phase, Rollout, Status};
use tranche_protocol::text::digest;

use super::{native_update, outage};
use crate::decision::action::Action;
use crate::decision::contribution::{Decision, Event, StatusSummary};
use crate::kind::end_loans;
use crate::objects::Revision;
use crate::release::progress::Scope;
use crate::release::{self, begin_end, signals, stable, verdict_override};
use crate::report::cautions;
use crate::view::input::{Fleet, View};

/// What staged config has a release wait for. A rollback waits for neither.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ConfigWait {
    None,
    Draft,
    UnstagedPods,
}

pub(crate) fn decide(
    rollout: &Rollout,
    view: &View<'_>,
    fleet: &Fleet<'_>,
    config_wait: ConfigWait,
    now: Timestamp,
    status: &mut Status,
    events: &mut Vec<Event>,
) -> Decision {
    verdict_override::note_guard(fleet, status);
    // No release begins for a draft, and no ReplicaSet is made.
    let goes_on = |target: &Revision| {
        status
            .release
            .as_ref()
            .is_some_and(|release| begin_end::is_of(release, target))
            || stable::grants_rollback(fleet, status, &target.hash)
    };
    if config_wait == ConfigWait::Draft
        && fleet.workload.hold.is_some()
        && !fleet.target.is_some_and(goes_on)
    {
        return await_revision(rollout, fleet, status)
            .with_actions(end_loans(&view.loans))
            .leaving_traffic();
    }
    // Pods are watched by the stored selector, which a re-created workload may not share.
    let watched = &rollout.status.selector;
    let in_view = watched.is_empty() || *watched == fleet.workload.selector.to_string();
    let Some(target) = fleet.target.filter(|_| in_view) else {
        let record = create_revision(fleet, view.taken_hashes).filter(|_| in_view);
        return await_revision(rollout, fleet, status)
            .with_actions(record)
            .leaving_traffic();
    };
    stable::migrate(fleet, status);
    let lifted = verdict_override::take(rollout, fleet, now, status, events);
    let mut decision = if fleet.workload.hold.is_none() {
        let decision = idle(rollout, fleet, target, now, status, events);
        Decision {
            actions: end_loans(&view.loans),
            ..decision
        }
    } else if holds_nothing(view, fleet, target, status) {
        let message = "The held template is the stable one, so there is nothing to release.".into();
        let summary = StatusSummary::new(Phase::Progressing, "Restoring", message);
        Decision {
            // It is the end of a hold, so it needs what a last gate does. A retry has had that.
            needs_fresh_view: !view.fresh && view.last_error.is_none(),
            ..summary
                .awaiting_restore(view)
                .with_actions([Action::Restore])
        }
    } else {
        let stored = begin_end::resume_or_begin(rollout, fleet, target, now, status, events);
        let stable = status.stable_revision.as_deref();
        let mut released = status.history.iter().filter(|past| !past.rollback);
        let scope = Scope {
            lifted: lifted.as_ref(),
            repeats: released
                .next()
                .is_none_or(|past| fleet.history.are_same(&past.revision, &target.hash)),
            rollout,
            view,
            fleet,
            stable,
            awaits_config: config_wait != ConfigWait::None,
            now,
        };
        let (release, decision) =
            release::reconcile(scope, stored, &mut status.failed_revisions, events);
        status.release = Some(release);
        // The guess may be the very revision that has just failed.
        stable::review_held(fleet, target, status);
        decision
    };
    signals::note_abort(rollout, now, status, events);
    decision.wakes.extend(count(fleet, target, now, status));
    decision
}

/// A write that only looked like a change is held too, as when a later webhook edits the template.
fn holds_nothing(view: &View<'_>, fleet: &Fleet<'_>, target: &Revision, status: &Status) -> bool {
    status.release.is_none()
        && view.loans.is_empty()
        && stable::grants_rollback(fleet, status, &target.hash)
        && stable::runs_alone(fleet, &target.hash)
}

fn await_revision(rollout: &Rollout, fleet: &Fleet<'_>, status: &Status) -> StatusSummary {
    let (generation, subject) = (fleet.workload.generation, &rollout.spec.workload_ref);
    let phase = status
        .phase
        .filter(|_| status.release.is_some())
        .unwrap_or(Phase::Progressing);
    let message = format!("Waiting for Kubernetes to record generation {generation} of {subject}.");
    StatusSummary {
        stalls_as: Some("RevisionStalled"),
        ..StatusSummary::new(phase, "AwaitingRevision", message)
    }
}

fn create_revision(fleet: &Fleet<'_>, taken: &[String]) -> Option<Action> {
    let workload = fleet.workload;
    let recorded = fleet
        .history
        .revisions
        .iter()
        .any(|revision| revision.template == workload.template);
    if !fleet.kind.needs_revision_created()
        || recorded
        || !workload.observed
        || workload.hold.is_none()
    {
        return None;
    }
    // The first hash is of the template alone, so that a revision that failed is known when it returns.
    let hashes = (0_u32..).map(|collisions| match collisions {
        0 => workload.template.digest(),
        _ => digest(&format!("{collisions}{}", workload.template.text())),
    });
    let mut free = hashes.filter(|hash| fleet.history.get(hash).is_none() && !taken.contains(hash));
    free.next().map(Action::Record)
}

fn idle(
    rollout: &Rollout,
    fleet: &Fleet<'_>,
    target: &Revision,
    now: Timestamp,
    status: &mut Status,
    events: &mut Vec<Event>,
) -> Decision {
    begin_end::end(rollout, now, status, events);
    let hash = &target.hash;
    stable::review_unheld(fleet, target, status);
    let slipped = status
        .update_revision
        .as_ref()
        .is_some_and(|seen| !fleet.history.are_same(seen, hash));
    if slipped && rollout.status.phase != Some(Phase::Disabled) {
        let message =
            format!("Revision {hash} got through without a hold, so it is not released in steps.");
        events.push(Event::warning("UnheldChange", message));
    }
    let mut message = format!("No release is in flight. The template is revision {hash}.");
    let rolled_back = status
        .last_release
        .as_ref()
        .is_some_and(|last| last.outcome == Outcome::RolledBack);
    if let Some(failed) = status.failed_revisions.first().filter(|_| rolled_back) {
        message += &format!(" {}", failed.sentence());
    }
    if rolled_back {
        message
            .extend(cautions::config_left_as_it_is(fleet.workload).map(|note| format!(" {note}")));
    }
    let outage = outage::summary(fleet, &message).map(|summary| summary.with_actions([]));
    outage
        .or_else(|| native_update::decide(rollout, fleet, target, now, status))
        .unwrap_or_else(|| StatusSummary::new(Phase::Healthy, "Idle", message).with_actions([]))
}

/// Counts the pods into the status, and says when the counts will next change by themselves.
pub(super) fn count(
    fleet: &Fleet<'_>,
    target: &Revision,
    now: Timestamp,
    status: &mut Status,
) -> Option<Timestamp> {
    let workload = fleet.workload;
    status.observed_workload_generation = workload.generation;
    status.update_revision = Some(target.hash.clone());
    (
        status.replicas,
        status.updated_replicas,
        status.updated_available_replicas,
    ) = (workload.desired, 0, 0);
    let mut next = None::<Timestamp>;
    for slot in &fleet.slots {
        let Some(pod) = slot
            .running()
            .find(|pod| fleet.history.are_same(&pod.revision, &target.hash))
        else {
            continue;
        };
        status.updated_replicas += 1;
        match pod
            .available_at(workload.min_ready)
            .filter(|_| !slot.is_down())
        {
            Some(instant) if instant <= now => status.updated_available_replicas += 1,
            Some(instant) => next = Some(next.map_or(instant, |next| next.min(instant))),
            None => {}
        }
    }
    next
}
