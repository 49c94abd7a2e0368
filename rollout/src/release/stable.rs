//! Which revision is the stable one, where no release has said so.
//!
//! Going back to the stable revision skips every gate. So one that was only inferred from the pods is
//! marked as guessed, and earns that right once it is seen running in full.

use std::collections::BTreeMap;

use crate::api::Status;
use crate::cluster::{Pod, Revision};
use crate::snapshot::Fleet;

/// With no hold, the stable revision follows what runs.
pub(crate) fn review_unheld(fleet: &Fleet<'_>, target: &Revision, status: &mut Status) {
    let is_stable = |hash| is_stable(fleet, status, hash);
    let running = match commonest(fleet, |_| true) {
        Some(hash) if !is_stable(&target.hash) && !fleet.history.are_same(hash, &target.hash) => {
            hash
        }
        _ => &target.hash,
    };
    let proven = is_stable(running) && !status.stable_guessed || runs_in_full(fleet, running);
    let stable = match has_failed(fleet, status, running) && !proven {
        true => commonest(fleet, |pod| !has_failed(fleet, status, &pod.revision)),
        false => Some(running),
    };
    // What was proven stays so, while the pods that are left of it are the best there is.
    let proven = proven || stable.is_some_and(is_stable) && !status.stable_guessed;
    (status.stable_revision, status.stable_guessed) =
        (stable.map(String::from), stable.is_some() && !proven);
}

/// During a hold, the target's pods prove nothing: they may be the canaries.
pub(crate) fn review_held(fleet: &Fleet<'_>, target: &Revision, status: &mut Status) {
    let failed = |guess: &String| status.stable_guessed && has_failed(fleet, status, guess);
    if status.stable_revision.as_ref().is_none_or(failed) {
        let guess = guess(fleet, target, status).filter(|guess| !has_failed(fleet, status, guess));
        (status.stable_revision, status.stable_guessed) =
            (guess.map(String::from), guess.is_some());
    }
    if is_stable(fleet, status, &target.hash) {
        status.stable_revision = Some(target.hash.clone());
    } else if let Some(guess) = status
        .stable_revision
        .as_ref()
        .filter(|_| status.stable_guessed)
    {
        status.stable_guessed = !runs_in_full(fleet, guess);
    }
}

/// Whether going to this revision is a rollback.
pub(crate) fn grants_rollback(fleet: &Fleet<'_>, status: &Status, hash: &str) -> bool {
    is_stable(fleet, status, hash) && !status.stable_guessed
}

/// Whether no pod has another revision than this one.
pub(crate) fn runs_alone(fleet: &Fleet<'_>, hash: &str) -> bool {
    let in_slots = fleet
        .slots
        .iter()
        .filter(|slot| !slot.is_down())
        .flat_map(|slot| slot.running());
    let in_sets = fleet
        .history
        .replica_sets
        .iter()
        .flat_map(|set| set.pods.iter().copied());
    in_slots
        .chain(in_sets)
        .all(|pod| fleet.history.are_same(&pod.revision, hash))
}

fn is_stable(fleet: &Fleet<'_>, status: &Status, hash: &str) -> bool {
    status
        .stable_revision
        .as_ref()
        .is_some_and(|stable| fleet.history.are_same(stable, hash))
}

/// A guess never falls on such a revision, as pinning and an automatic revert would spread it.
fn has_failed(fleet: &Fleet<'_>, status: &Status, hash: &str) -> bool {
    status
        .failed_revisions
        .iter()
        .any(|verdict| fleet.history.are_same(&verdict.revision, hash))
}

/// The commonest revision beside the target. If that is younger than the target and rarer, it is more
/// likely a canary that was given up.
fn guess<'a>(fleet: &Fleet<'a>, target: &'a Revision, status: &Status) -> Option<&'a str> {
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

/// Every slot that is up has a pod of it, none has another, and most are ready. A large fleet always
/// has a few that are not.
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

/// The revision that most of the `counted` pods run. Of equals, the newer one.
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
