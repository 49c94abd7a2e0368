//! What a user waits for.

use serde_json::{Value, json};

use super::Scenario;
use crate::api::{self, condition, text};
use crate::wait;

impl Scenario {
    /// Waits for a status that is about the Rollout's current spec, and returns it.
    #[track_caller]
    pub fn await_status(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        self.await_rollout(&self.rollout_name, what, |rollout| {
            holds(&rollout["status"])
        })["status"]
            .take()
    }

    /// Like [`Self::await_status`], for any Rollout and the whole of it.
    #[track_caller]
    pub fn await_rollout(&self, name: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        wait::value(what, || {
            let rollout = self.api().get(&self.rollout_path(name)).ok()?;
            let current =
                rollout["status"]["observedGeneration"] == rollout["metadata"]["generation"];
            (current && holds(&rollout)).then_some(rollout)
        })
    }

    /// Waits until the release of the current template is paused after `step`, counted from 1.
    #[track_caller]
    pub fn await_gate(&self, step: u32) -> Value {
        let revision = self.revision();
        self.await_status(&format!("the gate after step {step}"), |status| {
            status["updateRevision"] == revision
                && status["phase"] == "Paused"
                && status["release"]["step"] == step
                && status["release"]["stage"] == "Gate"
        })
    }

    /// Waits until the current template is the stable one, runs everywhere and is not held.
    #[track_caller]
    pub fn await_healthy(&self) -> Value {
        let revision = self.revision();
        self.await_status("the Rollout to be healthy", |status| {
            status["phase"] == "Healthy"
                && status["stableRevision"] == revision
                && status["release"].is_null()
        });
        wait::until("the hold to end", || !self.is_held());
        self.await_rolled_out();
        self.status()
    }

    /// Waits until Kubernetes counts an updated, available pod on every node, or for every replica.
    #[track_caller]
    pub fn await_rolled_out(&self) {
        let nodes = || self.api().list(&self.nodes.collection()).len();
        wait::until("every pod to run the template", || {
            self.kind.is_rolled_out(&self.workload(), nodes)
        });
    }

    #[track_caller]
    pub fn await_protected(&self) {
        self.await_rollout(&self.rollout_name, "Protected=True", |rollout| {
            condition(rollout, "Protected")["status"] == "True"
        });
    }

    /// Has the controller probe until `Protected` is false for `reason`, and returns its message.
    #[track_caller]
    pub fn await_unprotected(&self, reason: &str) -> String {
        wait::value(&format!("Protected=False for {reason}"), || {
            self.settle();
            let rollout = self.rollout();
            let protected = condition(&rollout, "Protected");
            (protected["status"] == "False" && protected["reason"] == reason)
                .then(|| text(&protected["message"]).into())
        })
    }

    /// Waits for an event about an object of `kind`, and returns its note.
    #[track_caller]
    pub fn await_event(&self, kind: &str, reason: &str) -> String {
        wait::value(&format!("a {reason} event"), || {
            let events = self.events(kind);
            events
                .iter()
                .find(|event| event["reason"] == reason)
                .map(|event| text(&event["note"]).into())
        })
    }

    #[track_caller]
    pub fn await_gone(&self, path: &str) {
        wait::until(&format!("{path} to go"), || {
            self.api()
                .get(path)
                .is_err_and(|error| api::code(&error) == Some(404))
        });
    }

    /// A barrier, before asserting that nothing happened: the controller has made a whole pass.
    ///
    /// It spells out a flag that is off, and then drops it again. Neither edit means anything, and
    /// the second can be observed only once the pass for the first is over.
    #[track_caller]
    pub fn settle(&self) {
        let before = self.rollout();
        let field = &before["spec"]["disabled"];
        let edits = if *field == true {
            [json!(false), Value::Null].map(|paused| json!({"strategy": {"paused": paused}}))
        } else {
            let other = if field.is_null() {
                json!(false)
            } else {
                Value::Null
            };
            [other, field.clone()].map(|disabled| json!({"disabled": disabled}))
        };
        for spec in edits {
            let edited = self.patch_rollout(json!({"spec": spec}));
            assert_ne!(
                edited["metadata"]["generation"], before["metadata"]["generation"],
                "the barrier edits nothing"
            );
            self.await_status("the controller to observe an edit", |_| true);
        }
    }
}
