//! Passes each moment of a history to the rules that it concerns.

use tranche_api::{Release, Stage};
use tranche_planner::decision::action::Action;

use super::deadline::Stall;
use super::disruptions::Disruptions;
use super::exemptions::Exemption;
use super::gates::Gates;
use super::guard::Guard;
use super::knowledge::{Knowledge, Pass};
use super::ledger::Ledger;

use super::reach::Reach;
use super::rule::{Checked, require};
use super::traffic::Traffic;
use super::verdicts::{self, Verdicts};
use super::{config, drains, moves, scheduling_gates};
use crate::model::{
    Api, CONFLICT, Change, Deed, Moment, STATUS_NOT_STORED, Second, UNCONDITIONAL, Write,
};

#[derive(Default)]
pub(super) struct Checker {
    /// How far apart two clocks can be: see [`Exemption::ClocksDiffer`].
    pub(super) slack: Second,
    pub(super) ledger: Ledger,
    pub(super) pass: Pass,
    pub(super) gates: Gates,
    pub(super) verdicts: Verdicts,
    pub(super) guard: Guard,
    pub(super) stall: Stall,
    pub(super) reach: Reach,
    pub(super) disruptions: Disruptions,
    pub(super) traffic: Traffic,
}

impl Checker {
    /// `api` is as the moment left it, while the ledger is still as the moment found it.
    pub(crate) fn observe(&mut self, api: &Api, moment: &Moment) -> Checked {
        if let Some(Deed::Planned(sight)) = &moment.deed {
            self.pass = Pass::new(api, sight);
            self.ledger.forget_before(sight);
            self.disruptions.note_pass(sight);
        }
        self.pass.predecessor_is_held &= api.predecessor.is_held;
        check_notes(&moment.notes)?;
        let known = Knowledge {
            ledger: &self.ledger,
            pass: &self.pass,
            slack: self.slack,
        };
        match &moment.deed {
            None => {}
            Some(Deed::Planned(..)) => {
                self.gates.note_sickness(known);
                self.stall
                    .note_pass(known, self.gates.record(known).as_deref());
            }
            Some(Deed::StoredStatus) => {
                for write in &moment.writes {
                    if let Change::Rollout(stored) = &write.change {
                        if self.gates.check_takeover(known, api, stored)? {
                            continue;
                        }
                        self.gates.check_status(known, api, &stored.status)?;
                        verdicts::check_guard_verdicts(known, api, &self.guard, &stored.status)?;
                        self.verdicts.note_status(&stored.status);
                    }
                }
                self.stall
                    .note_stored(known, self.gates.record(known).as_deref());
            }
            Some(Deed::PerformedByRival(action, rival)) => moves::check_rival(api, action, rival)?,
            Some(Deed::Performed(action)) => {
                if action.moves_pods() || matches!(action, Action::Partition(_)) {
                    self.stall.note_progress();
                }
                moves::check(known, self.gates.record(known), action)?;
                drains::check(known, api, action)?;
                let record = self.gates.record(known).map(|it| &*it);
                self.disruptions.check(
                    known,
                    api,
                    action,
                    record.is_some_and(|it| it.release.rollback),
                )?;
                self.traffic.check(known, record, api, action)?;
                match action {
                    Action::ReplaceUnstaged(pod) => {
                        config::check_replacement(known, record, api, pod)?
                    }
                    Action::Ungate(pod) => scheduling_gates::check_ungate(known, record, api, pod)?,
                    Action::Withdraw(pod) => {
                        scheduling_gates::check_withdrawal(known, record, api, pod)?
                    }
                    Action::DeleteSnapshot(snapshot) => {
                        config::check_deletion(api, &snapshot.name)?
                    }
                    Action::PutBack(stopped, stamp) if *stamp == stopped.stamp => self
                        .guard
                        .check_lift(&known.pass.rollout, &known.pass.seen, api)?,
                    Action::Stamp(_) | Action::PutBack(..) => {
                        config::check_pair(&known.pass.seen, api, self.guard.awaits_its_writer)?;
                        self.guard.note_stamp()
                    }
                    Action::Unstamp => self.guard.note_stamp(),
                    Action::Restore => self.gates.check_restore(known)?,
                    Action::Revert(to) => {
                        self.verdicts.check_revert(known, api, &to.template)?;
                        self.guard.note_revert(false, api);
                    }
                    Action::LiftGuard => {
                        self.guard.awaits_its_writer = api
                            .applied
                            .iter()
                            .any(|it| it.0.image != api.manifest.image);
                        self.guard
                            .check_lift(&known.pass.rollout, &known.pass.seen, api)?
                    }
                    _ => {}
                }
                require!(
                    Quiet,
                    action.pod().is_some()
                        || !moment.writes.is_empty()
                        || Exemption::ChangeNotYetSeen.applies(matches!(
                            action,
                            Action::Snapshot { .. }
                                | Action::CreateSecretKey
                                | Action::Cordon(..)
                                | Action::Uncordon(..)
                        )),
                    "{} changed nothing",
                    action.name()
                );
            }
        }
        // The clock starts with the status that says so.
        if moment.notes.contains(&STATUS_NOT_STORED) {
            self.stall.note_unstored();
        }
        self.reach.check(
            &self.ledger,
            api,
            moment,
            self.gates.record(known).as_deref(),
        )?;
        for pod in moment.writes.iter().filter_map(Write::new_pod) {
            config::check_new_pod(api, pod)?;
        }
        self.gates.note_truth(api);
        self.traffic.absorb(api, moment);
        self.disruptions.absorb(api, moment);
        self.ledger.absorb(api.now, moment);
        self.guard.check_pods(api, moment, &self.pass.seen)
    }

    /// When nothing is happening, no verdict and no deadline is still to come that is due by now.
    pub(crate) fn check_rest(&mut self, api: &Api) -> Checked {
        let known = Knowledge {
            ledger: &self.ledger,
            pass: &self.pass,
            slack: self.slack,
        };
        let ruling = api
            .rollout
            .as_ref()
            .filter(|it| it.metadata.uid == self.pass.rollout.metadata.uid);
        let judged = ruling.is_some_and(|it| {
            !it.spec.disabled
                && it.metadata.deletion_timestamp.is_none()
                && it.status.release.is_some()
        });
        // A release that is past its last gate is over once a newer template has come.
        let is_over = |release: &Release| {
            release.stage == Stage::Restoring && release.revision != known.pass.target
        };
        match self.gates.record(known) {
            Some(record)
                if judged
                    && !record.condemned
                    && !record.release.rollback
                    && !is_over(&record.release) =>
            {
                record.note_errors_at_rest(known, api.now);
                verdicts::check_not_failed_by(known, record, Some(api.now))?;
                self.stall.check(known, api.now)
            }
            Some(record) => {
                record.errors.forget_rests();
                Ok(())
            }
            None => Ok(()),
        }
    }
}

fn check_notes(notes: &[&str]) -> Checked {
    require!(
        Precondition,
        !notes.contains(&UNCONDITIONAL),
        "a write has no precondition"
    );
    require!(
        Conflict,
        !notes.contains(&CONFLICT),
        "an apply conflicts with a field that Tranche owns"
    );
    Ok(())
}
