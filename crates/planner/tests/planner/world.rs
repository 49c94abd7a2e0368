//! The planner's input, written by hand.

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tranche_api::{Phase, Release, Rollout};
use tranche_planner::objects::{Node, Object, Pod, Revision, Size, Store, Workload};
use tranche_planner::plan::{Plan, plan};
use tranche_planner::view::build::{Objects, view};
use tranche_planner::view::input::{Sample, View};
use tranche_planner::view::other_releases::Releases;
use tranche_protocol::template::Template;

/// A held workload whose stable revision is `v1`.
pub struct World {
    pub rollout: Rollout,
    pub workload: Workload,
    pub revisions: Vec<Revision>,
    pub pods: Vec<Pod>,
    pub nodes: Vec<Node>,
    pub samples: Vec<Sample>,
    pub releases: Releases,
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
            samples: vec![],
            releases: Releases::default(),
            refusal: None,
            now: 0,
            fresh: true,
        };
        world.push("v1");
        world.push("v2");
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

    pub fn push(&mut self, hash: &str) {
        self.workload.template = Template::from_text(hash.into());
        self.revisions.push(Revision {
            name: hash.into(),
            uid: hash.into(),
            hash: hash.into(),
            owner: Some("agent".into()),
            number: self.revisions.last().map_or(1, |last| last.number + 1),
            template: self.workload.template.clone(),
            ..Revision::default()
        });
    }

    pub fn pass(&mut self) -> Plan {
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
        let mut view = View {
            samples: &self.samples,
            fresh: self.fresh,
            refusal: self.refusal,
            ..view(&self.rollout, objects)
        };
        if let Some(fleet) = &mut view.fleet {
            fleet.other_releases = self.releases.beside(&self.rollout.metadata.uid);
        }
        let plan = plan(
            &self.rollout,
            &view,
            Timestamp::from_second(self.now).unwrap(),
        );
        self.rollout.status = plan.status.clone();
        plan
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
        let query = self.pass().queries.remove(0);
        let taken = Timestamp::from_second(self.now).unwrap();
        self.samples = vec![Sample {
            check: query.check,
            round: query.round,
            taken,
            value,
        }];
    }

    pub fn phase(&mut self) -> Phase {
        self.pass().status.phase.unwrap()
    }
}

pub fn soak() -> Value {
    json!({"steps": [{"replicas": 1, "pause": {"duration": 100}}]})
}
