//! A world in which every step is checked.

use std::collections::BTreeMap;

use tranche_api::Reason;

use super::checker::Checker;
use super::exemptions::Exemption;
use super::rule::{Checked, Violation, require};
use super::{config, drains, rest, scheduling_gates, writes};
use crate::model::{CONFLICT_WITH_A_REVERT, Conditions, Deed, Event, Moment, Second, World};
use crate::trace;

/// No history needs as many steps to come to rest, or as many for each pod.
const MOST_STEPS: usize = 5_000;
const MOST_STEPS_PER_POD: usize = 200;

pub struct Trial<C> {
    pub world: World<C>,
    /// How often each kind of thing has happened.
    pub coverage: BTreeMap<&'static str, u64>,
    /// One line for each thing that happens, if it is set.
    pub trace: Option<Vec<String>>,
    /// Whether the last manifest is applied again after each of the controller's writes.
    pub reapplies: bool,
    last_applied: Option<Event>,
    /// The version of the workload that it was last applied over, if nothing else has been done since.
    reapplied_at: Option<u64>,
    /// Whether a revert that was made while the policy was down still owns its fields.
    was_reverted_unseen: bool,
    checker: Checker,
}

impl<C: Conditions> Trial<C> {
    /// No clock of the `conditions` may be wrong by more than `skew`.
    pub fn new(conditions: C, skew: Second) -> Self {
        Self::of(World::new(conditions), skew)
    }

    /// The same, for a world in which nothing has happened yet.
    pub fn of(world: World<C>, skew: Second) -> Self {
        Self {
            world,
            coverage: BTreeMap::new(),
            trace: None,
            reapplies: false,
            last_applied: None,
            reapplied_at: None,
            was_reverted_unseen: false,
            checker: Checker {
                slack: 2 * skew,
                ..Checker::default()
            },
        }
    }

    /// Whether a Rollout was stripped of its finalizer while it divided the route, which then takes a person to free.
    pub fn has_an_abandoned_route(&self) -> bool {
        self.checker.traffic.is_abandoned
    }

    pub fn cover(&mut self, what: &'static str) {
        *self.coverage.entry(what).or_default() += 1;
    }

    pub fn apply(&mut self, event: Event) -> Checked {
        if let Some(lines) = &mut self.trace {
            lines.push(trace::event(self.world.now(), &event));
        }
        self.reapplied_at = None;
        let before = self.world.api().workload.clone();
        let by_hand = matches!(event, Event::Release);
        let aborts = matches!(event, Event::Abort);
        let is_a_restart = matches!(event, Event::Intrude(_));
        match &event {
            Event::ApplyAs(manifest, form) | Event::Replace(manifest, form) => {
                self.last_applied = Some(Event::ApplyAs(manifest.clone(), *form))
            }
            Event::DeleteWorkload => self.last_applied = None,
            Event::PurgeRollout => {
                let mut rollouts = self.world.api().rollout.iter();
                self.checker.traffic.is_abandoned |= rollouts.any(|it| it.status.traffic.is_some());
            }
            Event::FreeRoute => self.checker.traffic.is_abandoned = false,
            _ => {}
        }
        let earlier = self.world.api().revision.clone();
        let may_narrow = aborts || writes::may_narrow(self.world.api());
        let is_pending = !self.world.is_still() || self.world.api().rollout.is_none();
        let may_conflict =
            Exemption::RevertOwnsItsFields.applies(self.was_reverted_unseen && is_pending);
        let moment = self.world.apply(event);
        require!(
            Conflict,
            may_conflict || !moment.notes.contains(&CONFLICT_WITH_A_REVERT),
            "an apply conflicts with a revert, although its fields should have been handed over"
        );
        writes::check_placement(&earlier, may_narrow, self.world.api())?;
        match aborts && !moment.writes.is_empty() {
            true if before == self.world.api().workload => self
                .checker
                .guard
                .note_abort_of_a_first_install(self.world.api()),
            true => self.checker.guard.note_revert(true, self.world.api()),
            false => {
                self.checker
                    .guard
                    .check_write(before.as_deref(), self.world.api(), is_a_restart)?
            }
        }
        if !by_hand {
            writes::check(before.as_deref(), self.world.api())?;
        }
        self.observe(&moment)
    }

    /// Takes the next step that is due by `limit`, and says whether there was one.
    pub fn step(&mut self, limit: Second) -> Result<bool, Violation> {
        let last_quiet = self
            .world
            .next_due()
            .map_or(limit, |due| limit.min(due - 1));
        if last_quiet > self.world.now() {
            self.world.step(last_quiet);
            self.check_rest()?;
        }
        let Some(moment) = self.world.step(limit) else {
            return Ok(false);
        };
        self.observe(&moment)?;
        if self.reapplies && moment.deed.is_some() && !moment.writes.is_empty() {
            self.reapply()?;
        }
        Ok(true)
    }

    /// An apply that changed nothing would change nothing again, so it is not repeated until the workload has changed.
    fn reapply(&mut self) -> Checked {
        let version = self.world.api().workload.as_ref().map(|it| it.version);
        match self.last_applied.clone() {
            Some(event) if version != self.reapplied_at => {
                self.apply(event)?;
                self.reapplied_at = version;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    pub fn wait(&mut self, seconds: Second) -> Checked {
        let limit = self.world.now() + seconds;
        while self.step(limit)? {}
        Ok(())
    }

    /// Runs until nothing more would ever happen but that a daily window opens and closes, and then for an hour.
    pub fn settle(&mut self) -> Checked {
        let api = self.world.api();
        let most = MOST_STEPS.max(MOST_STEPS_PER_POD * api.nodes.len().max(api.form.replicas));
        const DAYS: Second = 3 * 24 * 3600;
        let (mut steps, limit) = (0, self.world.now() + DAYS);
        while let Some(due) = self
            .world
            .next_due()
            .filter(|due| *due < limit || !self.world.is_still())
        {
            steps += 1;
            require!(Quiet, steps < most, "the cluster never comes to rest");
            self.step(due)?;
        }
        self.wait(3600)
    }

    /// Checks that the release is over, and that a new controller finds nothing to write.
    pub fn check_ending(&mut self) -> Checked {
        rest::check_ending(self.world.api())?;
        drains::check_ending(self.world.api())?;
        config::check_ending(self.world.api())?;
        let version = self.world.api().version;
        self.apply(Event::KillController)?;
        self.settle()?;
        require!(
            Quiet,
            self.world.api().version == version,
            "a restart alone causes a write"
        );
        Ok(())
    }

    fn check_rest(&mut self) -> Checked {
        if !self.world.is_still() {
            return Ok(());
        }
        let (api, slack) = (self.world.api(), self.checker.slack);
        if let Some(plan) = self.world.rehearse() {
            rest::check_sleep(api, &plan)?;
        }
        self.checker.check_rest(api)?;
        self.checker.guard.check_rest(api)?;
        self.checker.traffic.check_rest(api, slack)?;
        rest::check_spec(api)?;
        rest::check_success(api)?;
        rest::check_condition(api)?;
        scheduling_gates::check_rest(api, slack)?;
        drains::check_rest(api, slack)?;
        rest::check_loans(api, slack)?;
        let is_in_grace = self.checker.traffic.is_in_grace(api, slack);
        if !is_in_grace {
            rest::check_size(api, slack)?;
        }
        rest::check_explanation(api, slack, is_in_grace)
    }

    fn observe(&mut self, moment: &Moment) -> Checked {
        if let Some(lines) = &mut self.trace {
            lines.extend(trace::moment(self.world.now(), moment));
        }
        let api = self.world.api();
        let owes_handover = api.workload.iter().any(|it| it.owes_handover);
        self.was_reverted_unseen = owes_handover && (self.was_reverted_unseen || api.policy_down);
        moment.notes.iter().for_each(|note| self.cover(note));
        let is_stored = matches!(moment.deed, Some(Deed::StoredStatus));
        if let Some(rollout) = self.world.api().rollout.clone().filter(|_| is_stored) {
            let (status, reason) = (&rollout.status, rollout.status.reason());
            let situations = [
                (reason == Some(Reason::OutsideWindow), "outside the windows"),
                (
                    reason == Some(Reason::DisruptionBudget),
                    "held up by a PodDisruptionBudget",
                ),
                (
                    reason == Some(Reason::AwaitingPredecessor),
                    "waiting for a predecessor",
                ),
                (
                    reason == Some(Reason::PredecessorFailed),
                    "a predecessor has failed",
                ),
                (
                    reason == Some(Reason::StagingConfig) && status.message.contains("to exist"),
                    "a ConfigMap is missing",
                ),
                (reason == Some(Reason::Frozen), "frozen"),
                (status.replaced.is_some(), "replaces a deleted DaemonSet"),
                (reason == Some(Reason::AwaitingPods), "no pod to try it on"),
                (
                    status.release.iter().any(|it| it.stable_down),
                    "the stable revision is down",
                ),
                (
                    status
                        .failed_revisions
                        .iter()
                        .any(|it| it.causes == ["Flapping"]),
                    "a pod flaps until it fails",
                ),
            ];
            for (_, situation) in situations.into_iter().filter(|(holds, _)| *holds) {
                self.cover(situation);
            }
        }
        if !self.world.api().pods_on("").is_empty() {
            self.cover("pending pods");
        }
        match &moment.deed {
            Some(Deed::Planned(sight)) if sight.pods < self.world.api().version => {
                self.cover("stale pods")
            }
            Some(Deed::Performed(action)) => self.cover(action.name()),
            _ => {}
        }
        self.checker.observe(self.world.api(), moment)
    }
}
