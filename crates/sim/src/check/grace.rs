//! An error that can heal fails its pod after `errorGraceSeconds`: no sooner, and no later.

use std::collections::BTreeMap;

use super::knowledge::Knowledge;
use super::ledger::Life;
use super::record::Record;
use crate::model::Second;

#[derive(Default)]
pub(super) struct Errors {
    /// By slot, the first pass that may have seen one.
    earliest: BTreeMap<String, Second>,
    /// When the cluster was first at rest with each error.
    latest: BTreeMap<Error, Second>,
}

/// A pod's UID, and whether it lacks room. Once it has room, what stalls it is another error.
type Error = (String, bool);

fn error(life: &Life) -> Error {
    (life.uid.clone(), life.timeline.may(|it| it.unschedulable))
}

pub(super) fn grace(known: Knowledge<'_>) -> Second {
    let canary = &known.pass.rollout.spec.strategy.canary;
    canary.error_grace_seconds.unwrap_or(90).into()
}

impl Errors {
    /// Whether a clock may be running for this slot.
    pub fn is_timed(&self, slot: &str) -> bool {
        self.earliest.contains_key(slot)
    }

    /// Whether the controller has surely seen this pod stalled for all of its grace.
    pub fn has_lasted(&self, known: Knowledge<'_>, life: &Life, now: Second) -> bool {
        let since = self.latest.get(&error(life));
        since.is_some_and(|since| now - since > grace(known) + known.slack)
    }

    pub fn forget_rests(&mut self) {
        self.latest.clear();
    }
}

impl Record {
    /// Blemishes each slot whose error may have lasted.
    pub fn note_errors(&mut self, known: Knowledge<'_>) {
        let (revision, now) = (&self.release.revision, known.pass.at);
        let mut showing = Vec::new();
        for (node, place) in &known.ledger.places {
            let new = || place.pods.iter().filter(|life| life.revision == *revision);
            let stalled = new().filter(|life| life.timeline.may(|it| it.stalled));
            showing.extend(stalled.map(|life| if known.on_nodes() { node } else { &life.name }));
            let mut crowded_out = place.crowded_out.iter();
            let started = || new().any(|life| life.timeline.surely(|it| !it.unstarted));
            if crowded_out.any(|(_, of, last)| of == revision && last.stalled)
                || place.node.may(|node| node.complaint.is_some()) && !started()
            {
                showing.push(node);
            }
        }
        let stored = known.pass.rollout.status.release.iter();
        let stored = stored
            .chain([&self.release])
            .flat_map(|release| &release.slots.errors);
        let earliest = &mut self.errors.earliest;
        earliest
            .retain(|slot, _| showing.contains(&slot) || stored.clone().any(|it| it.name == *slot));
        for slot in showing {
            if now - *earliest.entry(slot.clone()).or_insert(now) + known.slack >= grace(known) {
                self.blemished.insert(slot.clone());
            }
        }
    }

    /// For a cluster in which nothing is happening, so that the controller has seen all there is.
    pub fn note_errors_at_rest(&mut self, known: Knowledge<'_>, now: Second) {
        let up = known
            .ledger
            .places
            .values()
            .filter(|place| place.node.surely(|node| node.ready));
        let pods = up.flat_map(|place| &place.pods);
        let stalled = pods.filter(|life| life.timeline.surely(|it| it.stalled));
        let since = |error: &Error| self.errors.latest.get(error).copied().unwrap_or(now);
        self.errors.latest = stalled
            .map(|life| (error(life), since(&error(life))))
            .collect();
    }
}
