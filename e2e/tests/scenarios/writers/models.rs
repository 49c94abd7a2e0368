//! The tools that write a workload and its ConfigMap. Helm and kubectl are the real ones, and the operators are models
//! of how each writes.

use serde_json::{Value, json};
use tranche_e2e::api::{self, code};
use tranche_e2e::manifests::merged;
use tranche_e2e::scenario::config::settings;
use tranche_e2e::terminal::quoted;
use tranche_e2e::{Scenario, wait};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tool {
    Helm3,
    Helm4,
    ClientSideApply,
    ServerSideApply,
    /// A server-side apply, beside another manager that applies the container's resources.
    TwoAppliers,
    /// Replaces the spec, and merges the labels and annotations, as OpenTelemetry's, Tigera's and Ceph CSI's operators do.
    CreateOrUpdate,
    /// Patches the labels, the annotations and the spec to its own, as fluent-operator does.
    CreateOrPatch,
    /// Sends the whole object, only if its own hash or the template's labels differ, as Datadog's operator does.
    OwnHash,
    /// Edits the live object if that differs or its ConfigMap has changed, and then deletes every pod, as CrowdStrike's
    /// operator does.
    DeleteAllOf,
}

const HASH: &str = "example.com/spec-hash";

pub struct Writer<'a> {
    s: &'a Scenario,
    tool: Tool,
    /// The workload and the ConfigMap's value that are wanted.
    wanted: (Value, &'static str),
    /// The workload's version and the value as of the last reconcile.
    seen: (Value, &'static str),
}

impl<'a> Writer<'a> {
    pub fn new(s: &'a Scenario, tool: Tool) -> Self {
        Self {
            s,
            tool,
            wanted: Default::default(),
            seen: Default::default(),
        }
    }

    /// Its user asks for this image, with a variable of this name, and this config.
    pub fn deploy(&mut self, image: &str, variable: &str, value: &'static str) {
        let s = self.s;
        let mut agent = s.agent_reading(image, json!({"name": "settings"}));
        let container = &mut agent["spec"]["template"]["spec"]["containers"][0];
        container["env"] = json!([{"name": variable, "value": "on"}]);
        container.as_object_mut().unwrap().remove("resources");
        let both = json!({"apiVersion": "v1", "kind": "List", "items": [settings("settings", value), agent]});
        self.wanted = (agent, value);
        let helm = |flags| {
            // Two upgrades in one second cannot be told apart by their times.
            let began = jiff::Timestamp::now().as_second();
            wait::until("the next second", || {
                jiff::Timestamp::now().as_second() > began
            });
            let values = s.file(&json!({"manifest": both}));
            format!(
                "helm upgrade --install agent {} {flags} --values {values}",
                quoted("e2e/fixtures/chart")
            )
        };
        let command = match self.tool {
            Tool::Helm3 => helm("--server-side=false"),
            Tool::Helm4 => helm("--server-side=true"),
            Tool::ClientSideApply => format!("kubectl apply -f {}", s.file(&both)),
            Tool::ServerSideApply | Tool::TwoAppliers => {
                format!("kubectl apply --server-side -f {}", s.file(&both))
            }
            _ => {
                self.reconcile();
                return;
            }
        };
        s.sh(&format!("{command} -n {}", s.namespace)).ok();
        if self.tool == Tool::TwoAppliers {
            let container = json!({"name": "agent", "resources": {"requests": {"cpu": "50m"}}});
            let part = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "agent"}, "spec": {"template": {"spec": {"containers": [container]}}}});
            s.apply(&part);
        }
    }

    /// Waits for something, while an operator reconciles after each change to the workload.
    #[track_caller]
    pub fn until(&mut self, what: &str, holds: impl Fn(&Scenario) -> bool) {
        wait::until(what, || {
            if self.s.daemon_set()["metadata"]["resourceVersion"] != self.seen.0 {
                self.reconcile();
            }
            holds(self.s)
        });
    }

    /// One pass of an operator. Returns whether it sent a write of the workload.
    pub fn reconcile(&mut self) -> bool {
        use Tool::*;
        if ![CreateOrUpdate, CreateOrPatch, OwnHash, DeleteAllOf].contains(&self.tool) {
            return false;
        }
        let (s, (wanted, value)) = (self.s, self.wanted.clone());
        let has_new_config = std::mem::replace(&mut self.seen.1, value) != value;
        if has_new_config {
            s.set_config(value);
        }
        let hash = json!({"metadata": {"annotations": {HASH: wanted["spec"].to_string()}}});
        let (wanted, path) = (merged(wanted, hash), s.daemon_set_path());
        wait::value("the operator's write to meet no conflict", || {
            let Ok(live) = s.api().get(&path) else {
                return s
                    .api()
                    .post(&s.path("/apis/apps/v1", "daemonsets"), &wanted)
                    .ok()
                    .map(|_| true);
            };
            self.seen.0 = live["metadata"]["resourceVersion"].clone();
            let Some(written) = self.written(&live, &wanted, has_new_config) else {
                return Some(false);
            };
            let outcome = match self.tool {
                CreateOrPatch => s
                    .api()
                    .patch(&path, api::MERGE, &merge_patch(&live, &written)),
                _ => s.api().put(&path, &written),
            };
            if outcome
                .as_ref()
                .is_err_and(|error| code(error) == Some(409))
            {
                return None;
            }
            outcome.expect("the operator's write");
            if self.tool == DeleteAllOf {
                let refusal = s.api().delete(&s.path(
                    "/api/v1",
                    "pods?labelSelector=app.kubernetes.io/name%3Dagent",
                ));
                assert_eq!(code(&refusal.unwrap_err()), Some(403));
            }
            Some(true)
        })
    }

    fn written(&self, live: &Value, wanted: &Value, has_new_config: bool) -> Option<Value> {
        const CONTAINER: &str = "/spec/template/spec/containers/0";
        let (mut written, differs) = (live.clone(), |pointer: &str| {
            live.pointer(pointer) != wanted.pointer(pointer)
        });
        match self.tool {
            Tool::CreateOrUpdate => written["spec"] = wanted["spec"].clone(),
            Tool::DeleteAllOf => {
                for field in ["image", "env"].map(|field| format!("{CONTAINER}/{field}")) {
                    *written.pointer_mut(&field)? = wanted.pointer(&field)?.clone();
                }
                return (has_new_config || written != *live).then_some(written);
            }
            Tool::OwnHash
                if !differs("/metadata/annotations/example.com~1spec-hash")
                    && !differs("/spec/template/metadata/labels") =>
            {
                return None;
            }
            _ => {
                written["spec"] = wanted["spec"].clone();
                for field in ["labels", "annotations"] {
                    written["metadata"][field] = wanted["metadata"][field].clone();
                }
            }
        }
        Some(written)
    }
}

/// The merge patch that turns `from` into `to`.
fn merge_patch(from: &Value, to: &Value) -> Value {
    let Some((old, new)) = from.as_object().zip(to.as_object()) else {
        return to.clone();
    };
    let changed = old
        .keys()
        .chain(new.keys())
        .filter(|key| from[key] != to[key]);
    changed
        .map(|key| (key.clone(), merge_patch(&from[key], &to[key])))
        .collect()
}
