//! One history, told step by step. Every step is checked.

use serde_json::{Value, json};
use tranche_api::{Kind, Status};
use tranche_protocol::amount::Amount::Count;
use tranche_sim::check::{Checked, Trial, Violation};
use tranche_sim::model::{Behaviour, Event, Form, Image, Manifest, Steady, node};

use crate::support::{approval, manifest, pods_of, rollout_of, unavailable};

/// Four pods of v1, or one on each of `nodes`, with a Rollout.
pub struct Story {
    pub trial: Trial<Steady>,
    pub manifest: Manifest,
    pub form: Form,
    pub canary: Value,
}

impl Story {
    pub fn new(
        form: Form,
        manifest: Manifest,
        nodes: usize,
        canary: Value,
    ) -> Result<Self, Violation> {
        let trial = Trial::new(
            Steady {
                pod_start: 5,
                pod_stop: 1,
            },
            0,
        );
        let mut story = Self {
            trial,
            manifest,
            form,
            canary,
        };
        for index in 0..nodes {
            story
                .trial
                .apply(Event::Join(node(&format!("node-{index:02}"), &[])))?;
        }
        story.release("v1")?;
        story.then(story.rollout())?;
        Ok(story)
    }

    /// One pod, an approval, and then the rest.
    pub fn of(form: Form) -> Result<Self, Violation> {
        Self::new(
            form,
            manifest("v1", unavailable(Count(1))),
            4,
            json!({"steps": [{"replicas": 1}]}),
        )
    }

    pub fn rollout(&self) -> Event {
        rollout_of(self.form.kind, self.canary.clone())
    }

    pub fn push(&mut self, image: &str, behaviour: Behaviour) -> Checked {
        self.manifest.image = Image::new(image, behaviour);
        self.trial
            .apply(Event::ApplyAs(self.manifest.clone(), self.form))
    }

    pub fn release(&mut self, image: &str) -> Checked {
        self.push(image, Behaviour::Healthy)?;
        self.trial.settle()
    }

    pub fn then(&mut self, event: Event) -> Checked {
        self.trial.apply(event)?;
        self.trial.settle()
    }

    pub fn approval(&self) -> Event {
        approval(self.trial.world.api())
    }

    pub fn approve(&mut self) -> Checked {
        self.then(self.approval())
    }

    /// Aborts in a moment when the policy is down, so that the revert's fields are not handed over at once.
    pub fn abort_unseen(&mut self) -> Checked {
        [Event::PolicyUp(false), Event::Abort, Event::PolicyUp(true)]
            .into_iter()
            .try_for_each(|event| self.trial.apply(event))
    }

    pub fn evict_all(&mut self) -> Checked {
        for node in self
            .trial
            .world
            .api()
            .nodes
            .keys()
            .cloned()
            .collect::<Vec<_>>()
        {
            self.trial.apply(Event::Evict(node))?;
        }
        self.trial.settle()
    }

    pub fn pods(&self, image: &str) -> usize {
        pods_of(self.trial.world.api(), image)
    }

    pub fn status(&self) -> &Status {
        &self.trial.world.api().rollout.as_ref().unwrap().status
    }

    pub fn reason(&self) -> &str {
        &self.status().condition("Ready").unwrap().reason
    }
}

pub fn form(kind: Kind) -> Form {
    Form {
        kind,
        replicas: 4,
        ..Form::default()
    }
}
