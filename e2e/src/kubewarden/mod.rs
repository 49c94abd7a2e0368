//! Stands in for Kubewarden's controller: it runs a policy server and registers the webhooks.

mod lookups;
mod real_server;
mod site;
mod thin_server;
mod webhook;

use std::any::Any;
use std::process::Command;
use std::sync::Mutex;

use serde_json::{Value, json};

pub use self::webhook::NAMINGS;

use self::site::{ACCOUNT, NAMESPACE, Site, id};
use crate::api::{self, Api, text};
use crate::control_plane::ControlPlane;
use crate::server::Server;
use crate::{chart, paths, ports, process};

const POLICIES: &str = "/apis/policies.kubewarden.io/v1/clusteradmissionpolicies";

pub struct Kubewarden {
    api: Api,
    site: Site,
    policies: Mutex<Vec<Value>>,
    naming: Mutex<&'static str>,
    /// Either server, which stops when dropped.
    server: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Kubewarden {
    pub(crate) fn new(plane: &ControlPlane) -> Self {
        Self {
            api: plane.api.clone(),
            site: Site {
                address: ports::free(),
                pki: plane.pki.clone(),
                folder: plane.scratch.path(""),
                kubeconfig: plane.kubeconfig_path(ACCOUNT),
            },
            policies: Mutex::default(),
            naming: NAMINGS[0].into(),
            server: Mutex::default(),
        }
    }

    /// Stores what Kubewarden's own charts would.
    pub(crate) fn install(&self, plane: &ControlPlane) {
        let crd = serde_saphyr::from_str(include_str!("../../fixtures/kubewarden.yaml"));
        chart::store(&self.api, &crd.expect("read Kubewarden's CRD"));
        for object in [
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}}),
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": ACCOUNT, "namespace": NAMESPACE}}),
        ] {
            chart::store(&self.api, &object);
        }
        plane.kubeconfig_of(NAMESPACE, ACCOUNT);
    }

    /// Serves the policies that somebody else has stored, with their modules from the registry.
    pub fn serve_stored_policies(&self) {
        let mut policies = self.api.list(POLICIES);
        for policy in &mut policies {
            let module = &mut policy["spec"]["module"];
            *module = self.pull(text(module)).into();
        }
        self.policies.lock().unwrap().clone_from(&policies);
        self.start_server();
        for policy in &policies {
            chart::store(&self.api, &self.configuration(policy));
        }
    }

    fn configuration(&self, policy: &Value) -> Value {
        webhook::configuration(policy, &self.site, &self.naming.lock().unwrap())
    }

    /// Removes every policy with its webhook, as uninstalling does, and returns them. Any that is deployed next has this naming.
    pub fn uninstall(&self, naming: &'static str) -> Vec<Value> {
        let policies = self.policies.lock().unwrap().clone();
        self.deploy(Vec::new());
        *self.naming.lock().unwrap() = naming;
        policies
    }

    fn pull(&self, module: &str) -> String {
        let reference = module
            .strip_prefix("registry://")
            .expect("a module in a registry");
        let mut oras = Command::new(paths::tool("oras"));
        oras.args(["pull", "--plain-http", reference])
            .env("HOME", &self.site.folder)
            .current_dir(&self.site.folder);
        process::run(&mut oras).expect("pull the module");
        format!("file://{}", self.site.folder.join("policy.wasm").display())
    }

    /// Makes these the cluster's only ClusterAdmissionPolicies, and serves them.
    pub fn deploy(&self, policies: Vec<Value>) {
        let before = std::mem::replace(&mut *self.policies.lock().unwrap(), policies.clone());
        for gone in before
            .iter()
            .filter(|old| policies.iter().all(|new| id(new) != id(old)))
        {
            for object in [&self.configuration(gone), gone] {
                self.api
                    .delete(&api::path_of(&self.api, object))
                    .expect("remove a policy");
            }
        }
        self.stop_server();
        if !policies.is_empty() {
            self.start_server();
        }
        for policy in &policies {
            chart::store(&self.api, policy);
            chart::store(&self.api, &self.configuration(policy));
        }
    }

    /// Removes or restores the webhook of one policy that is deployed, and leaves its server running.
    pub(crate) fn register(&self, name: &str, is_called: bool) {
        let policies = self.policies.lock().unwrap();
        let policy = policies.iter().find(|it| it["metadata"]["name"] == name);
        let configuration = self.configuration(policy.expect("a deployed policy"));
        match is_called {
            true => chart::store(&self.api, &configuration),
            false => drop(
                self.api
                    .delete(&api::path_of(&self.api, &configuration))
                    .expect("remove a webhook"),
            ),
        }
    }

    /// A client for the policy server itself.
    pub(crate) fn client(&self) -> kube::Client {
        let mut config = Api::config(&self.site.kubeconfig);
        config.cluster_url = format!("https://{}", self.site.address)
            .parse()
            .expect("a URL");
        crate::runtime::block_on(async { config.try_into() }).expect("make a client")
    }

    /// Takes the policy server down, and leaves its webhooks registered.
    pub fn stop_server(&self) {
        *self.server.lock().unwrap() = None;
    }

    /// Puts a server in its place that takes every request and answers none.
    pub fn hang_server(&self) {
        self.stop_server();
        let server = Server::start(self.site.address, Some(&self.site.pki), |_| {
            std::future::pending()
        });
        *self.server.lock().unwrap() = Some(Box::new(server.expect("start a server")));
    }

    /// Starts the binary that `POLICY_SERVER` names, or else the thin host.
    pub fn start_server(&self) {
        self.start_server_from(real_binary().as_deref());
    }

    /// Starts this binary of Kubewarden's, or else the thin host, in place of any server that runs.
    pub(crate) fn start_server_from(&self, binary: Option<&str>) {
        self.stop_server();
        let policies = self.policies.lock().unwrap().clone();
        let server: Box<dyn Any + Send> = match binary {
            Some(binary) => Box::new(real_server::start(binary, &self.site, &policies)),
            None => Box::new(thin_server::start(&self.site, policies).expect("serve the policy")),
        };
        *self.server.lock().unwrap() = Some(server);
    }
}

pub(crate) fn real_binary() -> Option<String> {
    std::env::var("POLICY_SERVER").ok()
}
