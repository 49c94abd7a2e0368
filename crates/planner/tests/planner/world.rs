//! The planner's input, written by hand.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tranche_api::{Phase, Release, Rollout};
use tranche_planner::checks::answer::{CheckAnswer, CheckResult};
use tranche_planner::checks::prometheus;
use tranche_planner::checks::request::{CheckKind, CheckRequest};
use tranche_planner::config::secret_key;
use tranche_planner::decision::action::Action;
use tranche_planner::objects::{
    ConfigMap, DisruptionBudget, NetworkObject, Node, Object, Pod, Revision, Size, Store, Workload,
};
use tranche_planner::plan::{self, Plan};
use tranche_planner::traffic::objects::{Network, NetworkWatch};
use tranche_planner::view::build::{Objects, view};
use tranche_planner::view::cluster_rules::ClusterRules;
use tranche_planner::view::input::{ConfigMaps, ConfigView, Installed, View, Webhooks};
use tranche_planner::view::other_releases::Releases;
use tranche_planner::view::predecessors::Predecessor;
use tranche_protocol::progress::Progress;
use tranche_protocol::stamp;
use tranche_protocol::template::Template;

/// A held workload whose stable revision is `v1`.
pub struct World {
    pub rollout: Rollout,
    pub workload: Workload,
    pub revisions: Vec<Revision>,
    pub pods: Vec<Pod>,
    pub nodes: Vec<Node>,

    pub answers: Vec<CheckAnswer>,
    pub releases: Releases,
    pub rules: ClusterRules,
    pub predecessors: Vec<Predecessor>,
    pub disruption_budgets: Vec<DisruptionBudget>,
    /// The user's ConfigMaps and their snapshots, if the chart allows staging.
    pub config_maps: Option<Vec<ConfigMap>>,
    /// The Services and routes, if the chart allows traffic steps.
    pub network: Option<BTreeMap<NetworkWatch, Store<NetworkObject>>>,
    pub webhooks: Webhooks,
    pub installed: Installed,
    /// What Kubernetes last said on failing to create a pod.
    pub refusal: Option<&'static str>,
    pub now: i64,
    /// Whether the pods were listed for the pass.
    pub fresh: bool,
}

pub fn from<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

pub fn store<T: Object + Clone>(objects: &[T]) -> Store<T> {
    objects.iter().cloned().collect()
}

/// A ready pod on the node of its own name.
pub fn pod(name: &str, revision: &str, owner: &str) -> Pod {
    Pod {
        name: name.into(),
        uid: name.into(),
        node: Some(name.into()),
        revision: revision.into(),
        owner: Some(owner.into()),
        labels: [("app", "agent"), ("controller-revision-hash", revision)]
            .into_iter()
            .collect(),
        ready_since: Some(Timestamp::UNIX_EPOCH),
        ..Pod::default()
    }
}

impl World {
    pub fn new(kind: &str, spec: Value, saved: Value, canary: Value) -> Self {
        let hold = json!({"version": 1, "saved": saved}).to_string();
        let metadata = json!({"name": "agent", "uid": "agent", "labels": {"tranche.dev/rollout": "agent"}, "annotations": {"tranche.dev/hold": hold}});
        let mut world = Self {
            rollout: from(json!({
                "metadata": {"name": "agent"},
                "spec": {"workloadRef": {"apiVersion": "apps/v1", "kind": kind, "name": "agent"}, "strategy": {"canary": canary}},
                "status": {"workloadUID": "agent", "stableRevision": "v1", "stableGuessed": false},
            })),
            workload: from(
                json!({"kind": kind, "metadata": metadata, "spec": spec, "status": {"desiredNumberScheduled": 2}}),
            ),
            revisions: vec![],
            pods: vec![],
            nodes: vec![],

            answers: vec![],
            releases: Releases::default(),
            rules: ClusterRules::default(),
            predecessors: vec![],
            disruption_budgets: vec![],
            config_maps: None,
            network: None,
            webhooks: Webhooks::default(),
            installed: Installed::default(),
            refusal: None,
            now: 0,
            fresh: true,
        };
        world.push("v1");
        world.push("v2");
        world.admit_status();
        world
    }

    /// Nodes `a` and `b`, of which `a` is the canary.
    pub fn daemon_set(canary: Value) -> Self {
        let mut world = Self::new(
            "DaemonSet",
            json!({"updateStrategy": {"type": "OnDelete"}}),
            json!({}),
            canary,
        );
        world.nodes = ["a", "b"]
            .map(|name| Node {
                name: name.into(),
                ready: true,
                ..Node::default()
            })
            .into();
        world.pods = vec![pod("a", "v2", "agent"), pod("b", "v1", "agent")];
        world
    }

    /// One old pod and one new one.
    pub fn deployment(replicas: usize, canary: Value) -> Self {
        let spec = json!({"replicas": replicas, "paused": true, "strategy": {"type": "Recreate"}});
        let mut world = Self::new("Deployment", spec, json!({}), canary);
        for revision in &mut world.revisions {
            revision.size = Some(Size {
                replicas: 1,
                available: 1,
                of_total: Some(replicas),
            });
        }
        world.pods = vec![pod("new", "v2", "v2"), pod("old", "v1", "v1")];
        world
    }

    /// Five nodes that have run the stable pod for an hour, and a release that has yet to begin.
    pub fn fleet(canary: Value) -> Self {
        const NODES: [&str; 5] = ["a", "b", "c", "d", "e"];
        let mut world = Self::daemon_set(canary);
        let node = |name: &str| Node {
            name: name.into(),
            ready: true,
            ..Node::default()
        };
        world.nodes = NODES.map(node).into();
        world.pods = NODES.map(|name| pod(name, "v1", "agent")).into();
        (world.workload.desired, world.now) = (NODES.len(), 3600);
        world
    }

    /// Has the pods with these one-letter names crash-loop.
    pub fn crash(&mut self, names: &str) {
        for pod in self.pods.iter_mut().filter(|pod| names.contains(&pod.name)) {
            (pod.ready_since, pod.restarts) = (None, 5);
        }
    }

    /// Gives the node a new pod, which is ready.
    pub fn update(&mut self, node: &str) {
        let place = self.pods.iter().position(|pod| pod.name == node).unwrap();
        self.pods[place] = pod(node, "v2", "agent");
    }

    /// The names of the pods that the next pass deletes or lends.
    pub fn taken(&mut self) -> String {
        let actions = self.pass().actions;
        actions
            .iter()
            .filter_map(|it| Some(it.pod()?.name.as_str()))
            .collect()
    }

    /// The names of the next pass's actions.
    pub fn actions(&mut self) -> Vec<&'static str> {
        self.pass().actions.iter().map(Action::name).collect()
    }

    pub fn push(&mut self, hash: &str) {
        self.push_template(hash, Template::from_text(hash.into()));
    }

    pub fn push_template(&mut self, hash: &str, template: Template) {
        let json = template.to_value().unwrap_or_default();
        self.workload.stamp = stamp::read(&json);
        let read: Workload =
            from(json!({"kind": "DaemonSet", "metadata": {}, "spec": {"template": json}}));
        (self.workload.config_maps, self.workload.secrets) = (read.config_maps, read.secrets);
        self.workload.template = template;
        self.revisions.push(Revision {
            name: hash.into(),
            uid: hash.into(),
            hash: hash.into(),
            owner: Some("agent".into()),
            number: self.revisions.last().map_or(1, |last| last.number + 1),
            template: self.workload.template.clone(),
            stamp: self.workload.stamp.clone(),
            kept_by: vec![self.rollout.metadata.uid.clone()],
            ..Revision::default()
        });
    }

    /// Gives the workload the condition that the policy keeps in its status.
    fn admit_status(&mut self) {
        let it = &mut self.workload;
        let wanted = Progress::of(
            it.hold.is_some(),
            it.guard.as_ref(),
            it.is_applied_server_side,
        );
        it.conditions = Progress::put(wanted, Vec::new());
    }

    pub fn pass(&mut self) -> Plan {
        self.admit_status();
        self.pass_without_the_policy()
    }

    pub fn pass_without_the_policy(&mut self) -> Plan {
        let now = Timestamp::from_second(self.now).unwrap();
        let plan = self.look(|view| plan::plan(&self.rollout, &self.rollout.status, view, now));
        self.rollout.status = plan.status.clone();
        plan
    }

    pub fn look<T>(&self, at: impl FnOnce(&View<'_>) -> T) -> T {
        let budgets = store(&self.disruption_budgets);
        let (revisions, pods, nodes) = (
            store(&self.revisions),
            store(&self.pods),
            store(&self.nodes),
        );
        let objects = Objects {
            workload: Some(&self.workload),
            revisions: &revisions,
            pods: &pods,
            nodes: &nodes,
        };
        let config = self
            .config_maps
            .as_ref()
            .map_or(ConfigView::NotInstalled, |all| {
                let (snapshots, live): (Vec<_>, Vec<_>) = all
                    .iter()
                    .partition(|it| it.owner.is_some() || it.name.starts_with("agent-"));
                let key_name =
                    secret_key::name(&self.rollout.spec.workload_ref, &self.workload.uid);
                let (key, snapshots): (Vec<_>, Vec<_>) =
                    snapshots.into_iter().partition(|it| it.name == key_name);
                ConfigView::Known(ConfigMaps {
                    live,
                    allows_secrets: self.installed.secrets,
                    secret_key: key.first().copied(),
                    snapshots,
                    pods: pods.iter().collect(),
                })
            });
        let mut view = View {
            config,
            network: self.network.as_ref().map(|it| Network(it.iter().collect())),
            answers: &self.answers,
            predecessors: &self.predecessors,
            disruption_budgets: Some(&budgets),
            webhooks: Some(&self.webhooks),
            installed: Some(&self.installed),

            freeze: &self.rules.freeze,
            concurrency_limit: self.rules.limit_of(&self.rollout),
            fresh: self.fresh,
            refusal: self.refusal,
            ..view(&self.rollout, objects)
        };
        if let Some(fleet) = &mut view.fleet {
            fleet.other_releases = self.releases.beside(&self.rollout.metadata.uid);
        }
        at(&view)
    }

    /// The reason of the conditions after a pass.
    pub fn reason(&mut self) -> String {
        self.pass()
            .status
            .condition("Ready")
            .unwrap()
            .reason
            .clone()
    }

    pub fn release(&self) -> &Release {
        self.rollout.status.release.as_ref().unwrap()
    }

    pub fn annotate(&mut self, key: &str, value: String) {
        self.rollout.metadata.annotations.insert(key.into(), value);
    }

    /// Has Prometheus answer the first check.
    pub fn answer(&mut self, value: Result<f64, String>) {
        let CheckKind::Prometheus(measure) = self.pass().requests.remove(0).kind else {
            panic!("Prometheus is not asked")
        };
        self.answer_all(
            value.map_or_else(CheckResult::Error, |it| prometheus::compare(&measure, it)),
        );
    }

    /// Gives this result to every check and pre-flight that the next pass asks for.
    pub fn answer_all(&mut self, result: CheckResult) {
        let taken = Timestamp::from_second(self.now).unwrap();
        let answer = |request: CheckRequest| CheckAnswer {
            round: request.round,
            taken,
            result: result.clone(),
        };
        self.answers = self.pass().requests.into_iter().map(answer).collect();
    }

    pub fn phase(&mut self) -> Phase {
        self.pass().status.phase.unwrap()
    }
}

pub fn soak() -> Value {
    json!({"steps": [{"replicas": 1, "pause": {"duration": 100}}]})
}
