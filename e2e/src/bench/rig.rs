//! A cluster with workloads on it, and a stopwatch on their pods.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::stopwatch::Stopwatch;
use crate::api::{self, condition};
use crate::cluster::Cluster;
use crate::follow::follow;
use crate::kubelet::{Behaviour, Kubelets};
use crate::nodes::Nodes;
use crate::runtime::{Task, block_on};
use crate::scenario::config::settings;
use crate::{manifests, ports, wait};

/// The first workload's namespace, and the name of the fleet of nodes.
pub const NAMESPACE: &str = "default";
pub const PODS: &str = "/api/v1/namespaces/default/pods";
/// The policy that each new pod of a DaemonSet passes. A native update is a fair baseline only without it.
pub const POD_POLICY: &str = "tranche-pin-stable";
const TRANCHE: &str = "/apis/tranche.dev/v1beta1";
const RELEASE_TIMEOUT: Duration = Duration::from_secs(1200);

pub struct Layout {
    pub kind: &'static str,
    pub nodes: usize,
    pub workloads: usize,
    /// How many namespaces the workloads are dealt into.
    pub namespaces: usize,
    /// Pods per workload.
    pub replicas: usize,
    /// The `rollingUpdate`.
    pub limits: Value,
    /// Whether pods are filled out to about 10 KB, and mount the ConfigMap `tuning`.
    pub padded: bool,
    /// How long a new pod takes to become ready.
    pub startup: Duration,
}

impl Layout {
    /// One, whose pods start at once.
    pub fn daemon_set(nodes: usize, limits: Value) -> Self {
        Self {
            kind: "DaemonSet",
            nodes,
            workloads: 1,
            namespaces: 1,
            replicas: nodes,
            limits,
            padded: false,
            startup: Duration::ZERO,
        }
    }

    fn namespaces(&self) -> impl Iterator<Item = String> + Clone + use<> {
        let others = (1..self.namespaces).map(|index| format!("team-{index}"));
        [NAMESPACE.into()].into_iter().chain(others)
    }
}

pub struct Rig {
    pub layout: Layout,
    pub nodes: Nodes,
    /// Its port is the one that padded pods call `metrics`.
    pub metrics: SocketAddr,
    stopwatch: watch::Sender<Stopwatch>,
    releases: usize,
    pub kubelets: Kubelets,
    _pods: [Task; 2],
    pub cluster: Cluster,
}

impl Rig {
    /// Installs the chart with its default values, and returns once every pod runs. No pod passes a policy until there is a Rollout.
    pub fn start(layout: Layout) -> Self {
        Self::start_with(&[], layout)
    }

    /// Likewise, with these chart values and otherwise the defaults.
    pub fn start_with(values: &[&str], layout: Layout) -> Self {
        let cluster = Cluster::start(values);
        cluster.kubewarden.register(POD_POLICY, false);
        let tuning = cluster.api().post(
            "/api/v1/namespaces/default/configmaps",
            &settings("tuning", "one"),
        );
        tuning.expect("make a ConfigMap");
        for name in layout.namespaces().skip(1) {
            let made = cluster
                .api()
                .post("/api/v1/namespaces", &json!({"metadata": {"name": name}}));
            made.expect("make a namespace");
        }
        let kubelets = Kubelets::new(cluster.api());
        let nodes = Nodes::new(cluster.api(), &kubelets, NAMESPACE);
        nodes.join(layout.nodes);
        let (stopwatch, mut drive) = (watch::Sender::<Stopwatch>::default(), kubelets.driver());
        let timing = stopwatch.clone();
        let pods = follow(
            cluster.api(),
            "/api/v1/pods?labelSelector=app.kubernetes.io/name&".into(),
            move |change| {
                timing.send_modify(|stopwatch| stopwatch.note(change));
                drive(change);
            },
        );
        let job_pods = follow(
            cluster.api(),
            format!("{PODS}?labelSelector=tranche.dev/job&"),
            kubelets.driver(),
        );
        let mut rig = Self {
            layout,
            nodes,
            metrics: ports::free(),
            stopwatch,
            releases: 0,
            kubelets,
            _pods: [pods, job_pods],
            cluster,
        };
        rig.push();
        rig.await_ready(rig.total());
        rig.await_quiet();
        rig
    }

    pub fn total(&self) -> usize {
        self.layout.workloads * self.layout.replicas
    }

    fn resource(&self) -> String {
        format!("{}s", self.layout.kind.to_lowercase())
    }

    /// How many writes the controller has made in the workloads' namespaces.
    pub fn writes(&self) -> usize {
        let namespaces = self.layout.namespaces().collect();
        self.cluster.audit.writes_in(&namespaces).len()
    }

    fn manifest(&self, name: &str, image: &str) -> Value {
        let Layout {
            kind,
            replicas,
            limits,
            padded,
            ..
        } = &self.layout;
        let strategy = match *kind {
            "DaemonSet" => json!({"updateStrategy": {"rollingUpdate": limits}}),
            _ => json!({"replicas": replicas, "strategy": {"rollingUpdate": limits}}),
        };
        let labels = json!({"app.kubernetes.io/name": name});
        let own = json!({"kind": kind, "metadata": {"name": name}, "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}});
        let mut manifest = manifests::merged(manifests::agent(NAMESPACE, image, &strategy), own);
        if *padded {
            let pod = &mut manifest["spec"]["template"]["spec"];
            pod["containers"][1]["env"] = variables(24);
            pod["containers"][1]["ports"] =
                json!([{"name": "metrics", "containerPort": self.metrics.port()}]);
            pod["volumes"][1] = json!({"name": "run", "configMap": {"name": "tuning"}});
        }
        manifest
    }

    /// Applies one object for each workload, by its name. It takes back the fields that OpenKruise has written.
    fn apply_each(&self, group: &str, resource: &str, object: impl Fn(&str) -> Value) {
        let places = (0..self.layout.workloads).zip(self.layout.namespaces().cycle());
        let requests = places.map(|(index, namespace)| {
            let name = format!("agent-{index}");
            let path = format!(
                "{group}/namespaces/{namespace}/{resource}/{name}?fieldManager=gitops&force=true"
            );
            (path, object(&name))
        });
        self.send_all(Method::PATCH, api::APPLY, requests);
    }

    pub fn send_all(
        &self,
        method: Method,
        content_type: &str,
        requests: impl Iterator<Item = (String, Value)>,
    ) {
        let send = async |(path, body): (String, Value)| {
            self.cluster
                .api()
                .send(method.clone(), &path, content_type, &body)
                .await
                .map(drop)
        };
        block_on(
            stream::iter(requests)
                .map(send)
                .buffer_unordered(16)
                .try_collect::<()>(),
        )
        .expect("write objects");
    }

    /// Applies a new image to every workload, and says when it began to.
    pub fn push(&mut self) -> Instant {
        self.releases += 1;
        let image = format!("registry.example/agent:{}", self.releases);
        if self.releases > 1 && !self.layout.startup.is_zero() {
            self.kubelets
                .image(&image, Behaviour::Slow(self.layout.startup));
        }
        self.stopwatch.send_replace(Stopwatch::start(&image));
        let start = Instant::now();
        self.apply_each("/apis/apps/v1", &self.resource(), |name| {
            self.manifest(name, &image)
        });
        start
    }

    /// Deletes the first namespace's DaemonSets, and waits until its pods are gone.
    pub fn uninstall(&self) {
        let api = self.cluster.api();
        api.delete("/apis/apps/v1/namespaces/default/daemonsets")
            .expect("delete the DaemonSets");
        wait::until("the pods to go", || {
            api.list(&format!("{PODS}?limit=1")).is_empty()
        });
    }

    /// When the last of `count` new pods turned ready.
    pub fn await_ready(&self, count: usize) -> Instant {
        let mut stopwatch = self.stopwatch.subscribe();
        let ready = block_on(async {
            tokio::time::timeout(
                RELEASE_TIMEOUT,
                stopwatch.wait_for(|stopwatch| stopwatch.ready.len() >= count),
            )
            .await
        });
        ready
            .expect("new pods in time")
            .expect("a stopwatch")
            .last_ready
            .expect("a ready pod")
    }

    /// When the first pod was deleted since the last push or the last call.
    pub fn take_first_deletion(&self) -> Instant {
        let mut first = None;
        self.stopwatch
            .send_modify(|stopwatch| first = stopwatch.first_deletion.take());
        first.expect("a deletion")
    }

    /// For how long since the last push no pod was being replaced.
    pub fn idle(&self) -> Duration {
        self.stopwatch.borrow().idle
    }

    /// Adds pods that belong to no workload, and are on no node.
    pub fn add_unrelated_pods(&self, count: usize) {
        let pod = |index| json!({"metadata": {"name": format!("other-{index}"), "labels": {"app": "other"}}, "spec": {"containers": [{"name": "app", "image": "app"}]}});
        self.send_all(
            Method::POST,
            api::JSON,
            (0..count).map(|index| (PODS.into(), pod(index))),
        );
    }

    /// Waits until Kubernetes and Tranche have nothing left to do.
    pub fn await_quiet(&self) {
        let api = self.cluster.api();
        // The chart's own Deployment is there too.
        let workloads = format!(
            "/apis/apps/v1/{}?labelSelector=app.kubernetes.io/name%3Dagent",
            self.resource()
        );
        wait::within(RELEASE_TIMEOUT, "the workloads to settle", || {
            let is_settled = api.list(&workloads).iter().all(|workload| {
                let (status, all) = (&workload["status"], self.layout.replicas);
                let updated = (status["updatedNumberScheduled"] == all
                    && status["numberAvailable"] == all)
                    || (status["updatedReplicas"] == all && status["replicas"] == all);
                updated && status["observedGeneration"] == workload["metadata"]["generation"]
            });
            is_settled.then_some(())
        });
        self.await_rollouts("to be healthy", |rollout| {
            rollout["status"]["phase"] == "Healthy"
                && condition(rollout, "Protected")["status"] == "True"
        });
    }

    pub fn await_rollouts(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Vec<Value> {
        wait::within(RELEASE_TIMEOUT, &format!("the Rollouts {what}"), || {
            Some(self.cluster.api().list(&format!("{TRANCHE}/rollouts")))
                .filter(|rollouts| rollouts.iter().all(&holds))
        })
    }

    /// Runs `work`, and checks that it has had every workload's Rollout complete a release. A change that was not held
    /// would be as quick as a native one.
    pub fn releasing<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let last = |rollout: &Value| rollout["status"]["lastRelease"].clone();
        let before = Vec::from_iter(self.await_rollouts("to be read", |_| true).iter().map(last));
        let result = work(self);
        let rollouts = self.await_rollouts("to have made the release", |rollout| {
            last(rollout)["outcome"] == "Completed" && !before.contains(&last(rollout))
        });
        assert_eq!(rollouts.len(), self.layout.workloads, "Rollouts");
        result
    }

    /// Gives every workload a Rollout with these steps.
    pub fn protect(&self, steps: &Value) {
        self.protect_with(steps, &json!({}));
    }

    /// Likewise, with these further fields in its spec.
    pub fn protect_with(&self, steps: &Value, spec: &Value) {
        self.cluster.kubewarden.register(POD_POLICY, true);
        self.apply_each(TRANCHE, "rollouts", |name| { let own = json!({"metadata": {"name": name}, "spec": {"workloadRef": {"kind": self.layout.kind, "name": name}}});
            manifests::merged(manifests::merged(manifests::rollout(steps.clone()), own), json!({"spec": spec}))
        });
        self.await_quiet();
    }

    /// Deletes the Rollouts and the pod policy's webhook, so that Tranche does not so much as watch.
    pub fn unprotect(&self) {
        self.cluster.kubewarden.register(POD_POLICY, false);
        for namespace in self.layout.namespaces() {
            let rollouts = format!("{TRANCHE}/namespaces/{namespace}/rollouts");
            self.cluster
                .api()
                .delete(&rollouts)
                .expect("delete the Rollouts");
        }
        self.await_rollouts("to go", |_| false);
        self.await_quiet();
    }

    /// Waits for the gate after `step` of the only Rollout, and returns what approves it.
    pub fn await_gate(&self, step: usize) -> impl FnOnce() -> Instant {
        let rollouts = self.await_rollouts("to pause", |rollout| {
            rollout["status"]["phase"] == "Paused" && rollout["status"]["release"]["step"] == step
        });
        move || {
            let (start, patch) = (
                Instant::now(),
                json!({"metadata": {"annotations": {"tranche.dev/approved": rollouts[0]["status"]["release"]["gate"]}}}),
            );
            self.cluster
                .api()
                .patch(
                    &format!("{TRANCHE}/namespaces/{NAMESPACE}/rollouts/agent-0"),
                    api::MERGE,
                    &patch,
                )
                .expect("approve");
            start
        }
    }
}

/// Environment variables, to make a template larger.
pub fn variables(count: usize) -> Value {
    (0..count).map(|index| json!({"name": format!("AGENT_SETTING_{index}"), "value": format!("https://config.example/settings/{index}")})).collect()
}
