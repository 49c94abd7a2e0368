//! Each stored status: a release moves on only through open gates, and ends only when it is done.

use std::collections::{BTreeMap, BTreeSet};

use tranche_api::{Release, Rollout, Stage, Status, Step};
use tranche_protocol::names;

use super::knowledge::Knowledge;
use super::outage::Outage;
use super::record::{Identity, Record, Shapes};
use super::rule::{Checked, Violation, require};
use super::verdicts;
use crate::model::{Api, Second};

#[derive(Default)]
pub(super) struct Gates {
    record: Option<Record>,
    /// What each name of a release or of a gate meant when a user could first read it.
    meanings: BTreeMap<String, (Identity, Shapes)>,
    /// The revisions that a controller has released, or may have seen running in full.
    trusted: BTreeSet<String>,
    /// When each revision was last the stable one.
    stable_at: BTreeMap<String, Second>,
    /// When Prometheus would last have given an answer that passes.
    metric_good_at: Second,
    /// When it would last have given one that fails.
    metric_bad_at: Option<Second>,
    metric_is_bad: bool,
}

fn shapes(known: Knowledge<'_>, number: usize) -> Shapes {
    let steps = (1..=number).map(|number| known.step(number));
    steps
        .map(|step| (step.replicas, step.node_selector.clone()))
        .collect()
}

impl Gates {
    pub fn record(&mut self, known: Knowledge<'_>) -> Option<&mut Record> {
        let uid = &known.pass.rollout.metadata.uid;
        self.record.as_mut().filter(|record| record.rollout == *uid)
    }

    pub fn note_truth(&mut self, api: &Api) {
        let rate = api.error_rate();
        // The metric keeps its value until this moment's writes.
        let was_bad = std::mem::replace(&mut self.metric_is_bad, rate > Some(0.0));
        if was_bad || self.metric_is_bad {
            self.metric_bad_at = Some(api.now);
        }
        if rate == Some(0.0) {
            self.metric_good_at = api.now;
        }
    }

    pub fn note_sickness(&mut self, known: Knowledge<'_>) {
        if let Some(record) = &mut self.record {
            record.note_sickness(known);
        }
    }

    /// Whether `heir` has just inherited the status of a policy's Rollout. It must then have that one's release and
    /// verdicts exactly, and the record is its own from now on.
    pub fn check_takeover(
        &mut self,
        known: Knowledge<'_>,
        api: &Api,
        heir: &Rollout,
    ) -> Result<bool, Violation> {
        let has_inherited = known.pass.rollout.status.workload_uid.is_empty()
            && !heir.status.workload_uid.is_empty()
            && heir.policy().is_none();
        let Some(kept) = api
            .rollouts
            .values()
            .find(|it| has_inherited && it.policy().is_some())
        else {
            return Ok(false);
        };
        let (from, to) = (&kept.status, &heir.status);
        require!(
            Rival,
            (&from.release, &from.failed_revisions, &from.stable_revision)
                == (&to.release, &to.failed_revisions, &to.stable_revision),
            "a takeover turns {from:?} into {to:?}"
        );
        if let Some(record) = &mut self.record {
            record.rollout.clone_from(&heir.metadata.uid);
        }
        Ok(true)
    }

    pub fn check_status(&mut self, known: Knowledge<'_>, api: &Api, status: &Status) -> Checked {
        let before = &known.pass.rollout.status;
        require!(Quiet, before != status, "the same status is stored again");
        self.stable_at.extend(
            before
                .stable_revision
                .clone()
                .map(|stable| (stable, known.pass.at)),
        );
        let stable = status.stable_revision.iter();
        self.trusted.extend(
            stable
                .filter(|stable| known.may_run_in_full(stable))
                .cloned(),
        );
        let Some(release) = &status.release else {
            self.record = None;
            return Ok(());
        };
        let same = |record: &mut Record| {
            let stored = &record.release;
            record.rollout == known.pass.rollout.metadata.uid
                && (&stored.id, stored.revision_number) == (&release.id, release.revision_number)
        };
        let mut record = match self.record.take_if(same) {
            Some(record) => record,
            None => self.begin(known, status, release)?,
        };
        record.erred = self.metric_is_bad || self.metric_bad_at >= Some(record.began);
        record.cannot_start = !api.behaviour_of(&release.revision).starts();

        record.goes_back = status.stable_revision.as_ref() == Some(&release.revision);
        record.check_lost(known, release)?;
        record.note_passed_over(known, release);
        record.outage.check_claim(known, status)?;
        let was_condemned = record.condemned;
        verdicts::check_status(known, &mut record, status)?;
        let stays_condemned = was_condemned && record.condemned;
        let condemned = std::mem::replace(&mut record.condemned, stays_condemned);
        let position = |it: &Release| (it.step, it.stage, it.steps_digest.clone(), it.gate_since);
        if position(&record.release) != position(release) {
            if !release.rollback && !known.recreates() {
                self.check_advance(known, &mut record, release)?;
            }
            if record.release.gate_since != release.gate_since {
                record.since = known.pass.at;
            }
            record.shapes = shapes(known, release.step);
        }
        if let Some(gate) = &release.gate {
            let meaning = || (record.identity.clone(), record.shapes.clone());
            self.meanings.entry(gate.clone()).or_insert_with(meaning);
        }
        if release.stage == Stage::Restoring {
            self.trusted.insert(release.revision.clone());
        }
        record.condemned = condemned;
        (record.release, record.reason) = (release.clone(), status.reason());
        record.stable.clone_from(&status.stable_revision);
        self.record = Some(record);
        Ok(())
    }

    fn begin(
        &mut self,
        known: Knowledge<'_>,
        status: &Status,
        release: &Release,
    ) -> Result<Record, Violation> {
        require!(
            Rollback,
            !release.rollback || self.trusted.contains(&release.revision),
            "{} was never stable, but skips the steps as a rollback",
            release.revision
        );
        let before = &known.pass.rollout;
        // A revision that is past its last gate has replaced the one that is still called stable.
        let released = before.status.release.iter().any(|earlier| {
            (&earlier.revision, earlier.stage) == (&release.revision, Stage::Restoring)
                && before.status.standing_verdict().is_none()
                && before.metadata.annotation(names::ABORTED) != Some(&earlier.id)
        });
        let other = before.status.proven_stable().filter(|stable| {
            *stable != release.revision
                && !released
                && before.status.workload_uid == status.workload_uid
        });
        let window = before.spec.strategy.canary.rollback_window;
        let in_window = window.is_some_and(|window| {
            known.pass.at - self.stable_at.get(&release.revision).unwrap_or(&0)
                <= window.seconds as Second + known.slack
        });
        require!(
            Rollback,
            !release.rollback || other.is_none() || in_window,
            "{} skips the steps, long after {other:?} has replaced it",
            release.revision
        );
        let identity = (
            status.workload_uid.clone(),
            status.observed_workload_generation,
        );
        let meaning = (identity.clone(), Shapes::new());
        self.meanings.entry(release.id.clone()).or_insert(meaning);
        let mut record = Record {
            rollout: known.pass.rollout.metadata.uid.clone(),
            identity,
            release: Release {
                revision: release.revision.clone(),
                step: 1,
                ..Release::default()
            },
            shapes: shapes(known, 1),
            since: known.pass.at,
            began: known.pass.at,
            outage: Outage::as_it_begins(known, release),
            ..Record::default()
        };
        record.outage.check_claim(known, status)?;
        record.note_head_start(known);
        record.note_sickness(known);
        if release.rollback {
            record.note_unready_survivors(known);
        }
        Ok(record)
    }

    fn check_advance(&self, known: Knowledge<'_>, record: &mut Record, to: &Release) -> Checked {
        let edited = record.shapes != shapes(known, record.release.step);
        if edited {
            // The release may resume at the gate of any step that it already satisfies.
            record.taken.clear();
            record.note_head_start(known);
            record.note_cure(known);
            let satisfied = || match known.on_nodes() {
                true => record.check_goal(known, to.step).is_ok(),
                false => record.new_replicas(known).count() >= known.movable_quota(to.step),
            };
            let again = record.rechecked && to.step <= record.release.step && satisfied();
            let passed = to.stage == Stage::Replacing && to.step > 1 && !again;
            record.release.step = to.step - usize::from(passed);
            record.release.stage = Stage::Replacing;
        }
        let (from, stage) = (record.release.step, record.release.stage);
        for number in from..=to.step {
            let at_gate = number == from && stage != Stage::Replacing;
            if !at_gate && (number < to.step || to.stage != Stage::Replacing) {
                if known.on_nodes() {
                    record.check_goal(known, number)?;
                } else if !edited {
                    record.check_quota(known, number)?;
                }
            }
            if number < to.step || to.stage == Stage::Restoring && stage != Stage::Restoring {
                let waited = known.pass.at - if at_gate { record.since } else { known.pass.at };
                self.check_open(known, record, number, waited)?;
                known.check_fresh("a gate opens")?;
                record.check_canaries(known, known.step(number))?;
                verdicts::check_not_failed(known, record)?;
            }
        }
        Ok(())
    }

    fn check_open(
        &self,
        known: Knowledge<'_>,
        record: &Record,
        number: usize,
        waited: Second,
    ) -> Checked {
        let rollout = &known.pass.rollout;
        let given = |key, shapes: Shapes| {
            let name = rollout.metadata.annotation(key);
            let meaning = name.and_then(|name| self.meanings.get(name));
            meaning.is_some_and(|meaning| meaning.0 == record.identity && meaning.1 == shapes)
        };
        let by_itself = match known.step(number).pause.as_ref().and_then(|it| it.duration) {
            Some(_) if rollout.policy().is_some() && known.adds_no_pod(number) => true,
            Some(soak) => {
                let soak = soak.seconds as Second - known.slack;
                let restarts_count = soak > 0 && !record.overridden.contains("Restarts");
                waited >= soak
                    && !(restarts_count && record.restarted(known, known.pass.at - soak).is_some())
            }
            None if known.adds_pods(number) => {
                number == known.steps().len() && known.step(number).replicas == Step::REST.replicas
            }
            None => known.is_last(number) || known.wanted(&Step::REST) <= 1,
        };
        let promoted = given(names::PROMOTED, Shapes::new());
        let measured = (rollout.spec.strategy.canary.checks.iter()).all(|it| it.name != "errors")
            || !record.has_new_pod(known)
            || record.overridden.contains("CheckFailed/errors")
            || self.metric_good_at >= known.pass.at - waited;
        require!(
            Gate,
            promoted || measured,
            "the gate of step {number} is passed before its check"
        );
        let untried = known.wanted(&Step::REST) == 0
            && !record.goes_back
            && (number == 1 || !known.is_last(number));
        let open =
            by_itself && !untried || promoted || given(names::APPROVED, shapes(known, number));
        require!(
            Gate,
            open && !known.is_paused() && (record.goes_back || !known.pass.frozen),
            "the gate of step {number} is passed while shut, after {waited}s"
        );
        Ok(())
    }

    pub fn check_restore(&mut self, known: Knowledge<'_>) -> Checked {
        if known.pass.rollout.spec.disabled {
            return Ok(());
        }
        // A hold of the stable template, with no pod to replace, is no release.
        let (target, stored) = (&known.pass.target, &known.pass.rollout.status);
        if stored.release.is_none() && self.trusted.contains(target) && known.may_run_alone(target)
        {
            return Ok(());
        }
        if known.recreates() {
            let (meta, release) = (
                &known.pass.rollout.metadata,
                self.record(known).map(|it| &it.release),
            );
            let approved = release.is_some_and(|release| {
                release.rollback
                    || meta.annotation(names::PROMOTED) == Some(&release.id)
                    || release
                        .gate
                        .as_deref()
                        .is_some_and(|gate| meta.annotation(names::APPROVED) == Some(gate))
            });
            require!(Hold, approved, "a Recreate is handed back with no approval");
            return Ok(());
        }
        let finished = self.record(known).filter(|record| {
            let release = &record.release;
            release.stage == Stage::Restoring
                && release.revision == known.pass.target
                && (release.rollback || known.is_last(release.step))
        });
        let Some(record) = finished else {
            require!(Hold, false, "the hold ends before the release has finished");
            return Ok(());
        };
        let left = record.left_behind(known, &Step::REST);
        let left = left.or(known.old_replica(&record.release.revision));
        require!(Hold, left.is_none(), "the hold ends before {left:?}");
        record.check_canaries(known, &Step::REST)
    }
}
