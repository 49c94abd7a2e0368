//! Only pods that were down before a release began get it at no gate, and only once it has cured one.

use std::collections::BTreeSet;

use tranche_api::{Release, Status, Step};

use super::knowledge::{Knowledge, is_up, selects};
use super::ledger::{Life, Place, Running};
use super::record::Record;
use super::{Checked, require};

/// For how long a pod must have been ready to show that its revision works.
const SETTLED: i64 = 120;

#[derive(Default)]
pub(super) struct Outage {
    /// The nodes or replicas whose old pod may have been down as the release began.
    down: BTreeSet<String>,
    /// The stable revision, while the status says that it is down as a whole.
    stable: Option<String>,
}

impl Outage {
    pub fn as_it_begins(known: Knowledge<'_>, release: &Release) -> Self {
        let unwell = |it: &Running| it.ready_at.is_none() || it.restarts > 2;
        let down = slots(known).filter(|(_, life, may_be_down)| {
            life.revision != release.revision && (*may_be_down || life.timeline.may(unwell))
        });
        Self {
            down: down.map(|(name, ..)| name.clone()).collect(),
            stable: None,
        }
    }

    /// The claim that the stable revision is down turns rollback and pinning off, so it must be true.
    pub fn check_claim(&mut self, known: Knowledge<'_>, status: &Status) -> Checked {
        let claims = |status: &Status| status.release.iter().any(|it| it.stable_down);
        let stable = status.stable_revision.as_ref().filter(|_| claims(status));
        self.stable = stable.cloned();
        let Some(stable) = stable else {
            return Ok(());
        };
        let pods = || slots(known).filter(|(_, life, _)| life.revision == *stable);
        let lasts = |it: &Running| {
            it.ready_at
                .is_some_and(|at| at + SETTLED + known.slack <= known.pass.at)
        };
        let works =
            pods().find(|(_, life, may_be_down)| !may_be_down && life.timeline.surely(lasts));
        require!(
            Verdict,
            works.is_none(),
            "{stable} is taken to be down, although it works"
        );
        let (down, up): (Vec<_>, Vec<_>) = pods().partition(|(name, ..)| self.down.contains(*name));
        let up = up
            .iter()
            .filter(|(_, life, _)| life.timeline.surely(|_| true))
            .count();
        require!(
            Verdict,
            claims(&known.pass.rollout.status) || down.len() > up,
            "{stable} is taken to be down, although most of its pods were not"
        );
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.down.is_empty()
    }

    pub fn is_total(&self) -> bool {
        self.stable.is_some()
    }

    /// Whether a pod that is made for this node takes the place of none that works.
    pub fn covers(&self, node: &str) -> bool {
        self.is_total() || self.down.contains(node)
    }
}

/// Each pod with the name of its slot, and whether its node may be down.
fn slots(known: Knowledge<'_>) -> impl Iterator<Item = (&String, &Life, bool)> {
    let on_nodes = known.places(&Step::REST).flat_map(move |(name, place)| {
        let may_be_down = place.node.may(|node| !node.ready);
        known.pods(place).map(move |life| (name, life, may_be_down))
    });
    on_nodes.chain(known.replicas().map(|life| (&life.name, life, false)))
}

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
        !self.outage.down.is_empty()
            && slots(known).any(is_down)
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
