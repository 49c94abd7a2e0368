//! Only pods that were down before a release began get it at no gate, and only once it has cured one.

use tranche_api::Step;

use super::exemptions::Exemption;
use super::knowledge::{Knowledge, is_up, selects};
use super::ledger::{Life, Place};
use super::outage::slots;
use super::record::Record;

impl Record {
    /// Whether this old pod may go whatever the step and the budget.
    pub fn may_cure(&self, known: Knowledge<'_>, pod: &Life) -> bool {
        let is_down = |(name, life, may_be_down): (&String, &Life, bool)| {
            life.uid == pod.uid
                && (self.outage.down.contains(name)
                    || self.outage.stable.as_ref() == Some(&life.revision))
                && (may_be_down || life.timeline.may(|it| it.ready_at.is_none()))
        };
        let is_cured = |(name, life, _): (&String, &Life, bool)| {
            life.revision == self.release.revision
                && known.may_be_available(life)
                && (self.outage.down.contains(name) || known.has_replica_sets())
        };
        Exemption::AlreadyDown.applies(!self.outage.down.is_empty() && slots(known).any(is_down))
            && (slots(known).any(is_cured) || self.may_be_the_trial(known, pod))
    }

    /// One pod that is down may be tried first, where the step's selector leaves the step no way to it.
    fn may_be_the_trial(&self, known: Knowledge<'_>, pod: &Life) -> bool {
        let places = || known.places(&Step::REST);
        let is_passed_over =
            |place: &Place| place.node.may(|node| !selects(self.step(known), node));
        let was_tried = |(name, place): (&String, &Place)| {
            self.taken.contains(name)
                && self.release.slots.down_before.contains(name)
                && place.node.surely(is_up)
                && !known.may_be_unreached(place, &self.release.revision)
        };
        places().any(|(_, place)| {
            is_passed_over(place) && place.pods.iter().any(|it| it.uid == pod.uid)
        }) && !places().any(was_tried)
    }

    /// A Deployment may keep as many new pods as it has had replicas with no working old pod.
    pub fn note_cure(&mut self, known: Knowledge<'_>) {
        if !known.has_replica_sets() {
            return;
        }
        let old = known
            .replicas()
            .filter(|life| life.revision != self.release.revision);
        let (curable, others): (Vec<_>, Vec<_>) = old.partition(|life| self.may_cure(known, life));
        let staying = others
            .iter()
            .filter(|life| life.timeline.surely(|_| true))
            .count();
        let total = known.pass.seen.desired;
        let (new, (before, of)) = (total.saturating_sub(staying), self.head_start);
        if !curable.is_empty() && (of == 0 || new * of > before * total) {
            self.head_start = (new, total);
        }
    }
}
