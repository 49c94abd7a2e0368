//! What the planner knows of the world.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use tranche_api::{Reason, Rollout, Spec};
use tranche_protocol::config_source::{ConfigKind, ConfigSource};

use super::cluster_rules::FreezeState;
use super::history::History;
use super::loan::Loan;
use super::other_releases::OtherReleases;
use super::predecessors::Predecessor;
use super::slot::Slot;
use crate::checks::answer::CheckAnswer;
use crate::config::secret_key;
use crate::decision::request_error::RequestError;
use crate::kind::{self, WorkloadKind};
use crate::objects::{ConfigMap, Cordon, DisruptionBudget, Node, Pod, Revision, Store, Workload};
use crate::traffic::objects::Network;

#[derive(Debug, Default)]
pub struct View<'a> {
    /// The workload, unless it does not exist or is being deleted.
    pub fleet: Option<Fleet<'a>>,
    /// Running pods that are lent, and can be handed back.
    pub loans: Vec<Loan<'a>>,
    /// Running pods that are lent, and whose DaemonSet or node is gone. The planner deletes them.
    pub stranded: Vec<&'a Pod>,
    /// The nodes that this Rollout has cordoned.
    pub cordons: Vec<(&'a Node, &'a Cordon)>,
    /// Whether the controller is set up to leave this kind of workload alone.
    pub unmanaged: bool,
    /// The name of the Rollout that manages the same workload instead.
    pub rival: Option<&'a str>,
    /// A policy's Rollout for the same workload, which this hand-written one is taking over from.
    pub outgoing: Option<&'a Rollout>,
    pub freeze: &'a FreezeState,
    /// The `maxConcurrentReleases` of the policy that keeps this Rollout.
    pub concurrency_limit: Option<usize>,
    /// The result of the last probe of the policy.
    pub protection: Option<&'a Protection>,
    /// Why the API server last refused to create one of the workload's pods.
    pub refusal: Option<&'a str>,
    /// Why the last pass's actions failed.
    pub last_error: Option<&'a RequestError>,
    /// Whether a list made for this pass agrees with the cached pods, so that no silent watch can hide a change.
    pub fresh: bool,
    /// The hashes for which creating a ReplicaSet failed, because the name was taken.
    pub taken_hashes: &'a [String],

    pub config: ConfigView<'a>,
    pub webhooks: Option<&'a Webhooks>,
    pub installed: Option<&'a Installed>,
    /// The latest answer to each request of a check or a node hook.
    pub answers: &'a [CheckAnswer],
    /// Whether this controller process has seen one of the release's Jobs refused.
    pub job_was_refused: bool,
    pub predecessors: &'a [Predecessor],
    /// The namespace's PodDisruptionBudgets, once they have been listed.
    pub disruption_budgets: Option<&'a Store<DisruptionBudget>>,
    /// The Services and the routes, if the controller may route traffic.
    pub network: Option<Network<'a>>,
}

impl<'a> View<'a> {
    pub(crate) fn may_cordon(&self) -> bool {
        self.installed.is_some_and(|it| it.prepare_node)
    }

    pub(crate) fn answer(&self, round: &str) -> Option<&'a CheckAnswer> {
        self.answers.iter().find(|it| it.round == round)
    }
}

/// Which kinds of check and node hook the installation allows a release to use.
#[derive(Debug, Clone, Default)]
pub struct Installed {
    pub jobs: bool,
    pub log_checks: bool,
    pub prepare_node: bool,
    /// Whether the Secrets of the Rollout's namespace may be staged.
    pub secrets: bool,
    pub endpoints: Vec<String>,
    pub prometheus: bool,
    /// Why the policy cannot read the cluster, if the PolicyServer's ServiceAccount is not the one the chart assumes.
    pub wrong_policy_account: Option<String>,
}

/// The webhooks that the controller can send notices to.
#[derive(Debug, Clone, Default)]
pub struct Webhooks {
    /// Each webhook's name, and whether a Rollout with no `spec.notify` uses it.
    pub installed: BTreeMap<String, bool>,
    /// The deliveries that need no further attempt, each as a notice's ID and a webhook's name.
    pub done: BTreeSet<(String, String)>,
}

impl Webhooks {
    pub(crate) fn chosen_by(&self, spec: &Spec) -> Vec<String> {
        let chosen = self
            .installed
            .iter()
            .filter(|(name, default)| match &spec.notify {
                Some(names) => names.contains(name),
                None => **default,
            });
        chosen.map(|(name, _)| name.clone()).collect()
    }
}

#[derive(Debug, Default)]
pub enum ConfigView<'a> {
    /// The controller may not read ConfigMaps, and there is no pod policy.
    #[default]
    NotInstalled,
    /// The ConfigMaps are still being listed. Until they are, only a rollback or a failed release is planned.
    Listing,
    /// Listing the ConfigMaps has taken too long.
    Unreadable,
    Known(ConfigMaps<'a>),
}

#[derive(Debug, Default)]
pub struct ConfigMaps<'a> {
    /// Each staged ConfigMap and Secret that exists.
    pub live: Vec<&'a ConfigMap>,
    /// Whether the chart lets the controller read this namespace's Secrets.
    pub allows_secrets: bool,
    /// The workload's key for naming Secrets' snapshots, once it exists. It is not among `snapshots`.
    pub secret_key: Option<&'a ConfigMap>,
    pub snapshots: Vec<&'a ConfigMap>,
    /// Every pod that may read a snapshot.
    pub pods: Vec<&'a Pod>,
}

impl<'a> ConfigMaps<'a> {
    /// The live object that a stamp's key stands for.
    pub(crate) fn get(&self, key: &str) -> Option<&'a ConfigMap> {
        let (kind, name) = ConfigSource::of(key).object();
        self.live
            .iter()
            .copied()
            .find(|it| it.kind == kind && it.name == name)
    }

    /// The digest that names a snapshot of the live object.
    pub(crate) fn digest(&self, key: &str) -> Option<String> {
        self.digest_of(self.get(key)?)
    }

    pub(crate) fn digest_of(&self, object: &ConfigMap) -> Option<String> {
        match object.kind {
            ConfigKind::ConfigMap => Some(object.digest.clone()),
            ConfigKind::Secret => secret_key::keyed(&self.secret_key?.digest, &object.digest),
        }
    }

    pub const NONE: Self = Self {
        live: Vec::new(),
        allows_secrets: false,
        secret_key: None,
        snapshots: Vec::new(),
        pods: Vec::new(),
    };
}

/// A workload, with its revisions and its pods.
#[derive(Debug)]
pub struct Fleet<'a> {
    pub workload: &'a Workload,
    /// The revision of the workload's template, once Kubernetes has recorded it.
    pub target: Option<&'a Revision>,
    pub slots: Vec<Slot<'a>>,
    /// The nodes that Tranche itself depends on. A release updates them after the other healthy nodes.
    pub critical_nodes: &'a BTreeSet<String>,
    pub other_releases: OtherReleases<'a>,
    pub(crate) prepares_nodes: bool,
    pub(crate) history: History<'a>,
    pub(crate) kind: Box<dyn WorkloadKind + 'a>,
}

impl<'a> Fleet<'a> {
    /// The pods that are not terminating. A DaemonSet's pods come with their nodes. A Deployment's include the
    /// surge pods that are in no slot.
    pub(crate) fn pods(&self) -> impl Iterator<Item = (Option<&'a Node>, &'a Pod)> {
        let sets = &self.history.replica_sets;
        let in_sets = sets
            .iter()
            .flat_map(|set| &set.pods)
            .map(|pod| (None, *pod));
        let slots = self.slots.iter().filter(|_| sets.is_empty());
        slots
            .flat_map(|slot| slot.running().map(|pod| (slot.node, pod)))
            .chain(in_sets)
    }

    /// When the next pod becomes available by having been ready for `minReadySeconds`.
    pub(crate) fn next_available_at(&self, now: Timestamp) -> Option<Timestamp> {
        let instants = self
            .pods()
            .filter_map(|(_, pod)| pod.available_at(self.workload.min_ready));
        instants.filter(|instant| now < *instant).min()
    }

    /// A copy of this fleet with `slots` in place of its own.
    pub(crate) fn with_slots(&self, slots: Vec<Slot<'a>>) -> Self {
        Self {
            slots,
            history: self.history.clone(),
            kind: kind::of(&self.workload.shape, self.prepares_nodes),
            ..*self
        }
    }
    /// Whether two revisions may run side by side, as steps need.
    pub fn can_be_staged(&self) -> bool {
        self.kind.can_be_staged()
    }

    /// Whether a step chooses by name the pods that it replaces. A ReplicaSet or a CloneSet chooses its own.
    pub fn chooses_slots(&self) -> bool {
        self.kind.chooses_slots()
    }

    /// Whether most kubelets report NotReady, as when the workload itself has broken their nodes.
    pub(crate) fn needs_repair(&self) -> bool {
        let broken = self.slots.iter().filter(|slot| slot.is_repairable());
        2 * broken.count() > self.wanted()
    }

    /// Whether the API server would refuse the template of `revision`, because it takes the pod off nodes that run it.
    pub(crate) fn refuses_as_narrowing(&self, revision: &Revision) -> bool {
        let mut nodes = self.slots.iter().filter_map(|slot| slot.node);
        let (now, then) = (&self.workload.placement, &revision.placement);
        let some_linger = self
            .slots
            .iter()
            .any(|it| !it.wanted && !it.pods.is_empty());
        !self.workload.allows_narrowing
            && now != then
            && nodes.any(|node| then.takes_the_pod_off(node, now, some_linger))
    }

    /// How many slots should have a pod.
    pub(crate) fn wanted(&self) -> usize {
        self.slots.iter().filter(|slot| slot.wanted).count()
    }
}

/// Whether a template change would be held, and why.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Protection {
    pub protected: bool,
    pub reason: Reason,
    pub message: String,
}
