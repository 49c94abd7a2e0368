//! Works out which revision is the stable one when no completed release has recorded it.
//!
//! Going back to the stable revision skips every gate. So a revision that was only inferred from the pods is marked as
//! guessed, and going back to it takes steps until it has been seen running in full.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tranche_api::{PastOutcome, PreviousStable, Rollout, Status};

use crate::objects::{Pod, Revision};
use crate::view::input::Fleet;

/// Updates the stable revision of a workload that is not held, from the revisions that its pods run.
pub(crate) fn review_unheld(fleet: &Fleet<'_>, target: &Revision, status: &mut Status) {
    let running = match commonest(fleet, |_| true) {
        Some(hash)
            if !is_stable(fleet, status, &target.hash)
                && !fleet.history.are_same(hash, &target.hash) =>
        {
            hash
        }
        _ => &target.hash,
    };
    let proven = |hash: &str| grants_rollback(fleet, status, hash) || runs_in_full(fleet, hash);
    let stable = match has_failed(fleet, status, running) && !proven(running) {
        true => commonest(fleet, |pod| !has_failed(fleet, status, &pod.revision)),
        false => Some(running),
    };
    let proven = stable.is_some_and(proven);
    status.set_stable(stable, proven);
}

/// Updates the stable revision during a hold. The target's pods do not prove it stable, as they may be the canaries.
/// A first install has no stable revision until it has finished.
pub(crate) fn review_held(fleet: &Fleet<'_>, target: &Revision, status: &mut Status) {
    if fleet.workload.is_first_install(status) {
        return;
    }
    let proven = status.proven_stable().is_some();
    let stored = status
        .stable_revision
        .clone()
        .filter(|stable| proven || !has_failed(fleet, status, stable));
    let guessed = || guess(fleet, target, status).filter(|guess| !has_failed(fleet, status, guess));
    match stored.as_deref().or_else(guessed) {
        Some(stable) if fleet.history.are_same(stable, &target.hash) => {
            status.set_stable(Some(&target.hash), proven)
        }
        stable => status.set_stable(
            stable,
            proven || stable.is_some_and(|stable| runs_in_full(fleet, stable)),
        ),
    }
}

/// Within `rollbackWindow`, going back to the previous stable revision makes it the stable one again. That is undone if
/// the last release's template returns, as by an abort, before the rollback has replaced a pod.
pub(super) fn use_rollback_window(
    rollout: &Rollout,
    fleet: &Fleet<'_>,
    target: &Revision,
    now: Timestamp,
    status: &mut Status,
) {
    let window = rollout.spec.strategy.canary.rollback_window;
    let applies = status
        .within_rollback_window(window, now)
        .is_some_and(|previous| fleet.history.are_same(previous, &target.hash));
    if has_failed(fleet, status, &target.hash) {
        return;
    }
    let mut completed = status
        .history
        .iter()
        .filter(|past| past.outcome == PastOutcome::Completed);
    let last = completed
        .next()
        .filter(|past| fleet.history.are_same(&past.revision, &target.hash));
    let rollback = status
        .release
        .as_ref()
        .filter(|it| it.rollback && !fleet.history.are_same(&it.revision, &target.hash));
    if applies {
        status.set_stable(Some(&target.hash), true);
    } else if let Some((last, rollback)) = last.zip(rollback)
        && runs_in_full(fleet, &target.hash)
    {
        let previous = PreviousStable {
            revision: rollback.revision.clone(),
            replaced_at: last.ended_at,
        };
        status.set_stable(Some(&target.hash), true);
        status.previous_stable = Some(previous);
    }
}

/// Whether going to this revision is a rollback.
pub(crate) fn grants_rollback(fleet: &Fleet<'_>, status: &Status, hash: &str) -> bool {
    status
        .proven_stable()
        .is_some_and(|stable| fleet.history.are_same(stable, hash))
}

/// Whether every pod runs this revision, leaving aside the pods on nodes that are down.
pub(crate) fn runs_alone(fleet: &Fleet<'_>, hash: &str) -> bool {
    let mut up = fleet
        .pods()
        .filter(|(node, _)| node.is_none_or(|it| it.ready));
    up.all(|(_, pod)| fleet.history.are_same(&pod.revision, hash))
        && !fleet.history.lacks_a_replica_set(fleet.workload)
}

fn is_stable(fleet: &Fleet<'_>, status: &Status, hash: &str) -> bool {
    status
        .stable_revision
        .as_ref()
        .is_some_and(|stable| fleet.history.are_same(stable, hash))
}

/// Whether the revision has a verdict. A failed revision is never guessed to be the stable one, because pinning and an
/// automatic revert would spread it.
fn has_failed(fleet: &Fleet<'_>, status: &Status, hash: &str) -> bool {
    status
        .failed_revisions
        .iter()
        .any(|verdict| fleet.history.are_same(&verdict.revision, hash))
}

/// Guesses the stable revision: the commonest one that is not the target and has not failed.
/// If that revision is younger than the target, and the target is the commonest of all, the guess is the target. The
/// younger revision is then more likely a canary that was given up.
pub(crate) fn guess<'a>(
    fleet: &Fleet<'a>,
    target: &'a Revision,
    status: &Status,
) -> Option<&'a str> {
    let is_target = |hash: &str| fleet.history.are_same(hash, &target.hash);
    let other = commonest(fleet, |pod| {
        !is_target(&pod.revision) && !has_failed(fleet, status, &pod.revision)
    })?;
    let younger = fleet
        .history
        .get(other)
        .is_some_and(|other| other.created >= target.created);
    let rarer = commonest(fleet, |_| true).is_some_and(is_target);
    Some(if younger && rarer {
        &target.hash
    } else {
        other
    })
}

/// Whether the revision runs in full: every slot that is up has a pod of it, no slot that is up has another revision,
/// and more than half are ready. Not all need be ready, because a large fleet always has a few unready pods.
fn runs_in_full(fleet: &Fleet<'_>, hash: &str) -> bool {
    let live = || {
        fleet
            .slots
            .iter()
            .filter(|slot| slot.wanted && !slot.is_down())
    };
    let ready = live().filter(|slot| slot.running().any(|pod| pod.ready_since.is_some()));
    runs_alone(fleet, hash)
        && fleet.workload.desired <= fleet.wanted()
        && live().all(|slot| slot.running().next().is_some())
        && ready.count() * 2 > fleet.wanted()
}

/// The revision that most of the `counted` pods run. A tie goes to the newer revision.
fn commonest<'a>(fleet: &Fleet<'a>, counted: impl Fn(&&Pod) -> bool) -> Option<&'a str> {
    let mut pods = BTreeMap::<&str, usize>::new();
    for pod in fleet
        .slots
        .iter()
        .flat_map(|slot| slot.running())
        .filter(counted)
    {
        *pods.entry(&pod.revision).or_default() += 1;
    }
    let number = |hash| fleet.history.get(hash).map(|revision| revision.number);
    pods.into_iter()
        .max_by_key(|(hash, count)| (*count, number(hash)))
        .map(|(hash, _)| hash)
}
