//! Keeps the status small at any size of fleet. Its lists of names have a limit in bytes.

use std::collections::{BTreeSet, HashMap};

use tranche_api::Release;

use super::slot_states::{SlotState, SlotStates};
use crate::kind::Batch;

/// About a thousand names.
const MOST_CHOSEN: usize = 32 * 1024;
/// A node that does not fit in one of the other lists is treated with more caution, not less.
const MOST_OTHERS: usize = 64 * 1024;

/// Lists these slots as chosen or, if they do not fit, has every reached slot count as chosen.
pub(super) fn choose<'n>(release: &mut Release, names: impl Iterator<Item = &'n str>) {
    let mut room = Room::beside(&release.nodes, MOST_CHOSEN);
    for name in names {
        if !release.nodes.contains(name) && room.take(name) {
            release.nodes.insert(name.into());
        }
    }
    release.nodes_omitted |= room.is_full();
}

/// Whether the batch chooses no slot that still has to be listed.
pub(super) fn covers(release: &Release, batch: &Batch) -> bool {
    release.every_node || batch.chosen.iter().all(|name| release.nodes.contains(name))
}

/// Lists what a batch has chosen, and cuts the batch down to the slots that are listed. In a step too
/// large to list, the slots that are done make way for those that are next.
pub(super) fn choose_batch(release: &mut Release, states: &SlotStates<'_>, batch: &mut Batch) {
    if !release.nodes_omitted {
        choose(release, batch.chosen.iter().map(String::as_str));
    }
    if !release.nodes_omitted {
        return;
    }
    let slots: HashMap<_, _> = states
        .old()
        .map(|(entry, pod)| (&pod.uid, entry.name()))
        .collect();
    let in_flight = |entry: &&SlotState<'_>| entry.is_reached() && !entry.is_updated();
    let kept = states.all.iter().filter(in_flight).map(SlotState::name);
    release.nodes = kept
        .filter(|name| release.nodes.contains(*name))
        .map(String::from)
        .collect();
    let mut room = Room::beside(&release.nodes, MOST_CHOSEN);
    batch.actions.retain(|action| match action.pod() {
        Some(_) if room.is_full() => false,
        Some(pod) => slots
            .get(&pod.uid)
            .copied()
            .is_some_and(|name| room.take(name) && release.nodes.insert(name.into())),
        None => true,
    });
}

/// Drops what does not fit from the other lists.
pub(super) fn trim(release: &mut Release) {
    for names in [
        &mut release.skipped,
        &mut release.repairs,
        &mut release.excused,
        &mut release.forgiven,
        &mut release.down_before,
    ] {
        let mut room = Room(Some(MOST_OTHERS));
        names.retain(|name| room.take(name));
    }
}

/// The bytes that are left, until a name has not fitted.
struct Room(Option<usize>);

impl Room {
    /// An earlier version may have stored more than fits.
    fn beside(names: &BTreeSet<String>, most: usize) -> Self {
        Self(most.checked_sub(names.iter().map(|name| Self::size(name)).sum()))
    }

    /// With its quotes and its comma.
    fn size(name: &str) -> usize {
        name.len() + 3
    }

    fn take(&mut self, name: &str) -> bool {
        self.0 = self.0.and_then(|left| left.checked_sub(Self::size(name)));
        !self.is_full()
    }

    fn is_full(&self) -> bool {
        self.0.is_none()
    }
}
