//! OpenKruise Rollouts, as a side of the benchmark. Its manager runs only during its own turns.

use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;

use serde_json::{Value, json};

use super::footprint::peak_in;
use super::rig::{NAMESPACE, Rig};
use crate::api::{code, condition, text};
use crate::process::{self, Process};
use crate::real::Sandbox;
use crate::{chart, paths, ports, wait};

const ROLLOUT: &str = "/apis/rollouts.kruise.io/v1beta1/namespaces/default/rollouts/agent-0";

pub struct Kruise {
    manager: PathBuf,
    manifests: PathBuf,
}

pub struct Manager {
    process: Process,
    webhook_configurations: Vec<String>,
}

impl Kruise {
    /// Its webhook listens on every address, so it runs nowhere but in a sandbox.
    pub fn new(_: &Sandbox, manager: PathBuf, manifests: PathBuf) -> Self {
        Self { manager, manifests }
    }

    /// Starts the manager, and gives the rig's only workload a Rollout with these steps.
    pub fn protect(&self, rig: &Rig, steps: &Value) -> Manager {
        let (manager, api) = (self.start(rig), rig.cluster.api());
        let rollout = json!({
            "apiVersion": "rollouts.kruise.io/v1beta1",
            "kind": "Rollout",
            "metadata": {"name": "agent-0", "namespace": NAMESPACE},
            "spec": {
                "workloadRef": {"apiVersion": "apps/v1", "kind": rig.layout.kind, "name": "agent-0"},
                "strategy": {"canary": {"steps": steps}},
            },
        });
        wait::value("OpenKruise's webhook to answer", || {
            match api.apply(ROLLOUT, &rollout) {
                Err(error) if code(&error) == Some(500) => None,
                outcome => Some(outcome.expect("apply OpenKruise's Rollout")),
            }
        });
        manager.await_rollout(rig, |_| true);
        manager
    }

    fn start(&self, rig: &Rig) -> Manager {
        let (cluster, address) = (&rig.cluster, ports::free());
        let mut kustomize = cluster.command(&paths::tool("kubectl"));
        let yaml = process::run(kustomize.arg("kustomize").arg(&self.manifests));
        let objects: Vec<Value> = serde_saphyr::from_multiple(&yaml.expect("render its manifests"))
            .expect("read its manifests");
        let mut webhook_configurations = Vec::new();
        for mut object in objects {
            let is_webhook = text(&object["kind"]).ends_with("WebhookConfiguration");
            if !is_webhook && object["kind"] != "CustomResourceDefinition" {
                continue;
            }
            let path = chart::path_of(cluster.api(), &object);
            // The manager keeps the address in a CRD up to date.
            if cluster.api().get(&path).is_err() {
                point_at(address, &mut object);
                chart::store(cluster.api(), &object);
            }
            webhook_configurations.extend(is_webhook.then_some(path));
        }
        let log = cluster.file("kruise.log", "");
        let mut command = cluster.command(&self.manager);
        command
            // As in its own Deployment, which also has it log at length.
            .arg("--feature-gates=AdvancedDeployment=true")
            .args(["--metrics-bind-address=0", "--health-probe-bind-address=0"])
            .env("WEBHOOK_HOST", address.ip().to_string())
            .env("WEBHOOK_PORT", address.port().to_string())
            .env(
                "WEBHOOK_CERT_DIR",
                log.with_file_name("kruise-certificates"),
            );
        let mut process = Process::start(&command, &log);
        process.await_ready(|| TcpStream::connect(address).is_ok());
        Manager {
            process,
            webhook_configurations,
        }
    }
}

/// Replaces each reference to the webhook's Service, which the API server could not reach.
fn point_at(address: SocketAddr, value: &mut Value) {
    match value {
        Value::Object(fields) => match fields.get_mut("clientConfig") {
            Some(client) => {
                *client =
                    json!({"url": format!("https://{address}{}", text(&client["service"]["path"]))})
            }
            None => fields.values_mut().for_each(|it| point_at(address, it)),
        },
        Value::Array(items) => items.iter_mut().for_each(|it| point_at(address, it)),
        _ => {}
    }
}

impl Manager {
    /// Fails unless it was OpenKruise that made the release.
    pub fn await_released(&self, rig: &Rig) {
        self.await_rollout(rig, |rollout| {
            condition(rollout, "Succeeded")["status"] == "True"
        });
    }

    fn await_rollout(&self, rig: &Rig, holds: impl Fn(&Value) -> bool) {
        wait::until("OpenKruise's Rollout to be healthy", || {
            let rollout = rig.cluster.api().get(ROLLOUT).expect(ROLLOUT);
            rollout["status"]["phase"] == "Healthy" && holds(&rollout)
        });
    }

    /// In MiB.
    pub fn peak(&self) -> f64 {
        peak_in(&self.process.process_file("status"))
    }

    /// Its webhooks fail closed, so they go with it.
    pub fn unprotect(self, rig: &Rig) {
        let api = rig.cluster.api();
        api.delete(ROLLOUT).expect(ROLLOUT);
        wait::until("OpenKruise's Rollout to go", || {
            api.get(ROLLOUT)
                .is_err_and(|error| code(&error) == Some(404))
        });
        for path in &self.webhook_configurations {
            api.delete(path).expect(path);
        }
        rig.await_quiet();
    }
}
