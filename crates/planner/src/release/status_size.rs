//! Keeps the status small at any size of fleet. Its lists of names have a limit in bytes.

use std::collections::{HashMap, HashSet};

use tranche_api::SlotLists;

use super::slot_states::{SlotState, SlotStates};
use super::state::SlotRecords;
use crate::kind::batch::Batch;

/// The bytes for the names of chosen slots, which is room for about a thousand.
const MOST_CHOSEN: usize = 32 * 1024;
/// The bytes for each list that `trim` cuts. A node that is dropped from one is treated with more caution, not less.
const MOST_OTHERS: usize = 64 * 1024;

/// Lists these slots as chosen. If they do not all fit, sets `nodes_omitted`, so every reached slot counts as chosen.
pub(super) fn choose<'n>(slots: &mut SlotRecords, names: impl Iterator<Item = &'n str>) {
    let mut room = Room::beside_the_listed(slots);
    for name in names {
        if !slots.get(name).listed && room.take(name) {
            slots.edit(name).listed = true;
        }
    }
    slots.nodes_omitted |= room.is_full();
}

/// Whether every slot that the batch chooses is already listed, or covered by `every_node`.
pub(super) fn covers(slots: &SlotRecords, batch: &Batch) -> bool {
    slots.every_node || batch.chosen.iter().all(|name| slots.get(name).listed)
}

/// Lists the slots that a batch has chosen. If the step is too large to list, finished slots are unlisted to make room
/// for the next ones, and the batch keeps only the pod actions whose slots could be listed.
pub(super) fn choose_batch(slots: &mut SlotRecords, states: &SlotStates<'_>, batch: &mut Batch) {
    if !slots.nodes_omitted {
        choose(slots, batch.chosen.iter().map(String::as_str));
    }
    if !slots.nodes_omitted {
        return;
    }
    let slot_of: HashMap<_, _> = states
        .unreached()
        .map(|(entry, pod)| (&pod.uid, entry.name()))
        .collect();
    let in_flight = states
        .all
        .iter()
        .filter(|entry| entry.is_reached() && !entry.is_updated());
    let in_flight: HashSet<_> = in_flight.map(SlotState::name).collect();
    slots.edit_all(|name, record| record.listed &= in_flight.contains(name));
    let mut room = Room::beside_the_listed(slots);
    batch.actions.retain(|action| match action.pod() {
        Some(pod) => slot_of.get(&pod.uid).is_some_and(|name| {
            room.take(name) && !std::mem::replace(&mut slots.edit(name).listed, true)
        }),
        None => true,
    });
}

/// Cuts each of these lists of names down to `MOST_OTHERS` bytes.
pub(super) fn trim(lists: &mut SlotLists) {
    for names in [
        &mut lists.skipped,
        &mut lists.repairs,
        &mut lists.excused,
        &mut lists.forgiven,
        &mut lists.down_before,
    ] {
        let mut room = Room(Some(MOST_OTHERS));
        names.retain(|name| room.take(name));
    }
}

/// The bytes that are left. It is `None` once a name has not fitted.
struct Room(Option<usize>);

impl Room {
    /// The room that the listed slots leave of `MOST_CHOSEN`. An earlier version of Tranche may have stored more than
    /// fits, which leaves no room.
    fn beside_the_listed(slots: &SlotRecords) -> Self {
        Self(MOST_CHOSEN.checked_sub(slots.names(|it| it.listed).map(Self::size).sum()))
    }

    /// The bytes of a name with its quotes and its comma.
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
