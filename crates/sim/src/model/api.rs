//! The API server: the objects as they really are, and a record of each write.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;
use tranche_planner::traffic::objects::NetworkWatch;
use tranche_planner::view::cluster_rules::ClusterRules;
use tranche_planner::view::other_releases::Releases;
use tranche_protocol::config_source::ConfigKind;
use tranche_protocol::template::Template;

use serde_json::{Value, json};
use tranche_api::Rollout;
use tranche_planner::objects::{
    ConfigMap, DisruptionBudget, NetworkObject, Node, Pod, Refusal, Revision, Store, Workload,
};

use super::clock::{Second, timestamp};
use super::config_store::Config;
use super::manifest::{Behaviour, BudgetSpec, Form, Image, Manifest, Names};
use super::network::Network;
use super::other_pods::OtherPods;
use super::product::Product;
use super::tenants::Tenants;
use super::writer::Writer;

#[derive(Debug, Clone)]
pub struct Write {
    pub version: u64,
    pub change: Change,
    /// Whether it removes a pod's scheduling gate.
    pub ungates: bool,
}

impl Write {
    /// The pod that this write creates with no gate, or whose gate it removes.
    pub fn new_pod(&self) -> Option<&Pod> {
        match &self.change {
            // A pod's UID ends in the version of its first write.
            Change::Pod(pod)
                if self.ungates || pod.uid.rsplit('-').next()?.parse() == Ok(self.version) =>
            {
                Some(pod)
            }
            _ => None,
        }
    }
}

#[derive(Debug, Clone)]
pub enum Change {
    Pod(Pod),
    PodGone(Pod),
    /// A pod behind the scheduling gate. Only its watchers know of it, as it has never run.
    GatedPod(Pod),
    GatedPodGone(Pod),
    Node(Node),
    NodeGone(String),
    Workload(Rc<Workload>),
    WorkloadGone(String),
    Revision(Revision),
    RevisionGone(String),
    Rollout(Arc<Rollout>),
    /// By its UID.
    RolloutGone(String),
    ConfigMap(ConfigMap),
    ConfigMapGone(String),
    Network(NetworkWatch, Box<NetworkObject>),
    NetworkGone(NetworkWatch),
    Budget(Box<DisruptionBudget>),
    BudgetGone,
    /// The Rollout of the workload that releases first.
    Predecessor(Arc<Rollout>),
    /// An event that says that a pod was refused.
    Refusal,
}

/// The workload that releases first, which has a world of its own.
#[derive(Debug, Clone, Default)]
pub struct Predecessor {
    pub rollout: Option<Arc<Rollout>>,
    pub is_held: bool,
    /// The image that its user last applied.
    pub asked: String,
}

#[derive(Default)]
pub struct Api {
    pub product: Product,
    pub names: Names,
    pub other_pods: OtherPods,
    pub tenants: Tenants,
    pub now: Second,
    /// The version of the last write.
    pub version: u64,
    pub nodes: BTreeMap<String, Node>,
    /// By the name of their node, which may be gone, and is empty for those that are not scheduled.
    pub pods: BTreeMap<String, Vec<Pod>>,
    /// The pods behind the scheduling gate, by the name of their node. They are not among `pods`.
    pub gated: BTreeMap<String, Pod>,
    pub workload: Option<Rc<Workload>>,
    /// Its spec and metadata as JSON.
    pub object: Value,
    /// What the workload was last asked to be.
    pub manifest: Manifest,
    pub form: Form,
    /// Every image that was ever applied, by name.
    pub images: BTreeMap<String, Image>,
    /// The hash of the stored template's revision.
    pub revision: String,
    /// Every template that was ever stored, by the hash of its revision.
    pub templates: BTreeMap<String, Template>,
    pub writer: Writer,
    /// What the user's tool last applied with success, and the version that the cluster was then at.
    pub applied: Option<(Manifest, Form, u64)>,
    /// If that tool has sent nothing for its last manifest, the image and the config that it had when it last did.
    pub sent_before_silence: Option<(String, Option<String>)>,
    pub(super) last_sent: Option<(String, Option<String>)>,
    /// Whether a write of that tool was refused, and it has not sent another template since.
    pub is_half_applied: bool,
    pub network: Network,
    pub disruption_budget: Option<(BudgetSpec, DisruptionBudget)>,
    pub predecessor: Predecessor,
    pub revisions: Vec<Revision>,
    /// By name.
    pub rollouts: BTreeMap<String, Arc<Rollout>>,
    /// The one of them that rules.
    pub rollout: Option<Arc<Rollout>>,
    /// The nodes that Tranche itself runs on.
    pub critical_nodes: BTreeSet<String>,
    pub pinning: bool,
    /// Whether a ClusterRolloutPolicy stages the first install of a DaemonSet.
    pub stages_first_installs: bool,
    pub rules: ClusterRules,
    /// What the controller knows of the cluster's releases. Worlds that stand for one cluster share it.
    pub releases: Rc<RefCell<Releases>>,
    pub config: Config,
    /// Whether the pods tolerate every taint, as a node agent's often do. The model then sets none.
    pub tolerant: bool,
    /// Whether an `OnDelete` StatefulSet's current revision moves on too, as from Kubernetes 1.37.
    pub completes_on_delete: bool,
    /// The images whose pods admission refuses.
    pub refused: BTreeSet<String>,
    pub refusals: Store<Refusal>,
    /// The reasons of the controller's events, and whatever else is worth counting, since they were last taken.
    pub notes: Vec<&'static str>,
    pub policy_down: bool,
    pub prometheus_down: bool,
    pub registry_down: bool,
    writes: Vec<Write>,
}

impl Api {
    pub fn pods_on(&self, node: &str) -> &[Pod] {
        self.pods.get(node).map_or(&[], Vec::as_slice)
    }

    pub fn all_pods(&self) -> impl Iterator<Item = &Pod> {
        self.pods.values().flatten()
    }

    /// Whether this world is one of several in a cluster.
    pub(super) fn shares_releases(&self) -> bool {
        Rc::strong_count(&self.releases) > 1
    }

    /// Every pod that a list would return, gated ones too.
    pub fn listed_pods(&self) -> impl Iterator<Item = &Pod> {
        self.all_pods().chain(self.gated.values())
    }

    /// The pod with this UID, as it is now.
    pub fn pod(&self, node: &str, uid: &str) -> Option<&Pod> {
        self.pods_on(node).iter().find(|pod| pod.uid == uid)
    }

    /// The workload's spec as its user writes it. The template mounts the ConfigMap if there has been one.
    pub fn asked_spec(&self, manifest: &Manifest, form: Form) -> Value {
        let mut spec = manifest.spec(form);
        if self.config.is_used {
            spec["template"]["spec"]["containers"][0]["args"] = json!([self.names.config_map]);
            spec["template"]["metadata"] = json!({"labels": {"app": "agent"}});
            spec["template"]["spec"]["volumes"] = match self.config.kind {
                ConfigKind::ConfigMap => json!([{"configMap": {"name": self.names.config_map}}]),
                ConfigKind::Secret => json!([{"secret": {"secretName": self.names.config_map}}]),
            };
        }
        spec
    }

    pub fn image_of(&self, revision: &str) -> Option<&Image> {
        self.images.get(Image::split(revision).0)
    }

    /// The hash of the revision that has this template.
    pub fn revision_of(&self, template: &Template) -> Option<&String> {
        let found = self.templates.iter().find(|(_, known)| *known == template);
        found.map(|(hash, _)| hash)
    }

    /// What a new pod of this revision would do, with its snapshot or else with the live config.
    pub fn behaviour_of(&self, revision: &str) -> Behaviour {
        let of_image = self
            .image_of(revision)
            .map(|it| it.behaviour)
            .unwrap_or_default();
        let value = Image::split(revision)
            .1
            .or(self.config.value(&self.names.config_map));
        let of_config = value.and_then(|value| self.config.effects.get(value));
        *of_config.filter(|_| of_image.starts()).unwrap_or(&of_image)
    }

    /// What a pod does, and for how long it has had what makes it so.
    pub fn behaviour(&self, pod: &Pod) -> Option<(Behaviour, Second)> {
        let of_image = self.image_of(&pod.revision)?.behaviour;
        Some(
            match self.config.effect_on(pod).filter(|_| of_image.starts()) {
                Some((behaviour, since)) => (behaviour, self.now - since),
                None => (
                    of_image,
                    timestamp(self.now).as_second() - pod.began().as_second(),
                ),
            },
        )
    }

    pub fn is_available(&self, pod: &Pod) -> bool {
        let instant = pod.available_at(self.manifest.min_ready);
        instant.is_some_and(|instant| instant <= timestamp(self.now))
    }

    /// When the next pod that is ready becomes available.
    pub fn next_available(&self) -> Option<Second> {
        let now = timestamp(self.now);
        let instants = self
            .all_pods()
            .filter_map(|pod| pod.available_at(self.manifest.min_ready));
        let next = instants.filter(|instant| *instant > now).min()?;
        Some(self.now + next.as_second() - now.as_second())
    }

    /// The one metric: 1 while a pod of the current template serves errors, for its image or its config, and
    /// otherwise 0. There is none while Prometheus is down.
    pub fn error_rate(&self) -> Option<f64> {
        let errs = |pod: &Pod| {
            self.config
                .effect_on(pod)
                .map_or(self.manifest.image.behaviour, |(it, _)| it)
                == Behaviour::Errs
        };
        let errs = self
            .all_pods()
            .any(|pod| pod.ready_since.is_some() && pod.revision == self.revision && errs(pod));
        (!self.prometheus_down).then_some(u8::from(errs).into())
    }

    /// A name that nothing else has had, provided that a write follows.
    pub(super) fn unique(&self, prefix: &str) -> String {
        format!("{prefix}-{}", self.version + 1)
    }

    pub(super) fn take_writes(&mut self) -> Vec<Write> {
        std::mem::take(&mut self.writes)
    }

    pub(super) fn record(&mut self, change: Change) {
        self.version += 1;
        self.writes.push(Write {
            version: self.version,
            change,
            ungates: false,
        });
    }

    pub(super) fn put_pod(&mut self, mut pod: Pod) {
        pod.version = self.version + 1;
        let node = pod.node.clone().unwrap_or_default();
        if pod.gated {
            self.record(Change::GatedPod(pod.clone()));
            return drop(self.gated.insert(node, pod));
        }
        self.record(Change::Pod(pod.clone()));
        if let Some(pending) = self.pods.get_mut("").filter(|_| !node.is_empty()) {
            pending.retain(|known| known.uid != pod.uid);
        }
        let pods = self.pods.entry(node).or_default();
        match pods.iter_mut().find(|known| known.uid == pod.uid) {
            Some(known) => *known = pod,
            None => pods.push(pod),
        }
    }

    /// The emptiest node that is ready.
    pub(crate) fn node_for(&self, revision: &str) -> Option<String> {
        let fits = self.image_of(revision)?.behaviour != Behaviour::Unschedulable;
        let nodes = self.nodes.values().filter(|node| fits && node.ready);
        Some(
            nodes
                .min_by_key(|node| self.pods_on(&node.name).len())?
                .name
                .clone(),
        )
    }

    /// Binds the pending pods that there is a node for.
    pub(super) fn schedule_pending(&mut self) {
        for pod in self.pods_on("").to_vec() {
            if let node @ Some(_) = self.node_for(&pod.revision).filter(|_| !pod.terminating) {
                self.put_pod(Pod {
                    node,
                    fault_reason: None,
                    ..pod
                });
            }
        }
    }

    pub(super) fn ungate(&mut self, mut pod: Pod) {
        self.gated.retain(|_, it| it.uid != pod.uid);
        (pod.gated, pod.scheduled_late) = (false, Some(timestamp(self.now)));
        self.config.read(&pod, self.now);
        self.put_pod(pod);
        self.writes
            .last_mut()
            .into_iter()
            .for_each(|write| write.ungates = true);
        self.notes.push("gate removed");
    }

    /// Asks a pod to terminate. One that is gated is bound to no node, and goes at once.
    pub(super) fn delete_pod(&mut self, pod: Pod) {
        if pod.gated {
            self.gated.retain(|_, it| it.uid != pod.uid);
            self.record(Change::GatedPodGone(pod));
        } else if !pod.terminating {
            self.put_pod(pod.deleted());
        }
    }

    pub(super) fn remove_pod(&mut self, pod: Pod) {
        if let Some(pods) = self.pods.get_mut(pod.node.as_deref().unwrap_or_default()) {
            pods.retain(|known| known.uid != pod.uid);
        }
        self.record(Change::PodGone(pod));
    }

    pub(super) fn put_node(&mut self, mut node: Node) {
        node.version = self.version + 1;
        self.tenants.follow(&node, self.now);
        self.record(Change::Node(node.clone()));
        self.nodes.insert(node.name.clone(), node);
    }

    pub(super) fn edit_node(&mut self, name: &str, edit: impl FnOnce(&mut Node)) {
        if let Some(mut node) = self.nodes.get(name).cloned() {
            let was_ready = node.ready;
            edit(&mut node);
            if node.ready != was_ready {
                node.ready_since = node.ready.then(|| timestamp(self.now));
            }
            if self.nodes[name] != node {
                self.put_node(node);
            }
        }
    }

    pub(super) fn remove_node(&mut self, name: &str) {
        if let Some(node) = self.nodes.remove(name) {
            self.record(Change::NodeGone(node.name));
        }
    }

    /// Like the real server, this ignores a write that changes nothing.
    pub(super) fn put_workload(&mut self, workload: Workload) {
        if self.workload.as_deref() != Some(&workload) {
            self.touch_workload(workload);
        }
    }

    pub(super) fn touch_workload(&mut self, mut workload: Workload) {
        workload.version = self.version + 1;
        let workload = Rc::new(workload);
        self.record(Change::Workload(workload.clone()));
        self.workload = Some(workload);
    }

    pub(super) fn remove_workload(&mut self) {
        if let Some(workload) = self.workload.take() {
            self.record(Change::WorkloadGone(workload.name.clone()));
        }
    }

    pub(super) fn put_revision(&mut self, mut revision: Revision) {
        revision.version = self.version + 1;
        self.record(Change::Revision(revision.clone()));
        self.revisions.retain(|known| known.name != revision.name);
        self.revisions.push(revision);
    }

    pub(super) fn remove_revision(&mut self, name: String) {
        self.revisions.retain(|known| known.name != name);
        self.record(Change::RevisionGone(name));
    }

    /// Stores the Rollout, or removes it if it is being deleted and has no finalizer left.
    pub(super) fn put_rollout(&mut self, mut rollout: Rollout) -> Arc<Rollout> {
        rollout.metadata.resource_version = self.version + 1;
        let rollout = Arc::new(rollout);
        let meta = &rollout.metadata;
        let gone = meta.deletion_timestamp.is_some() && meta.finalizers.is_empty();
        self.record(match gone {
            true => Change::RolloutGone(meta.uid.clone()),
            false => Change::Rollout(rollout.clone()),
        });
        match gone {
            true => self.rollouts.remove(&meta.name),
            false => self.rollouts.insert(meta.name.clone(), rollout.clone()),
        };
        let rules = |it: &&Arc<Rollout>| !self.rollouts.values().any(|other| other.outranks(it));
        self.rollout = self.rollouts.values().find(rules).cloned();
        rollout
    }

    pub(super) fn edit_rollout(&mut self, edit: impl FnOnce(&mut Rollout)) {
        if let Some(mut rollout) = self.rollout.as_deref().cloned() {
            edit(&mut rollout);
            self.put_rollout(rollout);
        }
    }
}
