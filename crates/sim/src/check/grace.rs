//! An error that can heal fails its pod after `errorGraceSeconds`: no sooner, and no later.

use super::errors::{Error, error, grace};
use super::knowledge::Knowledge;
use super::record::Record;
use crate::model::Second;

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
