//! An agent that reads its settings from a ConfigMap.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::Scenario;
use crate::api::{condition, items, text};
use crate::kubelet::{SETTINGS_KEY, SETTINGS_VOLUME};
use crate::manifests::{V1, mount_settings};
use crate::wait;

/// The ConfigMap `name`, with one value. An agent that reads "bad" crashes.
pub fn settings(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": {"team": "network"}}, "data": {SETTINGS_KEY: value}})
}

/// The same as a Secret.
pub fn secret(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": {SETTINGS_KEY: ByteString(value.into())}})
}

impl Scenario {
    /// The agent's manifest, with this Secret as its settings volume.
    pub fn agent_reading_secret(&self, image: &str, name: &str) -> Value {
        let mut agent = self.agent(image, &json!({}));
        mount_settings(
            &mut agent["spec"]["template"]["spec"],
            json!({"secret": {"secretName": name}}),
        );
        agent
    }

    /// The agent's manifest, with this source for its settings volume.
    pub fn agent_reading(&self, image: &str, source: Value) -> Value {
        let mut agent = self.agent(image, &json!({}));
        mount_settings(
            &mut agent["spec"]["template"]["spec"],
            json!({"configMap": source}),
        );
        agent
    }

    /// The usual beginning: every pod reads "one" from a snapshot of the ConfigMap `settings`.
    #[track_caller]
    pub fn install_staged(&self, steps: Value) {
        self.set_config("one");
        self.apply(&self.agent_reading(V1, json!({"name": "settings"})));
        self.protect(steps);
        self.stage_config(json!({}));
    }

    /// Turns staging on, and promotes the release that this is.
    #[track_caller]
    pub fn stage_config(&self, settings: Value) {
        self.patch_rollout(json!({"spec": {"stageConfig": settings}}));
        wait::until("the first stamp to be released", || {
            let rollout = self.rollout();
            let id = &rollout["status"]["release"]["id"];
            if id.is_string() {
                self.patch_rollout(
                    json!({"metadata": {"annotations": {"tranche.dev/promoted": id}}}),
                );
            }
            id.is_null() && condition(&rollout, "ConfigStaged")["status"] == "True"
        });
        self.await_healthy();
    }

    #[track_caller]
    pub fn set_config(&self, value: &str) {
        self.apply(&settings("settings", value));
    }

    /// The value in the ConfigMap or the Secret that a pod or a template has as its settings volume.
    pub fn config_of(&self, pod: &Value) -> Option<String> {
        let volume = items(&pod["spec"]["volumes"])
            .iter()
            .find(|volume| volume["name"] == SETTINGS_VOLUME)?;
        if let Some(name) = volume["secret"]["secretName"].as_str() {
            let mut secret = self
                .api()
                .get(&self.path("/api/v1", &format!("secrets/{name}")))
                .ok()?;
            let value: ByteString =
                serde_json::from_value(secret["data"][SETTINGS_KEY].take()).ok()?;
            return String::from_utf8(value.0).ok();
        }
        let path = self.path(
            "/api/v1",
            &format!("configmaps/{}", text(&volume["configMap"]["name"])),
        );
        Some(text(&self.api().get(&path).ok()?["data"][SETTINGS_KEY]).into())
    }

    /// Waits until so many pods read each value, and no pod another.
    #[track_caller]
    pub fn await_readers(&self, expected: &[(&str, usize)]) {
        let expected: BTreeMap<_, _> = expected
            .iter()
            .map(|(value, pods)| ((*value).to_owned(), *pods))
            .collect();
        wait::until(&format!("the pods to read {expected:?}"), || {
            let mut readers = BTreeMap::new();
            for pod in self.pods() {
                *readers
                    .entry(self.config_of(&pod).unwrap_or("nothing".into()))
                    .or_default() += 1;
            }
            readers == expected
        });
    }

    /// Waits until `ConfigStaged` has this reason, and returns its message.
    #[track_caller]
    pub fn await_config(&self, reason: &str) -> String {
        let has_it = |rollout: &Value| condition(rollout, "ConfigStaged")["reason"] == reason;
        let rollout = self.await_rollout(
            &self.rollout_name,
            &format!("ConfigStaged for {reason}"),
            has_it,
        );
        text(&condition(&rollout, "ConfigStaged")["message"]).into()
    }

    /// Makes a change, and waits for the first gate of the release that it begins.
    #[track_caller]
    pub fn release_to_gate(&self, change: impl FnOnce()) -> Value {
        let before = self.status()["release"]["id"].take();
        change();
        self.await_status("the gate of a new release", |status| {
            let release = &status["release"];
            release["id"] != before && release["stage"] == "Gate" && status["phase"] == "Paused"
        })
    }

    pub fn snapshots(&self) -> Vec<Value> {
        self.api()
            .list(&self.path("/api/v1", "configmaps?labelSelector=tranche.dev/snapshot"))
    }
}
