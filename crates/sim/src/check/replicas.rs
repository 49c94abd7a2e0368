//! Where a release stands among the pods of a Deployment or a StatefulSet, which no node ties down.

use tranche_api::{Kind, Step};
use tranche_planner::objects::Shape;
use tranche_protocol::amount::Amount;

use super::knowledge::{Knowledge, share};
use super::ledger::Life;
use super::record::Record;
use super::rule::{Checked, require};

impl<'a> Knowledge<'a> {
    /// The workload's pods, without those that a StatefulSet was scaled past. A DaemonSet has none.
    pub fn replicas(self) -> impl Iterator<Item = &'a Life> {
        let (form, seen) = (self.pass.form, &self.pass.seen);
        let pods = self.ledger.places.values().flat_map(|place| &place.pods);
        pods.filter(move |life| match form.kind {
            Kind::DaemonSet | Kind::CloneSet => false,
            Kind::Deployment => life.creator.split('/').next() == Some(&seen.uid),
            Kind::StatefulSet => {
                life.creator == seen.uid && form.index(&life.name) < Some(seen.desired)
            }
        })
    }

    /// How many pods the user's own partition keeps out of the release.
    pub fn floor(self) -> usize {
        match &self.pass.seen.shape {
            Shape::StatefulSet(ordinals) => ordinals.floor,
            _ => 0,
        }
    }

    pub fn has_replica_sets(self) -> bool {
        self.pass.form.kind == Kind::Deployment
    }

    pub fn recreates(self) -> bool {
        matches!(self.pass.seen.shape, Shape::Deployment { recreate, .. } if recreate)
    }

    pub fn is_paused(self) -> bool {
        self.pass.rollout.spec.strategy.paused
            || matches!(self.pass.seen.shape, Shape::Deployment { paused, .. } if paused)
    }

    /// How many pods the step asks for.
    pub fn quota(self, step: &Step) -> usize {
        let total = self.pass.seen.desired;
        share(step.replicas, total).min(total)
    }

    /// How many the step with this number can have, above the user's own partition.
    pub fn movable_quota(self, number: usize) -> usize {
        let movable = self.pass.seen.desired.saturating_sub(self.floor());
        self.quota(self.step(number)).min(movable)
    }

    /// How many pods may be unavailable. A percentage rounds down, but something must be able to move.
    pub fn most_unavailable(self, step: &Step) -> usize {
        let (budget, total) = (self.pass.seen.budget, self.pass.seen.desired);
        let most = match step.max_unavailable.unwrap_or(budget.max_unavailable) {
            Amount::Count(count) => count as usize,
            Amount::Percent(percent) => total * percent as usize / 100,
        };
        most.max((share(budget.max_surge, total) == 0).into())
    }

    /// A pod that a finished release of `target` would have replaced.
    pub fn old_replica(self, target: &str) -> Option<&'a String> {
        let frozen = |life: &Life| {
            self.pass.form.kind == Kind::StatefulSet
                && self.pass.form.index(&life.name) < Some(self.floor())
        };
        let mut old = self.replicas().filter(|life| life.revision != target);
        let life = old.find(|life| life.timeline.surely(|_| true) && !frozen(life))?;
        Some(&life.name)
    }
}

impl Record {
    pub fn new_replicas<'a>(&self, known: Knowledge<'a>) -> impl Iterator<Item = &'a Life> {
        let replicas = known.replicas();
        replicas.filter(|life| life.revision == self.release.revision)
    }

    /// The new pods that the release answers for.
    pub fn watched_replicas<'a>(&self, known: Knowledge<'a>) -> impl Iterator<Item = &'a Life> {
        self.new_replicas(known).filter(move |life| {
            (known.pass.form.kind == Kind::Deployment || self.taken.contains(&life.name))
                && !self.sick.contains(&life.name)
        })
    }

    /// A rollback does not answer for the pods of its revision that were unready before it began, nor
    /// does a retry.
    pub fn note_unready_survivors(&mut self, known: Knowledge<'_>) {
        let unready = self
            .new_replicas(known)
            .filter(|life| life.timeline.may(|state| state.ready_at.is_none()));
        let unready: Vec<_> = unready.map(|life| life.name.clone()).collect();
        self.sick.extend(unready);
    }

    pub fn check_quota(&self, known: Knowledge<'_>, number: usize) -> Checked {
        let quota = known.movable_quota(number);
        let good = self.new_replicas(known).filter(|life| {
            known.may_be_available(life)
                || self.is_tolerated(known, &life.name)
                || self.sick.contains(&life.name)
        });
        let good = good.count();
        require!(
            Gate,
            good >= quota,
            "step {number} ends with {good} of {quota} pods"
        );
        Ok(())
    }

    pub fn check_watched_replicas(&self, known: Knowledge<'_>) -> Checked {
        for life in self.watched_replicas(known) {
            require!(
                Gate,
                self.is_tolerated(known, &life.name)
                    || known.may_be_available(life)
                    || !life.timeline.surely(|_| true),
                "the release moves on while the new {} is unavailable",
                life.name
            );
        }
        Ok(())
    }
}
