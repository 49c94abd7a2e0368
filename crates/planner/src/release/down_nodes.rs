//! Nodes that are down through no fault of the new revision: which ones a release skips, and which it may repair.

use std::collections::HashSet;

use super::faults;
use super::progress::{Progress, Scope};
use super::slot_states::SlotState;
use super::state::ReleaseState;
use crate::decision::action::Action;
use crate::decision::event::Event;
use crate::objects::Pod;

/// A release may skip one lost node, plus one for every 10 updated nodes. With 25 updated, it may skip 3.
const UPDATED_PER_LOST: usize = 10;

/// Clears `skipped`, `lost` and `in_repair` for each node that is Ready again, so that it rejoins the release.
pub(super) fn review(scope: Scope<'_>, release: &mut ReleaseState) {
    let (slots, rollback, started_at) = (&mut release.slots, release.rollback, release.started_at);
    let mut down = HashSet::new();
    for slot in &scope.fleet.slots {
        let is_untouched = |pod: &Pod| pod.lent_to.is_none() && !pod.was_created_since(started_at);
        if !slot.is_down() {
            // Only a node that is back stops being `lost`. A deleted one has no slot, and still counts as lost.
            if slots.get(&slot.name).lost {
                slots.edit(&slot.name).lost = false;
            }
            continue;
        }
        down.insert(&*slot.name);
        // Down nodes are normally skipped as a step begins, but a rollback has only one step. So in every pass it skips
        // each down node whose pod it has not touched, rather than wait for that node.
        if rollback && slot.running().any(is_untouched) {
            slots.edit(&slot.name).skipped = true;
        }
    }
    slots.edit_all(|name, record| {
        record.skipped &= down.contains(name);
        record.in_repair &= down.contains(name);
    });
}

/// Skips the nodes whose kubelet fell silent before it reported on the new pod. A Node looks Ready for most of a minute
/// after its kubelet dies, so a step can choose a dead node, and must then choose another.
///
/// Stopping the old pod may be what kills a node, so `UPDATED_PER_LOST` limits how many are skipped this way.
pub(super) fn skip_lost<'a>(progress: Progress<'a>, events: &mut Vec<Event>) -> Progress<'a> {
    let (release, states) = (progress.release(), progress.states());
    let is_lost = |entry: &&SlotState<'_>| {
        entry.is_reached()
            && faults::blamed_node(&progress, entry).is_some_and(|node| node.complaint.is_none())
            && states.new_pod(entry.slot).is_none_or(|pod| pod.unreported)
            && !release.slots.has_failed(entry.name())
    };
    let lost: Vec<_> = states
        .all
        .iter()
        .filter(is_lost)
        .map(SlotState::name)
        .collect();
    // In a rollback, only nodes whose pod was replaced count as updated. A stable pod that was there all along does not
    // show that a node survives having the bad pod stopped.
    let is_ours = |pod: &Pod| !release.rollback || pod.was_created_since(release.started_at);
    let updated = states.all.iter();
    let updated = updated.filter(|entry| entry.is_updated() && entry.slot.running().all(is_ours));
    if lost.is_empty()
        || release.slots.names(|it| it.lost).count() + lost.len()
            > 1 + updated.count() / UPDATED_PER_LOST
    {
        return progress;
    }
    events.extend(lost.iter().map(|name| {
        let message = format!("The kubelet of {name} went silent before it started the new pod, so the step takes another node.");
        Event::warning("NodeSkipped", message)
    }));
    progress.with(|release, _| {
        for name in lost {
            let record = release.slots.edit(name);
            (record.listed, record.skipped, record.lost) = (false, true, true);
        }
    })
}

/// Skips the nodes that have died with their old pod in place. Until they are skipped they use up budget, because many
/// nodes dying at once may be this release's doing.
pub(super) fn skip_dead(progress: Progress<'_>) -> Progress<'_> {
    skip(progress, |entry, _| entry.is_stranded())
}

/// At the progress deadline, skips the nodes that have died with their old pod in place.
/// Also skips the nodes that a repair has not helped, if the step takes every node and some new pod is available. In a
/// smaller step those nodes stay counted, because they already have the new pod.
pub(super) fn skip_overdue(progress: Progress<'_>) -> Progress<'_> {
    let works = progress.release().slots.every_node
        && progress.states().all.iter().any(SlotState::is_updated);
    skip(progress, |entry, release| {
        entry.is_stranded() || works && release.slots.get(entry.name()).in_repair
    })
}

fn skip(
    progress: Progress<'_>,
    test: impl Fn(&SlotState<'_>, &ReleaseState) -> bool,
) -> Progress<'_> {
    progress.with(|release, states| {
        for entry in &states.all {
            if test(entry, release) {
                release.slots.edit(entry.name()).skipped = true;
            }
        }
    })
}

/// Marks a node as `in_repair` if it is NotReady when one of `actions` takes its old pod.
pub(super) fn note_repairs<'a>(progress: Progress<'a>, actions: &[Action]) -> Progress<'a> {
    if !progress.release().repairing {
        return progress;
    }
    progress.with(|release, states| {
        let down = states.old().filter(|(entry, _)| entry.repairable);
        let taken = down.filter(|(_, pod)| actions.iter().any(|action| action.pod() == Some(pod)));
        taken.for_each(|(entry, _)| release.slots.edit(entry.name()).in_repair = true);
    })
}
