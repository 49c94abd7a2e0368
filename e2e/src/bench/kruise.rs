//! OpenKruise Rollouts, as a side of the benchmark. Its manager runs only during its own turns.

use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;

use serde_json::{Value, json};

use super::footprint::peak_in;
use super::rig::{NAMESPACE, Rig};
use crate::api::{self, Api, code, condition, text};
use crate::cluster::Cluster;
use crate::process::{self, Process};
use crate::real::Sandbox;
use crate::{chart, paths, ports, wait};

/// The name of a rig's first workload.
pub const FIRST_WORKLOAD: &str = "agent-0";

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
        let manager = self.start(&rig.cluster);
        manager.protect(
            rig.cluster.api(),
            [NAMESPACE, rig.layout.kind, FIRST_WORKLOAD],
            steps,
        );
        manager
    }

    pub fn start(&self, cluster: &Cluster) -> Manager {
        let address = ports::free();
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
            let path = api::path_of(cluster.api(), &object);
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

fn rollout_path(namespace: &str, name: &str) -> String {
    format!("/apis/rollouts.kruise.io/v1beta1/namespaces/{namespace}/rollouts/{name}")
}

fn await_healthy(api: &Api, path: &str, holds: impl Fn(&Value) -> bool) {
    wait::until("OpenKruise's Rollout to be healthy", || {
        let rollout = api.get(path).expect(path);
        rollout["status"]["phase"] == "Healthy" && holds(&rollout)
    });
}

impl Manager {
    /// Gives a workload a Rollout of the same name, with these steps.
    pub fn protect(&self, api: &Api, [namespace, kind, name]: [&str; 3], steps: &Value) {
        let rollout = json!({
            "apiVersion": "rollouts.kruise.io/v1beta1",
            "kind": "Rollout",
            "metadata": {"name": name, "namespace": namespace},
            "spec": {
                "workloadRef": {"apiVersion": "apps/v1", "kind": kind, "name": name},
                "strategy": {"canary": {"steps": steps}},
            },
        });
        let path = rollout_path(namespace, name);
        wait::value("OpenKruise's webhook to answer", || {
            match api.apply(&path, &rollout) {
                Err(error) if code(&error) == Some(500) => None,
                outcome => Some(outcome.expect("apply OpenKruise's Rollout")),
            }
        });
        await_healthy(api, &path, |_| true);
    }

    /// Fails unless it was OpenKruise that made the release.
    pub fn await_released(&self, api: &Api, namespace: &str, name: &str) {
        await_healthy(api, &rollout_path(namespace, name), |rollout| {
            condition(rollout, "Succeeded")["status"] == "True"
        });
    }

    /// In MiB.
    pub fn peak(&self) -> f64 {
        peak_in(&self.process.process_file("status"))
    }

    /// Its webhooks fail closed, so they go with it.
    pub fn unprotect(self, rig: &Rig) {
        let (api, rollout) = (rig.cluster.api(), rollout_path(NAMESPACE, FIRST_WORKLOAD));
        api.delete(&rollout).expect(&rollout);
        wait::until("OpenKruise's Rollout to go", || {
            api.get(&rollout)
                .is_err_and(|error| code(&error) == Some(404))
        });
        for path in &self.webhook_configurations {
            api.delete(path).expect(path);
        }
        rig.await_quiet();
    }
}
