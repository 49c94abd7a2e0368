//! What happens to pods that have no stable revision, apart from the steps that start them.
//!
//! A gate must never keep a needed agent from starting, so a pod stays gated only while a release is going to reach it.
//! The pods of a first install that has failed go the other way: they are deleted, and come back gated.

use std::collections::HashSet;

use jiff::Timestamp;
use tranche_api::{Span, Status};

use super::mandate::Mandate;
use crate::decision::action::Action;
use crate::decision::contribution::{Block, Contribution};
use crate::objects::{Node, Pod};
use crate::pass::Pass;
use crate::release::rollback;
use crate::view::input::Fleet;
use crate::view::slot::Slot;

/// The bounds on how long a failed pod that came back with no gate is left to run.
const REPRIEVE: [Span; 2] = [Span::seconds(10), Span::seconds(600)];

/// A gated pod that is younger than this is not deleted yet. While the policy and the controller see different things,
/// the same pod comes back each time.
const YOUNGEST: Span = Span::seconds(5);

/// `release` is the release's contribution, whose steps may already act on a gated pod.
pub(crate) fn contribute(
    pass: &mut Pass<'_>,
    mandate: Mandate<'_>,
    release: &Contribution,
) -> Contribution {
    let view = pass.view;
    let Some(fleet) = view
        .fleet
        .as_ref()
        .filter(|_| view.rival.is_none() && !matches!(mandate, Mandate::Unsure))
    else {
        return Contribution::default();
    };
    let is_staging =
        matches!(mandate, Mandate::Release(_) | Mandate::Judge(_)) && fleet.workload.hold.is_some();
    let taken: HashSet<_> = release
        .actions
        .iter()
        .filter_map(|it| Some(&it.pod()?.uid))
        .collect();
    let mut actions: Vec<_> = fleet
        .slots
        .iter()
        .filter_map(|slot| free(fleet, &pass.status, slot, is_staging))
        .collect();
    actions.retain(|action| action.pod().is_none_or(|pod| !taken.contains(&pod.uid)));
    // No Rollout would be left to remove the gates.
    let is_leaving = pass.rollout.metadata.deletion_timestamp.is_some() && !actions.is_empty();
    let mut wakes = Vec::new();
    actions.retain(|action| match action {
        Action::Delete(pod) if pass.now < YOUNGEST.after(pod.created) => {
            wakes.push(YOUNGEST.after(pod.created));
            false
        }
        _ => true,
    });
    let mut own = Contribution {
        actions,
        wakes,
        blocks: Vec::from_iter(is_leaving.then_some(Block::Ending)),
        ..Contribution::default()
    };
    if is_staging && fleet.workload.is_first_install(&pass.status) {
        withdraw(pass, fleet, &mut own);
    }
    own
}

/// What to do about this slot's gated pod, unless it is right for the pod to wait.
fn free(fleet: &Fleet<'_>, status: &Status, slot: &Slot<'_>, is_staging: bool) -> Option<Action> {
    let pod = slot.gated?;
    let is_current = fleet
        .target
        .map(|target| fleet.history.are_same(&target.hash, &pod.revision));
    if !is_staging {
        // With the template's revision unknown, a deleted pod comes back right whatever it is.
        return Some(Action::start(pod, is_current == Some(true)));
    }
    let target = fleet.target?;
    // The view of the node may be stale, and Kubernetes would then create the same pod again at once.
    if !slot.wanted {
        return (is_current == Some(false)).then(|| Action::Delete(pod.clone()));
    }
    let release = status
        .release
        .as_ref()
        .filter(|it| it.revision == target.hash);
    let is_chosen = release.is_some_and(|it| it.slots.has_chosen(&slot.name));
    // The pod that a surge waits for was created just before the status chose its node.
    let is_surging = slot.running().any(|it| it.lent_to.is_some());
    if is_surging && is_chosen && status.standing_verdict().is_none() {
        return Some(Action::Delete(pod.clone()));
    }
    let stable = status
        .stable_revision
        .as_ref()
        .and_then(|hash| fleet.history.get(hash));
    let is_needed = slot.node.is_some_and(|node| node.complaint.is_some())
        || status.replaced.is_some() && stable.is_none();
    // A node that a step chose was Ready until the failed pod came.
    let has_failed =
        status.verdict_on(&target.hash).is_some() && status.replaced.is_none() && is_chosen;
    match stable {
        // The node fits the stable template by now, so its next pod is pinned.
        Some(_) if !slot.is_added(fleet.workload, stable) => Some(Action::Delete(pod.clone())),
        _ => (is_needed && !has_failed).then(|| Action::start(pod, is_current == Some(true))),
    }
}

/// Deletes the running pods of each revision that has a verdict, except where the node may depend on its pod.
fn withdraw(pass: &mut Pass<'_>, fleet: &Fleet<'_>, own: &mut Contribution) {
    let (now, has_failed) = (pass.now, pass.status.standing_verdict().is_some());
    let Status {
        release: Some(release),
        failed_revisions,
        ..
    } = &mut pass.status
    else {
        return;
    };
    let withdraws = rollback::withdraws(pass.rollout, release);
    release.withdrawn_at = (has_failed && withdraws).then(|| release.withdrawn_at.unwrap_or(now));
    let Some(since) = release.withdrawn_at else {
        return;
    };
    let is_bad = |pod: &&Pod| {
        failed_revisions
            .iter()
            .any(|it| fleet.history.are_same(&it.revision, &pod.revision))
    };
    let removable = fleet.slots.iter().flat_map(|slot| {
        let is_chosen = release.slots.has_chosen(&slot.name);
        slot.running().filter(move |pod| {
            !slot
                .node
                .is_some_and(|node| may_depend_on(node, pod, is_chosen))
        })
    });
    for pod in removable.filter(is_bad) {
        match due(pod, since) {
            due if due <= now => own.actions.push(Action::Withdraw(pod.clone())),
            due => own.wakes.push(due),
        }
    }
}

/// Whether the pod may be what the node waits for, or what has made it Ready, as a CNI's is.
fn may_depend_on(node: &Node, pod: &Pod, is_chosen: bool) -> bool {
    match node.complaint {
        Some(_) => !is_chosen,
        None => pod.ready_since.is_some() && node.ready_since >= Some(pod.began()),
    }
}

/// When to delete a failed pod, if that began at `since`. A pod that is younger came back with no gate, because the policy
/// did not answer for it. Each such pod gets about twice as long as the last, so that this is no loop of deletes.
fn due(pod: &Pod, since: Timestamp) -> Timestamp {
    let [shortest, longest] = REPRIEVE;
    match pod.was_created_since(since) {
        true => Span::between(since, pod.created)
            .clamp(shortest, longest)
            .after(pod.created),
        false => Timestamp::MIN,
    }
}
