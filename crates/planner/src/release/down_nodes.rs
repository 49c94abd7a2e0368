//! Nodes that are down through no fault of the revision: which are left out, and which it may repair.

use std::collections::HashSet;

use super::faults;
use super::progress::{Progress, Scope};
use super::slot_states::SlotState;
use super::state::ReleaseState;
use crate::decision::action::Action;
use crate::decision::event::Event;
use crate::objects::Pod;

/// One node may be lost, and one more for each so many that are updated.
const UPDATED_PER_LOST: usize = 10;

/// A node that is back takes part again.
pub(super) fn review(scope: Scope<'_>, release: &mut ReleaseState) {
    let (slots, rollback, started_at) = (&mut release.slots, release.rollback, release.started_at);
    let mut down = HashSet::new();
    for slot in &scope.fleet.slots {
        let is_untouched = |pod: &Pod| pod.lent_to.is_none() && !pod.was_created_since(started_at);
        if !slot.is_down() {
            // A lost node that has been deleted since has no slot, and still counts towards the limit.
            if slots.get(&slot.name).lost {
                slots.edit(&slot.name).lost = false;
            }
            continue;
        }
        down.insert(&*slot.name);
        // A rollback has no later step at which to look again, and must not wait for a node that it did not take down.
        if rollback && slot.running().any(is_untouched) {
            slots.edit(&slot.name).skipped = true;
        }
    }
    slots.edit_all(|name, record| {
        record.skipped &= down.contains(name);
        record.in_repair &= down.contains(name);
    });
}

/// Leaves out the nodes whose kubelet fell silent before it took up the new pod. A Node looks Ready
/// for most of a minute after that, so a step can take a dead one, and must then take another.
///
/// Stopping the old pod may be what kills a node, so only a few are let go in this way.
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
    // A stable pod that was there all along does not show that a node outlives the end of a bad one.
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
        let message = format!("The kubelet of {name} went silent before it started the new pod.");
        Event::warning("NodeSkipped", message)
    }));
    progress.with(|release, _| {
        for name in lost {
            let record = release.slots.edit(name);
            (record.listed, record.skipped, record.lost) = (false, true, true);
        }
    })
}

/// Leaves out the nodes that have died with their old pod in place. Until then they use up budget,
/// as many deaths at once may be this release's doing.
pub(super) fn skip_dead(progress: Progress<'_>) -> Progress<'_> {
    skip(progress, |entry, _| entry.is_stranded())
}

/// At the deadline, so are the nodes that a repair has not helped, provided that the revision runs
/// on some other. They have the new pod, so they keep their places in a step that does not take every node.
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

/// Notes the nodes that are NotReady as these actions take their old pod.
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
