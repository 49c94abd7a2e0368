//! The course of one history: adoption, disturbances, and then peace.

use tranche_api::{Kind, Span};

use super::disturbance::Disturbance;
use super::draw;
use super::history::History;
use crate::check::Checked;
use crate::model::Event;

impl History {
    pub(crate) fn run(&mut self) -> Checked {
        let on_nodes = self.form.kind == Kind::DaemonSet;
        self.trial
            .apply(Event::Pinning(on_nodes && !draw::one_in(&mut self.rng, 4)))?;
        self.trial
            .apply(Event::Tolerant(on_nodes && self.rng.bool()))?;
        let few = self.rng.u32(1..=7) as usize;
        for _ in 0..if self.large && on_nodes {
            draw::LARGE
        } else {
            few
        } {
            self.disturb(Disturbance::Join)?;
        }
        if let Some(rng) = &mut self.steering {
            let window = draw::one_of(rng, &[None, None, Some(100), Some(10_000)]);
            self.spec.strategy.canary.rollback_window = window.map(Span::seconds);
            self.trial.reapplies = !self.large && draw::one_in(rng, 4);
            let mut aside = rng.clone();
            self.spec.strategy.windows = draw::windows(&mut aside);
            draw::questions(&mut aside, &mut self.spec);
        }
        self.steering.take_if(|rng| !rng.bool());
        self.apply_manifest()?;
        self.trial.settle()?;
        self.apply_spec()?;
        self.trial.settle()?;

        self.trial.world.conditions.stormy = true;
        let menu = Disturbance::menu(&mut self.rng, self.form.kind);
        let push_at = self.rng.u32(..2);
        for turn in 0..self.rng.u32(3..=16) {
            let disturbance = match turn == push_at {
                true if draw::one_in(&mut self.rng, 4) => Disturbance::PushBad,
                true => Disturbance::Push,
                false => draw::one_of(&mut self.rng, &menu),
            };
            self.disturb(disturbance)?;
            self.pass_time()?;
            // A loan is short, and the menu alone seldom meets one.
            let lending = self
                .trial
                .world
                .api()
                .all_pods()
                .any(|pod| pod.lent_to.is_some());
            if let Some(rng) = self.steering.as_mut().filter(|_| lending)
                && draw::one_in(rng, 8)
            {
                self.disturb(Disturbance::ToggleRollout)?;
            }
            // Nor does it often take a gate's only canary away.
            let at_gate = self
                .release()
                .filter(|it| it.gate.is_some() && it.slots.nodes.len() == 1);
            if let Some(canary) = at_gate.and_then(|it| it.slots.nodes.first().cloned())
                && let Some(rng) = self.steering.as_mut().filter(|_| on_nodes)
                && draw::one_in(rng, 4)
            {
                self.trial.apply(Event::Leave(canary))?;
                self.pass_time()?;
            }
            if let Some(rng) = &mut self.steering
                && rng.bool()
            {
                let verb = draw::one_of(
                    rng,
                    &[
                        Disturbance::Abort,
                        Disturbance::Recheck,
                        Disturbance::PushFailed,
                    ],
                );
                self.disturb(verb)?;
                self.pass_time()?;
            }
        }
        self.trial.world.conditions.stormy = false;
        self.recover()
    }
}
