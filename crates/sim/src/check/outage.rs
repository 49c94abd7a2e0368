//! Which pods were down before a release began.

use std::collections::BTreeSet;

use tranche_api::{Release, Status, Step};

use super::knowledge::Knowledge;
use super::ledger::{Life, Running};
use super::rule::{Checked, require};

/// For how long a pod must have been ready to show that its revision works.
pub(super) const SETTLED: i64 = 120;

#[derive(Default)]
pub(super) struct Outage {
    /// The nodes or replicas whose old pod may have been down as the release began.
    pub down: BTreeSet<String>,
    /// The stable revision, while the status says that it is down as a whole.
    pub stable: Option<String>,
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
        let crowded_out = known
            .ledger
            .places
            .values()
            .flat_map(|place| &place.crowded_out);
        let crowded_out =
            crowded_out.filter(|(_, of, last)| of == stable && last.ready_at.is_none());
        require!(
            Verdict,
            claims(&known.pass.rollout.status) || down.len() + crowded_out.count() > up,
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
pub(super) fn slots(known: Knowledge<'_>) -> impl Iterator<Item = (&String, &Life, bool)> {
    let on_nodes = known.places(&Step::REST).flat_map(move |(name, place)| {
        let may_be_down = place.node.may(|node| !node.ready);
        known.pods(place).map(move |life| (name, life, may_be_down))
    });
    on_nodes.chain(known.replicas().map(|life| (&life.name, life, false)))
}
