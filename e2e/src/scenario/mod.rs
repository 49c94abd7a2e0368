//! One story on the cluster: a namespace, its own nodes, and the watcher that judges it.

mod actions;
pub mod cluster_policy;
pub mod config;
mod jobs;
mod observations;
mod other_pods;
mod placement;
mod programs;
mod real_nodes;
mod replicas;
mod shell;
mod traffic;
mod verdicts;
mod waits;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::api::Api;
use crate::cluster::Cluster;
use crate::follow::follow;
use crate::kubelet::Kubelets;
use crate::nodes::Nodes;
use crate::runtime::Task;
use crate::watcher::{Kind, Report, Watcher};
use crate::workload::Workload;
use crate::{chart, wait};

const KINDS: [Kind; 4] = [Kind::Node, Kind::Pod, Kind::DaemonSet, Kind::Rollout];

/// Its workload, a DaemonSet unless it says otherwise, and its Rollout are both called `agent`.
///
/// Dropping it fails the test if the watcher saw an overrun, or the controller was refused a request.
pub struct Scenario {
    pub namespace: String,
    /// The Rollout that its methods read and write.
    pub rollout_name: String,
    pub nodes: Nodes,
    pub kubelets: Kubelets,
    kind: Workload,
    /// What the manifest asks for, if the kind has replicas.
    replicas: Option<usize>,
    watcher: Watcher,
    watches: Vec<Task>,
    exclusive: bool,
    cluster: Arc<Cluster>,
}

impl Scenario {
    /// A scenario with this many nodes, on the cluster that most scenarios share.
    pub fn new(nodes: usize) -> Self {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let namespace = format!("fleet-{:03}", STARTED.fetch_add(1, Ordering::Relaxed));
        Self::start(Cluster::shared(), false, namespace, nodes)
    }

    /// A scenario that may disturb the whole cluster, and so pays for starting its own.
    pub fn exclusive(nodes: usize) -> Self {
        Self::owning(Cluster::start(&[]), "fleet", nodes)
    }

    pub fn owning(cluster: Cluster, namespace: &str, nodes: usize) -> Self {
        Self::start(Arc::new(cluster), true, namespace.into(), nodes)
    }

    fn start(cluster: Arc<Cluster>, exclusive: bool, namespace: String, nodes: usize) -> Self {
        let api = cluster.api().clone();
        api.post(
            "/api/v1/namespaces",
            &json!({"metadata": {"name": namespace}}),
        )
        .expect("create a namespace");
        let kubelets = Kubelets::new(&api);
        let mut scenario = Self {
            nodes: Nodes::new(&api, &kubelets, &namespace),
            namespace,
            rollout_name: "agent".into(),
            kubelets,
            kind: Workload::DaemonSet,
            replicas: None,
            watcher: Watcher::default(),
            watches: vec![],
            exclusive,
            cluster,
        };
        scenario.watches = KINDS.map(|kind| scenario.watch(kind)).into();
        scenario.nodes.join(nodes);
        let account = scenario.path("/api/v1", "serviceaccounts/default");
        wait::until("the namespace's ServiceAccount", || {
            api.get(&account).is_ok()
        });
        scenario
    }

    fn watch(&self, kind: Kind) -> Task {
        let watcher = self.watcher.clone();
        let simulated = kind == Kind::Pod && self.cluster.machines().is_none();
        let mut kubelets = simulated.then(|| self.kubelets.driver());
        follow(self.api(), self.collection(kind), move |change| {
            watcher.record(kind, change);
            if let Some(kubelets) = &mut kubelets {
                kubelets(change);
            }
        })
    }

    /// Has the simulated kubelets run the pods of other namespaces too. Not Tranche's own, as its
    /// controller is a local process.
    pub fn run_pods_everywhere(&mut self) {
        let others = [self.namespace.as_str(), chart::NAMESPACE]
            .map(|namespace| format!("metadata.namespace%21%3D{namespace}"));
        let pods = format!("/api/v1/pods?fieldSelector={}&", others.join(","));
        let watch = follow(self.cluster().api(), pods, self.kubelets.driver());
        self.watches.push(watch);
    }

    pub fn kind(&self) -> Workload {
        self.kind
    }

    pub fn api(&self) -> &Api {
        self.cluster.api()
    }

    /// The cluster, to stop or change its parts. Only an exclusive scenario may.
    #[track_caller]
    pub fn cluster(&self) -> &Cluster {
        assert!(
            self.exclusive,
            "other scenarios share this cluster: use Scenario::exclusive"
        );
        &self.cluster
    }

    /// Kills the API server, and returns once a new one is ready and is being watched.
    pub fn restart_api_server(&self) {
        self.catch_up();
        self.cluster().restart_api_server();
        self.catch_up();
    }

    /// Every overrun of a step or the budget so far, in words.
    pub fn overruns(&self) -> Vec<String> {
        self.report().overruns
    }

    /// What the watcher makes of everything so far.
    pub fn report(&self) -> Report {
        self.catch_up();
        self.watcher.report()
    }

    /// Tells the watcher that Kubernetes, not Tranche, rolls out the workload's current template.
    pub fn excuse_release(&self) {
        self.excuse_release_of(&self.workload());
    }

    pub fn excuse_release_of(&self, workload: &Value) {
        self.watcher.excuse_release(workload);
    }

    /// Tells the watcher that it is not Tranche that deletes this pod.
    pub fn excuse_deletion(&self, pod: &Value) {
        self.watcher.excuse_deletion(pod);
    }

    /// The API path of something in the namespace.
    pub fn path(&self, group: &str, rest: &str) -> String {
        format!("{group}/namespaces/{}/{rest}", self.namespace)
    }

    pub fn daemon_set_path(&self) -> String {
        self.path("/apis/apps/v1", "daemonsets/agent")
    }

    pub fn workload_path(&self) -> String {
        self.path(
            &format!("/apis/{}", self.kind.api_version()),
            &format!("{}/agent", self.kind.plural()),
        )
    }

    pub fn rollout_path(&self, name: &str) -> String {
        self.path("/apis/tranche.dev/v1beta1", &format!("rollouts/{name}"))
    }

    /// The workload's own kind comes first.
    fn watched_kinds(&self) -> &'static [Kind] {
        match self.kind {
            Workload::DaemonSet => &[Kind::DaemonSet],
            Workload::Deployment => &[Kind::Deployment, Kind::ReplicaSet],
            Workload::StatefulSet => &[Kind::StatefulSet],
            Workload::CloneSet => &[Kind::CloneSet],
        }
    }

    fn collection(&self, kind: Kind) -> String {
        match kind {
            Kind::Node => self.nodes.collection(),
            Kind::Pod => self.path("/api/v1", "pods?"),
            Kind::DaemonSet => self.path("/apis/apps/v1", "daemonsets?"),
            Kind::Deployment => self.path("/apis/apps/v1", "deployments?"),
            Kind::ReplicaSet => self.path("/apis/apps/v1", "replicasets?"),
            Kind::StatefulSet => self.path("/apis/apps/v1", "statefulsets?"),
            Kind::CloneSet => self.path("/apis/apps.kruise.io/v1alpha1", "clonesets?"),
            Kind::Rollout => self.path("/apis/tranche.dev/v1beta1", "rollouts?"),
        }
    }

    /// Pods go first, so that whatever a recorded deletion rested on is recorded too.
    fn catch_up(&self) {
        for kind in [
            &[Kind::Pod, Kind::Node],
            self.watched_kinds(),
            &[Kind::Rollout],
        ]
        .concat()
        {
            let list = self
                .api()
                .get(&self.collection(kind))
                .expect("list for the watcher");
            wait::until("the watcher to catch up", || {
                self.watcher.has_seen(kind, &list)
            });
        }
    }

    fn print_state(&self) {
        let rollouts = self
            .api()
            .get(&self.collection(Kind::Rollout))
            .unwrap_or(Value::Null);
        for rollout in crate::api::items(&rollouts["items"]) {
            eprintln!(
                "Rollout {}: {:#}",
                rollout["metadata"]["name"], rollout["status"]
            );
        }
        eprintln!("{:#?}", self.watcher.report());
        eprintln!(
            "refused to the controller: {:#?}",
            self.cluster.audit.refusals()
        );
        eprintln!("controller log:\n{}", self.cluster.controller_log(""));
        self.print_real_nodes();
        if !self.exclusive {
            eprintln!(
                "of {}:\n{}",
                self.namespace,
                self.cluster.controller_log(&self.namespace)
            );
        }
    }

    /// Deletes whatever would keep the shared cluster busy. The namespace stays, as deleting one takes a hundred requests.
    fn tidy_up(&self) {
        let owners = [
            Kind::DaemonSet,
            Kind::Deployment,
            Kind::StatefulSet,
            Kind::Rollout,
        ];
        let pods = format!("{}gracePeriodSeconds=0", self.collection(Kind::Pod));
        // Only a cluster that runs CloneSets has their CRD.
        let clone_sets = (self.kind == Workload::CloneSet).then_some(Kind::CloneSet);
        let owners = owners.into_iter().chain(clone_sets);
        let owners = owners.map(|kind| self.collection(kind));
        for path in owners.chain([pods, self.collection(Kind::Node)]) {
            if let Err(error) = self.api().delete(&path) {
                eprintln!("cannot delete {path}: {error}");
            }
        }
    }
}

impl Drop for Scenario {
    fn drop(&mut self) {
        let failed = std::thread::panicking();
        let faults = if failed {
            vec![]
        } else {
            [self.overruns(), self.cluster.audit.refusals()].concat()
        };
        if failed || !faults.is_empty() {
            self.print_state();
        }
        self.watches.clear();
        if !self.exclusive {
            self.tidy_up();
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
}
