//! The course of one history: adoption, disturbances, and then peace.

use tranche_api::{Kind, Span};

use super::disturbance::Disturbance;
use super::features::Edit;
use super::history::History;
use super::{draw, features};
use crate::check::Checked;
use crate::model::{Event, Writer};

impl History {
    pub(crate) fn run(&mut self) -> Checked {
        let on_nodes = self.form.kind == Kind::DaemonSet;
        self.trial
            .apply(Event::Pinning(on_nodes && !draw::one_in(&mut self.rng, 4)))?;
        self.trial
            .apply(Event::Tolerant(on_nodes && self.rng.bool()))?;
        let is_recent = self.form.kind == Kind::StatefulSet && self.rng.bool();
        self.trial.apply(Event::CompletesOnDelete(is_recent))?;
        let few = self.rng.u32(1..=7) as usize;
        for _ in 0..if self.large && on_nodes {
            draw::LARGE
        } else {
            few
        } {
            self.disturb(Disturbance::Join)?;
        }
        let rng = &mut self.rng;
        let window = draw::one_of(rng, &[None, None, Some(100), Some(10_000)]);
        self.spec.strategy.canary.rollback_window = window.map(Span::seconds);
        self.spec.strategy.windows = draw::windows(rng);
        draw::questions(rng, &mut self.spec);
        self.features = features::draw(rng, self.form.kind);
        if self.large && self.features.writer.watches() {
            self.features.writer = Writer::ClientSide;
        }
        let writer = self.features.writer;
        self.trial.reapplies =
            writer.watches() || !self.large && writer != Writer::Helm && draw::one_in(rng, 4);
        self.install_features()?;
        if self.trial.world.api().pinning && draw::one_in(&mut self.rng, 4) {
            self.begin_with_a_first_install()?;
        } else {
            self.adopt()?;
        }

        self.trial.world.conditions.stormy = true;
        let menu = Disturbance::menu(&mut self.rng, self.form.kind);
        let edits = Edit::menu(self.features);
        let (push_at, is_steered) = (self.rng.u32(..2), self.rng.bool());
        for turn in 0..self.rng.u32(3..=16) {
            let disturbance = match turn == push_at {
                true if draw::one_in(&mut self.rng, 4) => Disturbance::PushBad,
                true => Disturbance::Push,
                false => draw::one_of(&mut self.rng, &menu),
            };
            self.disturb(disturbance)?;
            self.pass_time()?;
            if !edits.is_empty() && self.rng.bool() {
                let edit = draw::one_of(&mut self.rng, &edits);
                self.edit(edit)?;
                self.pass_time()?;
            }
            if is_steered {
                self.steer()?;
            }
        }
        self.trial.world.conditions.stormy = false;
        self.recover()
    }

    fn adopt(&mut self) -> Checked {
        self.apply_manifest()?;
        self.trial.settle()?;
        self.apply_spec()?;
        self.trial.settle()?;
        // Staging begins with a release of its own, which most histories see to its end.
        match draw::one_in(&mut self.rng, 4) {
            true => Ok(()),
            false => self.approve_all(),
        }
    }

    /// The Rollout comes just before or just after the DaemonSet, and the disturbances begin at once.
    fn begin_with_a_first_install(&mut self) -> Checked {
        self.trial.settle()?;
        self.trial.cover("first install");
        self.trial.apply(Event::StageFirstInstalls(true))?;
        if self.rng.bool() {
            self.apply_spec()?;
        }
        match draw::one_in(&mut self.rng, 3) {
            true => self.disturb(Disturbance::PushBad)?,
            false => self.apply_manifest()?,
        }
        self.pass_time()?;
        self.apply_spec()?;
        self.pass_time()
    }

    /// Brings about what the menu alone seldom would.
    fn steer(&mut self) -> Checked {
        // A loan is short.
        let lent = self
            .trial
            .world
            .api()
            .all_pods()
            .find(|pod| pod.lent_to.is_some());
        if let Some(node) = lent.and_then(|pod| pod.node.clone()) {
            match self.rng.u32(..16) {
                0 | 1 => self.disturb(Disturbance::ToggleRollout)?,
                2 => self.strike(Event::Cordon(node, true))?,
                3 => self.strike(Event::Leave(node))?,
                4 => self.disturb(Disturbance::ToggleWorkload)?,
                _ => {}
            }
        }
        // A gate's only canary is one node among many.
        let at_gate = self
            .release()
            .filter(|it| it.gate.is_some() && it.slots.nodes.len() == 1);
        if let Some(canary) = at_gate.and_then(|it| it.slots.nodes.first().cloned())
            && self.form.kind == Kind::DaemonSet
            && draw::one_in(&mut self.rng, 4)
        {
            self.trial.apply(Event::Leave(canary))?;
            self.pass_time()?;
        }
        if self.rng.bool() {
            let verbs = [
                Disturbance::Abort,
                Disturbance::Recheck,
                Disturbance::PushFailed,
            ];
            let verb = draw::one_of(&mut self.rng, &verbs);
            self.disturb(verb)?;
            self.pass_time()?;
        }
        // An outage of the policy seldom meets these writes by chance.
        if !self.trial.world.api().policy_down && draw::one_in(&mut self.rng, 24) {
            let is_held = self.release().is_some();
            self.trial.apply(Event::PolicyUp(false))?;
            self.disturb(if is_held {
                Disturbance::Abort
            } else {
                Disturbance::Replace
            })?;
            self.trial.apply(Event::PolicyUp(true))?;
            self.disturb(Disturbance::Reapply)?;
            self.pass_time()?;
        }
        // What follows a rollback is a fix of the config or a revert, or both.
        let is_guarded = self
            .trial
            .world
            .api()
            .workload
            .iter()
            .any(|it| it.guard.is_some());
        if is_guarded && self.features.bystander.is_some() && self.rng.bool() {
            self.edit(Edit::Intrude)?;
            self.pass_time()?;
            self.disturb(Disturbance::Reapply)?;
        }
        if is_guarded && self.features.stages_config && self.rng.bool() {
            if draw::one_in(&mut self.rng, 3) {
                self.disturb(Disturbance::Undo)?;
            }
            self.edit(Edit::Config)?;
            self.pass_time()?;
        }
        Ok(())
    }
}
