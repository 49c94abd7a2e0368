//! A release that is stuck fails at its progress deadline, and no later.

use tranche_api::{Kind, Reason};

use super::exemptions::Exemption;
use super::knowledge::Knowledge;
use super::record::Record;
use super::rule::{Checked, require};
use super::windows;
use crate::model::{Second, timestamp};

/// For how long a release has surely been waiting for one of its own pods, with no progress.
#[derive(Default)]
pub(super) struct Stall {
    since: Option<Second>,
    /// The fewest and the most new pods that the controller may have seen available in its last pass.
    available: (usize, usize),
    /// The same for new pods that may count as soon as they exist.
    excused: (usize, usize),
    circumstances: Circumstances,
    /// Whether the stored status has a clock that runs from about `since`.
    stored: bool,
}

/// The wait starts afresh when any of these changes.
#[derive(Default, PartialEq)]
struct Circumstances {
    /// When the controller started.
    process: Second,
    release: String,
    step: (usize, String),
    gate_since: Option<jiff::Timestamp>,
    attempt: u32,
    /// The failures that the threshold has allowed.
    failures: usize,
    /// Of the Rollout and the workload.
    generations: (i64, i64),
}

impl Stall {
    pub fn note_pass(&mut self, known: Knowledge<'_>, record: Option<&Record>) {
        let pass = known.pass;
        // The planner leaves a release alone until Kubernetes has recorded the workload's generation.
        let running = |record: &&Record| {
            let release = &record.release;

            let awaits_another_object = matches!(
                record.reason,
                Some(
                    Reason::AwaitingPredecessor
                        | Reason::PredecessorFailed
                        | Reason::Queued
                        | Reason::NameTaken
                        | Reason::RoutingTraffic
                        | Reason::ConfigUnreadable
                        | Reason::StagingConfig
                        | Reason::UnstagedPods
                )
            );
            let stopped = record.condemned
                || Exemption::NoFaultOfTheRevision.applies(awaits_another_object)
                || windows::may_be(false, &pass.rollout, pass.at, known.slack)
                || known.is_paused()
                || pass.frozen
                || pass.rollout.spec.disabled;
            !(stopped || release.rollback || known.recreates())
                && pass.rollout.metadata.deletion_timestamp.is_none()
                && pass.seen.hold.is_some()
                && pass.rollout.status.observed_workload_generation == pass.seen.generation
                && release.revision == pass.target
        };
        let Some(record) = record
            .filter(running)
            .filter(|record| record.awaits_a_pod(known))
        else {
            return self.note_progress();
        };
        let release = &record.release;
        let circumstances = Circumstances {
            process: pass.started,
            release: release.id.clone(),
            step: (release.step, release.steps_digest.clone()),
            gate_since: release.gate_since,
            attempt: release.attempt,
            failures: release.slots.failures.len(),
            generations: (pass.rollout.metadata.generation, pass.seen.generation),
        };
        // The pod of an ordered StatefulSet waits for those below it. One whose stable pod was unready
        // too is waited for only until it exists.
        let ordered = pass.form.kind == Kind::StatefulSet && !pass.form.parallel;
        let (mut available, mut excused) = ((0, 0), (0, 0));
        for (node, place) in &known.ledger.places {
            for life in place
                .pods
                .iter()
                .filter(|life| ordered || life.revision == release.revision)
            {
                let slot = if known.on_nodes() { node } else { &life.name };
                available.0 += usize::from(known.is_surely_available(life));
                available.1 += usize::from(known.may_be_available(life));
                if life.revision == release.revision && record.sick.contains(slot) {
                    excused.0 += usize::from(life.timeline.surely(|_| true));
                    excused.1 += 1;
                }
            }
        }
        // A count that is known to have fallen is no progress.
        let more_are_excused = excused.0 > self.excused.0 || excused.1 > self.excused.1;
        // While a watch lags, the controller may have seen any count between the fewest and the most.
        let has_progressed = available.1 > self.available.0 || more_are_excused;
        (self.available, self.excused) = (available, excused);
        if self.since.is_none() || has_progressed || circumstances != self.circumstances {
            *self = Self {
                since: Some(pass.at),
                available,
                excused,
                circumstances,
                stored: false,
            };
        }
    }

    /// For a status that has just been stored, which may have a clock that runs from about `since`.
    pub fn note_stored(&mut self, known: Knowledge<'_>, record: Option<&Record>) {
        self.note_pass(known, record);
        let began = timestamp(self.since.unwrap_or(known.pass.at) - known.slack);
        self.stored = record.and_then(|it| it.release.waiting_since) >= Some(began);
    }

    /// A clock that was stored before keeps running.
    pub fn note_unstored(&mut self) {
        self.since.take_if(|_| !self.stored);
    }

    pub fn note_progress(&mut self) {
        self.since = None;
    }

    /// For a cluster in which nothing is happening.
    pub fn check(&self, known: Knowledge<'_>, now: Second) -> Checked {
        // Clocks blur both when the last pod became available and when the deadline falls.
        let allowed = known
            .pass
            .rollout
            .spec
            .strategy
            .canary
            .progress_deadline_seconds
            .unwrap_or(600);
        let allowed =
            Second::from(allowed) + known.pass.seen.min_ready.seconds as Second + 2 * known.slack;
        let waited = now - self.since.unwrap_or(now);
        require!(
            Deadline,
            waited <= allowed,
            "the release has been stuck for {waited}s, and {allowed}s are allowed"
        );
        Ok(())
    }
}
