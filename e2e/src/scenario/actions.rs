//! What a user does.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::Scenario;
use crate::api::{self, text};
use crate::manifests::{self, V1};
use crate::workload::Workload;
use crate::{paths, process};

impl Scenario {
    /// The agent's manifest for these nodes, with `spec` merged into its own.
    pub fn agent(&self, image: &str, spec: &Value) -> Value {
        let mut agent = match self.cluster.machines() {
            None => manifests::agent(&self.namespace, image, spec),
            Some(_) => manifests::real_agent(image, spec),
        };
        (agent["apiVersion"], agent["kind"]) =
            (self.kind.api_version().into(), self.kind.kind().into());
        if let Some(replicas) = self.replicas.filter(|_| spec["replicas"].is_null()) {
            agent["spec"]["replicas"] = replicas.into();
        }
        agent
    }

    /// The usual beginning: the agent runs [`V1`] everywhere, and a Rollout protects it.
    #[track_caller]
    pub fn install(&self, spec: &Value, steps: Value) {
        self.apply(&self.agent(V1, spec));
        self.protect(steps);
    }

    /// Adds the Rollout once the agent runs everywhere, and waits until it is healthy and protected.
    #[track_caller]
    pub fn protect(&self, steps: Value) {
        self.await_rolled_out();
        self.add_rollout(steps);
        self.await_healthy();
    }

    /// Adds the Rollout whatever state the agent is in, and waits until it is protected.
    #[track_caller]
    pub fn add_rollout(&self, steps: Value) {
        let mut rollout = manifests::rollout(steps);
        let subject = &mut rollout["spec"]["workloadRef"];
        (subject["apiVersion"], subject["kind"]) =
            (self.kind.api_version().into(), self.kind.kind().into());
        self.apply(&rollout);
        self.await_protected();
    }

    /// Applies what `kubectl tranche init` prints, with only its pauses changed, and waits until the
    /// agent is healthy and protected.
    #[track_caller]
    pub fn adopt(&self, pause: &str) {
        self.await_rolled_out();
        let init = self.tranche_line("init agent");
        self.sh(&format!(
            "{init} | sed 's/duration: 10m/duration: {pause}/' | kubectl apply -f -"
        ))
        .ok();
        self.await_protected();
        self.await_healthy();
    }

    /// A server-side apply of an object in the namespace, as a GitOps tool does it.
    pub fn try_apply(&self, manifest: &Value) -> Result<Value, String> {
        let kind = text(&manifest["kind"]).to_lowercase();
        let plural = format!("{kind}{}", if kind.ends_with('s') { "es" } else { "s" });
        let group = match text(&manifest["apiVersion"]) {
            "v1" => "/api/v1".into(),
            other => format!("/apis/{other}"),
        };
        let path = self.path(
            &group,
            &format!("{plural}/{}", text(&manifest["metadata"]["name"])),
        );
        self.api().apply(&path, manifest).map_err(message)
    }

    #[track_caller]
    pub fn apply(&self, manifest: &Value) -> Value {
        self.try_apply(manifest).expect("apply a manifest")
    }

    /// A strategic merge patch of the workload.
    pub fn try_patch_agent(&self, patch: Value) -> Result<Value, String> {
        self.api()
            .patch(&self.workload_path(), api::STRATEGIC, &patch)
            .map_err(message)
    }

    /// What `kubectl set image` does.
    pub fn try_set_image(&self, image: &str) -> Result<Value, String> {
        match self.kind {
// A custom resource takes no strategic merge patch.
Workload::CloneSet => {
    let patch = json!([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": image}]);
    self.api().patch(&self.workload_path(), "application/json-patch+json", &patch).map_err(message)
}
_ => self.try_patch_agent(json!({"spec": {"template": {"spec": {"containers": [{"name": "agent", "image": image}]}}}})),
}
    }

    #[track_caller]
    pub fn set_image(&self, image: &str) {
        self.try_set_image(image).expect("set the image");
    }

    #[track_caller]
    pub fn patch_rollout(&self, patch: Value) -> Value {
        self.api()
            .patch(&self.rollout_path(&self.rollout_name), api::MERGE, &patch)
            .expect("patch the Rollout")
    }

    /// Merges these fields into `status.release`, as anyone may who can write `rollouts/status`.
    #[track_caller]
    pub fn overwrite_release(&self, fields: Value) {
        let path = self.rollout_path("agent/status");
        self.api()
            .patch(&path, api::MERGE, &json!({"status": {"release": fields}}))
            .expect("patch the Rollout's status");
    }

    /// Opens the gate that the release waits at, and returns the approval.
    #[track_caller]
    pub fn approve(&self) -> String {
        let gate = self.status()["release"]["gate"]
            .as_str()
            .expect("a gate to approve")
            .to_owned();
        self.write_approval(&gate);
        gate
    }

    pub fn write_approval(&self, gate: &str) {
        self.patch_rollout(json!({"metadata": {"annotations": {"tranche.dev/approved": gate}}}));
    }

    /// Deletes the Rollout, and waits until the controller has let it go.
    #[track_caller]
    pub fn delete_rollout(&self) {
        self.api()
            .delete(&self.rollout_path(&self.rollout_name))
            .expect("delete the Rollout");
        self.await_gone(&self.rollout_path(&self.rollout_name));
    }

    /// Deletes a pod as a drain would. The watcher does not hold it against Tranche.
    pub fn evict(&self, pod: &Value) {
        self.watcher.excuse_deletion(pod);
        self.delete_pod(pod);
    }

    /// Deletes the namespace, and waits until it has gone. Nor are its pods held against Tranche.
    pub fn delete_namespace(&self) {
        for pod in self.pods() {
            self.watcher.excuse_deletion(&pod);
        }
        let namespace = format!("/api/v1/namespaces/{}", self.namespace);
        self.api().delete(&namespace).expect("delete the namespace");
        self.await_gone(&namespace);
    }

    /// Has its kubelet evict a pod. Nor is that held against Tranche.
    pub fn evict_by_kubelet(&self, pod: &Value) {
        self.watcher.excuse_deletion(pod);
        let name = text(&pod["metadata"]["name"]);
        self.kubelets.pod(name, crate::Behaviour::Disrupted);
    }

    /// Deletes a pod as if the controller had.
    pub fn delete_pod(&self, pod: &Value) {
        let path = self.path(
            "/api/v1",
            &format!("pods/{}", text(&pod["metadata"]["name"])),
        );
        self.api().delete(&path).expect("delete a pod");
    }

    /// Runs `kubectl` in the namespace. Gives its output, or its error output if it fails.
    pub fn kubectl(&self, args: &[&str]) -> Result<String, String> {
        self.run(paths::tool("kubectl"), args)
    }

    /// Runs `kubectl tranche` in the namespace.
    pub fn plugin(&self, args: &[&str]) -> Result<String, String> {
        self.run(paths::product("kubectl-tranche"), args)
    }

    /// Installs or upgrades a Helm release that consists of `manifest`.
    pub fn helm_upgrade(&self, manifest: &Value) -> Result<String, String> {
        let chart = paths::repository("e2e/fixtures/chart")
            .display()
            .to_string();
        let values = self.file(&json!({"manifest": manifest}));
        self.run(
            paths::tool("helm"),
            &["upgrade", "--install", "agent", &chart, "--values", &values],
        )
    }

    /// The path of a file that holds `manifest` until the next call.
    pub fn file(&self, manifest: &Value) -> String {
        let name = format!("{}.json", self.namespace);
        self.cluster
            .file(&name, &manifest.to_string())
            .display()
            .to_string()
    }

    fn run(&self, program: PathBuf, args: &[&str]) -> Result<String, String> {
        process::run(
            self.cluster
                .command(&program)
                .args(args)
                .args(["-n", &self.namespace]),
        )
    }
}

fn message(error: kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message,
        other => other.to_string(),
    }
}
