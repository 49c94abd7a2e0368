//! A node that a step has taken is let go only if the revision cannot have run there, and few are.

use tranche_api::{Release, Step};

use super::exemptions::Exemption;
use super::knowledge::Knowledge;
use super::ledger::Life;
use super::record::Record;
use super::rule::{Checked, require};

impl Record {
    /// A node that got its lent pod back, and is no longer chosen, is as if it had never been taken.
    pub fn note_passed_over(&mut self, known: Knowledge<'_>, release: &Release) {
        for (name, place) in known.places(&Step::REST) {
            if !release.slots.has_chosen(name) && known.may_be_unreached(place, &release.revision) {
                self.taken.remove(name);
            }
        }
    }
    pub fn check_lost(&mut self, known: Knowledge<'_>, release: &Release) -> Checked {
        // A workload that has been made again can have the same revision, and the controller may not know of it yet.
        let is_new =
            |life: &&Life| life.revision == release.revision && life.creator == known.pass.seen.uid;
        let places = || known.places(&Step::REST);
        for (name, place) in places().filter(|(name, _)| release.slots.lost.contains(*name)) {
            if self.release.slots.lost.contains(name) {
                continue;
            }
            let silent = place
                .node
                .may(|node| !node.ready && node.complaint.is_none());
            let mut new = known.pods(place).filter(is_new);
            let ran = new.any(|life| life.timeline.surely(|it| !it.unreported));
            require!(
                Verdict,
                Exemption::DeadKubelet.applies(silent && !ran),
                "{name} is skipped although the revision may have brought it down"
            );
            let new = places().flat_map(|(_, place)| known.pods(place).filter(is_new));
            let available = new.filter(|life| known.may_be_available(life)).count();
            require!(
                Step,
                release.slots.lost.len() <= 1 + available / 10,
                "{:?} are skipped, with {available} nodes updated",
                release.slots.lost
            );
            self.taken.remove(name);
        }
        Ok(())
    }
}
