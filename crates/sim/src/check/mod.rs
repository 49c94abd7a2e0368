//! The invariants, judged from the ground truth and with none of the planner's arithmetic.
//!
//! A controller is blamed only for what it could have known: what its watches had delivered when it
//! planned, and the effects of its own writes. So a rule is broken only if it is broken in every
//! state that the objects have had since then. That, and every other allowance, is an [`Exemption`].

mod cure;
mod deadline;
mod exemptions;
mod gates;
mod grace;
mod guard;
mod knowledge;
mod ledger;
mod moves;
mod nodes;
mod ordinals;
mod reach;
mod record;
mod replicas;
mod rest;
mod sizes;
mod trial;
mod verdicts;
mod windows;
mod writes;

use std::fmt;

use deadline::Stall;
use gates::Gates;
use guard::Guard;
use knowledge::{Knowledge, Pass};
use ledger::Ledger;
use reach::Reach;
use tranche_planner::decision::action::Action;
use verdicts::Verdicts;

use crate::model::{Api, Change, Deed, Moment, STATUS_NOT_STORED, Second};

pub use exemptions::Exemption;
pub use trial::Trial;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    /// No pod is replaced beyond the current step.
    Step,
    /// The nodes that run an unreleased revision are no more than its steps allow, whoever made their pods.
    Reach,
    /// No write takes a pod off its node, unless the user has allowed that.
    Placement,
    /// No step begins before its gate opens, and an approval opens only its own gate.
    Gate,
    /// Only a revision that was seen running in full, or was released, skips the gates as a rollback.
    Rollback,
    /// A gate opens, and a deadline falls, only on a view that is fresh.
    Freshness,
    /// The deadline comes no later than it should.
    Deadline,
    /// With no hold in force, the spec is what the user last asked for.
    Spec,
    /// A Rollout that does not rule touches only what it has borrowed.
    Rival,
    /// Pods are replaced only inside a window.
    Window,
    Budget,
    /// A surge never leaves a node without a ready pod.
    Surge,
    /// A lent pod is never leaked.
    Lending,
    /// Only a finished release or `spec.disabled` ends the hold.
    Hold,
    /// A release that has failed stops and stays stopped, and no other does.
    Verdict,
    /// A template that was rolled back or aborted reaches no further pod until a person says so.
    Guard,
    /// No success is reported that the pods do not bear out.
    Success,
    /// Nothing is written when nothing has changed.
    Quiet,
    /// Nothing falls due but at an event or at the planned wake-up.
    Wake,
    /// A release that is not moving says why.
    Explanation,
    /// Once the faults stop, the release ends.
    Ending,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Violation {
    pub rule: Rule,
    pub detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} rule broken: {}", self.rule, self.detail)
    }
}

impl std::error::Error for Violation {}

pub type Checked = Result<(), Violation>;

macro_rules! require {
    ($rule:ident, $holds:expr, $($detail:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::check::Violation {
                rule: $crate::check::Rule::$rule,
                detail: format!($($detail)+),
            });
        }
    };
}
pub(crate) use require;

#[derive(Default)]
struct Checker {
    /// How far apart two clocks can be: see [`Exemption::ClocksDiffer`].
    slack: Second,
    ledger: Ledger,
    pass: Pass,
    gates: Gates,
    verdicts: Verdicts,
    guard: Guard,
    stall: Stall,
    reach: Reach,
}

impl Checker {
    /// `api` is as the moment left it, while the ledger is still as the moment found it.
    fn observe(&mut self, api: &Api, moment: &Moment) -> Checked {
        if let Some(Deed::Planned(sight)) = &moment.deed {
            self.pass = Pass::new(api, sight);
            self.ledger.forget_before(sight);
        }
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
                        self.gates.check_status(known, api, &stored.status)?;
                        verdicts::check_guard_verdicts(known, &self.guard, &stored.status)?;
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
                match action {
                    Action::Restore => self.gates.check_restore(known)?,
                    Action::Revert(to) => {
                        self.verdicts.check_revert(known, api, &to.template)?;
                        self.guard.note_revert(false);
                    }
                    Action::LiftGuard => self.guard.check_lift(&known.pass.rollout, api)?,
                    _ => {}
                }
                require!(
                    Quiet,
                    action.pod().is_some() || !moment.writes.is_empty(),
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
        self.gates.note_truth(api);
        self.ledger.absorb(api.now, moment);
        self.guard.check_pods(api, moment)
    }

    /// When nothing is happening, no verdict and no deadline is still to come that is due by now.
    fn check_rest(&mut self, api: &Api) -> Checked {
        let known = Knowledge {
            ledger: &self.ledger,
            pass: &self.pass,
            slack: self.slack,
        };
        let ruling = api
            .rollout
            .as_ref()
            .filter(|it| it.metadata.uid == self.pass.rollout.metadata.uid);
        let judged = ruling.is_some_and(|it| !it.spec.disabled && it.status.release.is_some());
        match self.gates.record(known) {
            Some(record) if judged && !record.condemned && !record.release.rollback => {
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
