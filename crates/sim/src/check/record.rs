//! The checker's own account of the release in flight.

use std::collections::BTreeSet;

use tranche_api::{Reason, Release, Step};
use tranche_protocol::amount::Amount;
use tranche_protocol::selector::Selector;

use super::errors::Errors;
use super::knowledge::{Knowledge, failure, is_up, share};
use super::ledger::{Life, Place, Running};
use super::outage::Outage;
use super::rule::{Checked, require};
use crate::model::Second;

/// What the steps up to one of them take. An edit of anything else leaves a release where it is.
pub(super) type Shapes = Vec<(Amount, Option<Selector>)>;

/// A release, by its workload's UID and the generation at which it began.
pub(super) type Identity = (String, i64);

#[derive(Default)]
pub(super) struct Record {
    pub rollout: String,
    pub identity: Identity,
    /// As last stored.
    pub release: Release,
    /// The reason in the status, as last stored.
    pub reason: Option<Reason>,
    /// The stable revision in that status.
    pub stable: Option<String>,
    pub shapes: Shapes,
    /// When the release came to where it stands.
    pub since: Second,
    /// The nodes, or the ordinals by name, whose old pod the controller deleted or lent.
    pub taken: BTreeSet<String>,
    /// Those whose old pod may have been unready too.
    pub sick: BTreeSet<String>,
    /// The nodes that may have gone down or whose new pod may have failed, and the replicas that may have.
    pub blemished: BTreeSet<String>,
    pub errors: Errors,
    pub outage: Outage,
    /// The nodes whose old pod was taken while their kubelet reported NotReady.
    pub repaired: BTreeSet<String>,
    pub began: Second,
    /// At most this many pods, out of so many, were new before the steps applied.
    pub head_start: (usize, usize),
    /// Whether the status, as last stored, has its revision for the stable one.
    pub goes_back: bool,

    /// Whether the revision serves errors.
    pub erred: bool,
    /// Whether its image is missing, or its pod fits no node.
    pub cannot_start: bool,
    /// Whether the stored status has a verdict on it.
    pub condemned: bool,
    /// Whether the status being checked takes in a recheck, which begins its step again.
    pub rechecked: bool,
    /// The causes of failure that a retry has overridden.
    pub overridden: BTreeSet<String>,
}

impl Record {
    /// The step in force. A rollback has no other than the rest.
    pub fn step<'a>(&self, known: Knowledge<'a>) -> &'a Step {
        known.step(if self.release.rollback {
            0
        } else {
            self.release.step
        })
    }

    pub fn note_head_start(&mut self, known: Knowledge<'_>) {
        self.head_start = (self.new_replicas(known).count(), known.pass.seen.desired);
    }

    pub fn note_sickness(&mut self, known: Knowledge<'_>) {
        self.note_errors(known);
        self.note_cure(known);
        let may_fail = |it: &Running| failure(known, it).is_some() || it.flaps >= 3;
        for life in known.replicas() {
            let new = life.revision == self.release.revision;
            if new && life.timeline.may(may_fail) {
                self.blemished.insert(life.name.clone());
            }
            if !new
                && life.timeline.may(|state| state.ready_at.is_none())
                && !self.sick.contains(&life.name)
            {
                self.sick.insert(life.name.clone());
            }
        }
        for (name, place) in &known.ledger.places {
            let unready = |life: &Life| {
                (life.revision != self.release.revision || !self.taken.contains(name))
                    && life.timeline.may(|state| state.ready_at.is_none())
            };
            if place.pods.iter().any(unready) && !self.sick.contains(name) {
                self.sick.insert(name.clone());
            }
            let failed =
                |life: &Life| life.revision == self.release.revision && life.timeline.may(may_fail);
            let blemished = place.node.may(|node| !node.ready)
                || place.pods.iter().any(failed)
                || place.crowded_out.iter().any(|(_, revision, last)| {
                    *revision == self.release.revision && may_fail(last)
                });
            if blemished && !self.blemished.contains(name) {
                self.blemished.insert(name.clone());
            }
        }
    }

    /// Whether a check surely has something to measure.
    pub fn has_new_pod(&self, known: Knowledge<'_>) -> bool {
        let places = known
            .places(&Step::REST)
            .filter(|(_, place)| place.node.surely(is_up));
        let pods = places.flat_map(|(_, place)| known.pods(place));
        let mut pods = pods.chain(known.replicas());
        pods.any(|life| life.revision == self.release.revision && life.timeline.surely(|_| true))
    }

    /// Whether this may be one of the failures that the threshold allows.
    pub fn is_tolerated(&self, known: Knowledge<'_>, node: &str) -> bool {
        let threshold = known.pass.rollout.spec.strategy.canary.failure_threshold;
        threshold.is_some_and(|it| share(it, 100) > 0) && self.blemished.contains(node)
    }

    /// A node that the step could still take. A cordoned one may have had no room for a surge.
    pub fn left_behind<'a>(&self, known: Knowledge<'a>, step: &'a Step) -> Option<&'a String> {
        let (name, _) = known.places(step).find(|(name, place)| {
            !self.is_tolerated(known, name)
                && known.is_surely_unreached(place, &self.release.revision)
                && place.node.surely(|node| !node.cordoned)
        })?;
        Some(name)
    }

    pub fn check_goal(&self, known: Knowledge<'_>, number: usize) -> Checked {
        let (step, target) = (known.step(number), &self.release.revision);
        let places = known.places(step);
        let reached = places.filter(|(_, place)| {
            let mut pods = known.pods(place);
            pods.any(|life| life.revision == *target || life.handed_back)
                || !known.is_surely_unreached(place, target)
        });
        let (reached, goal) = (reached.count(), share(step.replicas, known.wanted(step)));
        require!(
            Gate,
            reached >= goal || self.left_behind(known, step).is_none(),
            "step {number} ends with {reached} of {goal} nodes"
        );
        Ok(())
    }

    /// A pod that the release answers for, and that has surely restarted or lost its readiness after
    /// `since`, beyond the one in a hundred that may.
    pub fn restarted<'a>(&self, known: Knowledge<'a>, since: Second) -> Option<&'a String> {
        let watched = |slot: &str| !self.sick.contains(slot) && !self.is_tolerated(known, slot);
        let places = known.places(&Step::REST).filter(|(name, place)| {
            self.taken.contains(*name)
                && watched(name)
                && place.node.surely(is_up)
                && !known.may_be_unreached(place, &self.release.revision)
        });
        let replicas = self
            .watched_replicas(known)
            .filter(|life| watched(&life.name));
        let pods = places
            .flat_map(|(_, place)| known.pods(place))
            .chain(replicas);
        let was_unready = |it: &Running| {
            it.unready_at > Some(since)
                && it.first_ready_at <= Some(self.since)
                && !self.overridden.contains("Flapping")
        };
        let mut restarted = pods.filter(|life| {
            life.revision == self.release.revision
                && life
                    .timeline
                    .surely(|it| it.restarted_at > Some(since) || was_unready(it))
        });
        let life = restarted.nth(known.wanted(&Step::REST).max(known.pass.seen.desired) / 100)?;
        Some(&life.name)
    }

    /// Whether a new pod that the release answers for is surely not available.
    pub fn awaits_a_pod(&self, known: Knowledge<'_>) -> bool {
        self.check_canaries(known, self.step(known)).is_err()
    }

    /// Whether it has taken this node, and the new pod there is surely not available.
    pub fn awaits_node<'a>(&self, known: Knowledge<'a>, name: &str, place: &'a Place) -> bool {
        self.taken.contains(name)
            && !self.sick.contains(name)
            && !self.is_tolerated(known, name)
            && !known.may_be_unreached(place, &self.release.revision)
            && known.is_surely_out(place, true)
    }

    pub fn check_canaries(&self, known: Knowledge<'_>, step: &Step) -> Checked {
        for (name, place) in known.places(step) {
            require!(
                Gate,
                !self.awaits_node(known, name, place),
                "the release moves on while the new pod on {name} is unavailable"
            );
        }
        self.check_watched_replicas(known)
    }
}
