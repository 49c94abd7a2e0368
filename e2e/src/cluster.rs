//! A control plane with Kubewarden and Tranche on it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex};

use serde_json::Value;

use crate::api::{Api, condition};
use crate::audit::Audit;
use crate::chart::{Chart, NAMESPACE};
use crate::clone_set::CloneSets;
use crate::control_plane::{ControlPlane, Version};
use crate::controller::{Deployment, Replica};
use crate::injector::Injector;
use crate::kubewarden::Kubewarden;
use crate::process::{self, Process};
use crate::proxy::Proxy;
use crate::real::{Machines, Sandbox, images};
use crate::runtime::Task;
use crate::terminal::{Job, Ran, quoted};
use crate::traffic::{gateway, route};
use crate::{paths, wait};

// Fields drop in order, so the control plane goes last.
pub struct Cluster {
    controller: Mutex<Option<Replica>>,
    /// What starts a controller as a local process. Real nodes run its image instead.
    deployment: Option<Deployment>,
    machines: Option<Machines>,
    _clone_sets: Option<CloneSets>,
    _gateway: Option<Task>,
    pub kubewarden: Kubewarden,
    pub audit: Audit,
    plane: ControlPlane,
}

impl Cluster {
    /// The cluster for scenarios that disturb nothing outside their namespace and nodes.
    pub(crate) fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Cluster>> = LazyLock::new(|| Arc::new(Cluster::start(&[])));
        SHARED.clone()
    }

    /// Starts a cluster, and installs the chart with `values`, each as `helm --set` takes it.
    pub fn start(values: &[&str]) -> Self {
        Self::start_on(Version::Current, values)
    }

    /// Likewise with the oldest Kubernetes that the chart allows.
    pub fn start_oldest(values: &[&str]) -> Self {
        Self::start_on(Version::Oldest, values)
    }

    /// Likewise with the feature gates that later releases of Kubernetes turn on.
    pub fn start_later(values: &[&str]) -> Self {
        Self::start_on(Version::Later, values)
    }

    fn start_on(version: Version, values: &[&str]) -> Self {
        let plane = ControlPlane::start(version);
        let chart = Chart::render(&plane, values);
        let kubewarden = Kubewarden::new(&plane);
        kubewarden.install(&plane);
        let has = |word| values.iter().any(|value| value.contains(word));
        let gateway = has("traffic.enabled").then(|| {
            route::install_gateway_api(&plane.api);
            gateway::start(&plane.api)
        });
        let clone_sets = has("CloneSet").then(|| CloneSets::start(&plane));
        chart.install(&plane.api);
        kubewarden.deploy(chart.of_kind("ClusterAdmissionPolicy").cloned().collect());
        plane.start_manager();
        let cluster = Self {
            controller: Mutex::new(None),
            deployment: Some(Deployment::new(&plane, &chart)),
            machines: None,
            _clone_sets: clone_sets,
            _gateway: gateway,
            kubewarden,
            audit: Audit::open(&plane.scratch.path("audit.log")),
            plane,
        };
        cluster.start_controller(&[]);
        cluster
    }

    /// Starts a cluster with this many real nodes, and installs nothing on it.
    pub fn with_real_nodes(sandbox: &Sandbox, nodes: usize) -> Self {
        let plane = ControlPlane::start_for_real_nodes(sandbox);
        let machines = Machines::start(sandbox, &plane, nodes);
        plane.start_manager();
        let cluster = Self {
            controller: Mutex::new(None),
            deployment: None,
            machines: Some(machines),
            _clone_sets: None,
            _gateway: None,
            kubewarden: Kubewarden::new(&plane),
            audit: Audit::open(&plane.scratch.path("audit.log")),
            plane,
        };
        let takes_pods = |node: &&Value| {
            condition(node, "Ready")["status"] == "True" && node["spec"]["taints"].is_null()
        };
        wait::until("the nodes to be ready", || {
            let registered = cluster.api().list("/api/v1/nodes");
            registered.iter().filter(takes_pods).count() == nodes
        });
        cluster
    }

    /// Installs Tranche on real nodes as its manual says, from the registry, and waits for its pods.
    pub fn helm_install(&self, values: &[&str]) {
        self.helm_install_from(&quoted("charts/tranche"), images::VERSION, values);
    }

    /// Installs the chart that the shell word `chart` names, with the module of `version`.
    pub(crate) fn helm_install_from(&self, chart: &str, version: &str, values: &[&str]) {
        self.kubewarden.install(&self.plane);
        let values: String = values
            .iter()
            .map(|value| format!(" --set '{value}'"))
            .collect();
        self.sh(&format!(
            "helm install tranche {chart} -n {NAMESPACE} --create-namespace \
             --set policy.module=registry://{}:{version} --set controller.image.repository={}{values}",
            images::POLICY,
            images::CONTROLLER,
        ))
        .ok();
        self.kubewarden.serve_stored_policies();
        wait::until("the controller's pods to be ready", || {
            let path =
                format!("/apis/apps/v1/namespaces/{NAMESPACE}/deployments/tranche-controller");
            let deployment = self.api().get(&path).expect(&path);
            deployment["status"]["readyReplicas"] == deployment["spec"]["replicas"]
        });
    }

    /// Puts [`images::NODE_EXPORTER`] in the real nodes' registry.
    pub fn push_node_exporter(&self) {
        images::push_node_exporter(&self.plane);
    }

    /// The real nodes and their registry, if it has them.
    pub fn machines(&self) -> Option<&Machines> {
        self.machines.as_ref()
    }

    fn deployment(&self) -> &Deployment {
        let deployment = self.deployment.as_ref();
        deployment.expect("a cluster whose controller is a local process")
    }

    pub(crate) fn plane(&self) -> &ControlPlane {
        &self.plane
    }

    pub fn api(&self) -> &Api {
        &self.plane.api
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        &self.plane.kubeconfig
    }

    /// A client program that knows this cluster and nothing of the user's own settings.
    pub fn command(&self, program: &Path) -> Command {
        self.plane.command(program)
    }

    /// Writes a file that goes when the cluster does.
    pub fn file(&self, name: &str, contents: &str) -> PathBuf {
        self.plane.scratch.write(name, contents)
    }

    /// The policies that the chart renders with `values`, for [`Kubewarden::deploy`].
    pub fn policies(&self, values: &[&str]) -> Vec<Value> {
        Chart::render(&self.plane, values).policies()
    }

    /// The policy of this name, as the chart renders it by default.
    pub fn policy(&self, name: &str) -> Value {
        let mut policies = self.policies(&[]).into_iter();
        let named = policies.find(|policy| policy["metadata"]["name"] == name);
        named.expect("a policy of the chart")
    }

    /// Stores the chart again with these `values`, and serves its policies. The controller stays as it is.
    pub fn install_chart(&self, values: &[&str]) {
        let chart = Chart::render(&self.plane, values);
        chart.install(self.api());
        self.kubewarden.deploy(chart.policies());
    }

    /// Adds someone else's mutating webhook under this name, with `fields` merged into it.
    pub fn start_injector(&self, configuration: &str, fields: &Value) -> Injector {
        Injector::start(&self.plane, configuration, fields)
    }

    pub(crate) fn restart_api_server(&self) {
        assert_eq!(self.audit.refusals(), [""; 0], "the controller was refused");
        self.plane.restart_api_server();
        self.audit.excuse_refusals();
    }

    /// Starts the cluster's controller, after `kill -9` of the one that runs.
    pub fn start_controller(&self, extra_env: &[(&str, &str)]) {
        let mut controller = self.controller.lock().unwrap();
        *controller = None;
        let replica = controller.insert(self.deployment().start(extra_env));
        wait::until("the controller to be ready", || replica.is_ready());
    }

    /// Replaces the cluster's controller with one that reaches the API server through a proxy.
    pub fn put_controller_behind_proxy(&self, extra_env: &[(&str, &str)]) -> Proxy {
        let proxy = Proxy::start(self.plane.address);
        let direct = std::fs::read_to_string(&self.deployment().kubeconfig).expect("a kubeconfig");
        let proxied = direct.replace(
            &self.plane.address.to_string(),
            &proxy.address().to_string(),
        );
        let kubeconfig = self
            .file("proxied.kubeconfig", &proxied)
            .display()
            .to_string();
        self.take_controller().terminate();
        // A Lease that was given up is free only a second later, and a long term means rare retries.
        let leases = format!("/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases");
        self.api().delete(&leases).expect("delete the Lease");
        self.start_controller(&[extra_env, &[("KUBECONFIG", &kubeconfig)]].concat());
        proxy
    }

    /// Stores these objects exactly as they are, in order. Kubernetes' controllers and Tranche's are
    /// stopped meanwhile, so each of them first sees the whole.
    pub(crate) fn restore<'a>(
        &self,
        objects: impl Iterator<Item = &'a Value>,
        extra_env: &[(&str, &str)],
    ) {
        self.take_controller().terminate();
        self.plane.stop_manager();
        objects.for_each(|object| self.plane.restore(object));
        self.plane.start_manager();
        self.start_controller(extra_env);
    }

    /// Makes requests under the controller's account, so with its rights and in the audit log.
    pub fn as_controller<T>(&self, requests: impl AsyncFnOnce(&kube::Client) -> T) -> T {
        let api = Api::connect(&self.deployment().kubeconfig);
        crate::runtime::block_on(requests(&api.client))
    }

    /// Gives later replicas a new token, as a ServiceAccount that was made again needs.
    pub fn renew_controller_token(&self) {
        self.plane.kubeconfig_of(NAMESPACE, "tranche-controller");
    }

    /// Hands over the cluster's controller, to be probed, terminated or killed.
    pub fn take_controller(&self) -> Replica {
        self.controller
            .lock()
            .unwrap()
            .take()
            .expect("a running controller")
    }

    /// One of the files under `/proc`, for the control plane's servers and the cluster's controller.
    pub(crate) fn process_files(&self, name: &str) -> impl Iterator<Item = (&'static str, String)> {
        let controller = self.controller.lock().unwrap();
        let own = controller
            .as_ref()
            .map(|replica| ("Tranche's controller", replica.process_file(name)));
        self.plane.process_files(name).into_iter().chain(own)
    }

    /// Starts one more replica.
    pub fn start_replica(&self, extra_env: &[(&str, &str)]) -> Replica {
        self.deployment().start(extra_env)
    }

    /// The last lines that contain `topic` in the log of all replicas.
    pub fn controller_log(&self, topic: &str) -> String {
        let log = match &self.deployment {
            Some(deployment) => deployment.log.clone(),
            None => {
                let pods = format!("-n {NAMESPACE} -l app.kubernetes.io/name=tranche");
                let ran = self.sh(&format!("kubectl logs {pods} --tail=-1 --ignore-errors"));
                self.file("tranche-controller.log", &(ran.stdout + &ran.stderr))
            }
        };
        process::tail(&log, topic)
    }

    /// Runs a command line to its end.
    pub fn sh(&self, line: &str) -> Ran {
        Ran::of(&mut self.shell(line))
    }

    /// Starts one command.
    pub fn start_job(&self, command: &str) -> Job {
        let log = self.file(&format!("job-{}.log", fastrand::u64(..)), "");
        Job {
            process: Process::start(&self.shell(&format!("exec {command}")), &log),
            log,
        }
    }

    /// A command line that has not been started.
    pub fn shell(&self, line: &str) -> Command {
        let programs = [paths::product("kubectl-tranche"), paths::tool("kubectl")];
        let folders = programs.iter().filter_map(|program| program.parent());
        let path = env::join_paths(folders.chain(["/usr/bin", "/bin"].map(Path::new)));
        let mut shell = self.command(Path::new("/bin/sh"));
        shell.args(["-c", line]).env("PATH", path.expect("a PATH"));
        shell
    }
}
