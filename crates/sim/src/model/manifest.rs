//! What a user writes.

use serde_json::{Value, json};
use tranche_api::{Kind, Span};
use tranche_planner::objects::{Budget, Node};
use tranche_protocol::amount::Amount;

use super::clock::Second;

/// What the user's objects are called.
#[derive(Debug, Clone)]
pub struct Names {
    pub namespace: String,
    pub workload: String,
    pub rollout: String,
    pub config_map: String,
}

impl Default for Names {
    fn default() -> Self {
        Self {
            namespace: "default".into(),
            workload: "agent".into(),
            rollout: "agent".into(),
            config_map: SETTINGS.into(),
        }
    }
}

impl Names {
    /// Worlds that stand for one cluster have workloads with different names, whose UIDs must differ too.
    pub(super) fn uid_prefix(&self) -> String {
        match self.workload == Self::default().workload {
            true => "workload".into(),
            false => self.workload.clone(),
        }
    }
}

/// The name of the user's ConfigMap, unless it is given another.
pub const SETTINGS: &str = "settings";

/// The name of the workload that releases first, and of its Rollout.
pub const PREDECESSOR: &str = "operator";

/// The name of the PodDisruptionBudget.
pub const BUDGET: &str = "guardrail";

/// How many pods of other workloads a shared PodDisruptionBudget covers. They are always ready.
pub const BYSTANDERS: usize = 2;

/// A PodDisruptionBudget that covers the workload's pods.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct BudgetSpec {
    pub amount: Amount,
    /// Whether `amount` is `minAvailable`, and not `maxUnavailable`.
    pub is_minimum: bool,
    pub is_shared: bool,
}

impl BudgetSpec {
    /// How many of a workload's `desired` pods must be ready. Only the status tells of other workloads' pods, and a
    /// DaemonSet's budget has none unless it is a count in `minAvailable`.
    pub fn needs(self, kind: Kind, desired: usize) -> usize {
        let others = if self.is_shared && self.is_workable(kind) {
            BYSTANDERS
        } else {
            0
        };
        match self.is_minimum {
            true => self.amount.ceil(desired + others).saturating_sub(others),
            false => desired.saturating_sub(self.amount.ceil(desired + others)),
        }
    }

    /// Whether Kubernetes can work out `disruptionsAllowed`. A DaemonSet has no scale.
    pub fn is_workable(self, kind: Kind) -> bool {
        kind != Kind::DaemonSet || self.is_minimum && matches!(self.amount, Amount::Count(_))
    }
}

/// The parts of a workload's spec that matter to a release.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Manifest {
    pub image: Image,
    /// The limits of a `RollingUpdate`, or `None` for `OnDelete` and for a Deployment's `Recreate`.
    pub rolling_update: Option<Budget>,
    pub min_ready: Span,
    pub history_limit: usize,
}

impl Manifest {
    /// The workload's spec, with the API server's defaults.
    pub fn spec(&self, form: Form) -> Value {
        let mut spec = json!({
            "selector": {"matchLabels": {"app": "agent"}},
            "template": self.image.template_json(),
            "minReadySeconds": self.min_ready.seconds,
            "revisionHistoryLimit": self.history_limit,
        });
        let strategy = |otherwise: &str| match self.rolling_update {
            None => json!({"type": otherwise}),
            Some(Budget {
                max_unavailable,
                max_surge,
            }) => {
                let limits = match form.kind {
                    Kind::StatefulSet => {
                        json!({"maxUnavailable": max_unavailable, "partition": form.partition})
                    }
                    _ => json!({"maxUnavailable": max_unavailable, "maxSurge": max_surge}),
                };
                json!({"type": "RollingUpdate", "rollingUpdate": limits})
            }
        };
        let particular = match form.kind {
            Kind::CloneSet => unreachable!("the world has no CloneSet"),
            Kind::DaemonSet => json!({"updateStrategy": strategy("OnDelete")}),
            Kind::Deployment => {
                json!({"replicas": form.replicas, "paused": form.paused.then_some(true), "strategy": strategy("Recreate")})
            }
            Kind::StatefulSet => json!({
                "replicas": form.replicas,
                "ordinals": {"start": form.start},
                "podManagementPolicy": if form.parallel { "Parallel" } else { "OrderedReady" },
                "updateStrategy": strategy("OnDelete"),
            }),
        };
        json_patch::merge(&mut spec, &particular);
        spec
    }
}

/// A workload's kind, and the fields that only some kinds have. The default is a DaemonSet.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Form {
    pub kind: Kind,
    pub replicas: usize,
    /// A Deployment's own `paused`.
    pub paused: bool,
    /// A StatefulSet's own partition.
    pub partition: usize,
    /// Its first ordinal.
    pub start: usize,
    /// Whether its pods are managed as `Parallel`, and not as `OrderedReady`.
    pub parallel: bool,
}

impl Form {
    /// The place of a StatefulSet's pod, counted from its first ordinal as partitions are.
    pub fn index(self, pod: &str) -> Option<usize> {
        let ordinal: usize = pod.rsplit('-').next()?.parse().ok()?;
        ordinal.checked_sub(self.start)
    }
}

/// The label of a node's zone.
pub const ZONE: &str = "zone";

/// Stands for a pod template as the user writes it. A name such as `v2@a` gives the template a `nodeSelector` for the
/// zone `a`.
///
/// A revision's hash is its image's name. If its template has a stamp, the config's value follows, as in `v2@a+c1`.
/// If a reloader has annotated the template, the annotation's value comes between them, as in `v2@a~7+c1`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Image {
    pub name: String,
    pub behaviour: Behaviour,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Behaviour {
    #[default]
    Healthy,
    /// Is ready, and serves errors that only a check can see.
    Errs,
    NeverPulls,
    /// Stays pending.
    Unschedulable,
    /// Restarts a few times without ever being ready.
    CrashLoops,
    /// Is ready until it is this old, and then crash-loops.
    FailsAfter(Second),
    /// Is ready, and takes its node down once it is this old.
    KillsNodeAfter(Second),
    /// Is ready, and once it is this old its kubelet reports NotReady, until a pod of another image runs.
    BreaksNetworkAfter(Second),
    /// Exits this often, and is ready again at once.
    RestartsEvery(Second),
    /// Is ready for so long and then unready for as long, again and again, with no restart.
    Flaps(Second),
}

impl Behaviour {
    /// Whether the pod gets as far as reading its config.
    pub fn starts(self) -> bool {
        !matches!(self, Self::NeverPulls | Self::Unschedulable)
    }
}

impl Image {
    pub fn new(name: &str, behaviour: Behaviour) -> Self {
        Self {
            name: name.into(),
            behaviour,
        }
    }

    /// The name of a revision's image, and the value of its snapshot if it has one.
    pub fn split(revision: &str) -> (&str, Option<&str>) {
        let image = revision.split(['~', '+']).next().unwrap_or_default();
        (image, revision.split_once('+').map(|(_, value)| value))
    }

    fn template_json(&self) -> Value {
        let mut template = json!({"spec": {"containers": [{"name": "agent", "image": self.name}]}});
        if let Some((_, zone)) = self.name.split_once('@') {
            template["spec"]["nodeSelector"] = json!({ZONE: zone});
        }
        template
    }

    /// Whether the `nodeSelector` of this revision admits the node.
    pub fn selects(revision: &str, node: &Node) -> bool {
        Self::split(revision)
            .0
            .split_once('@')
            .is_none_or(|(_, zone)| node.labels.get(ZONE) == Some(zone))
    }
}

/// A ready node.
pub fn node(name: &str, labels: &[(&str, &str)]) -> Node {
    Node {
        name: name.into(),
        labels: labels.iter().copied().collect(),
        ready: true,
        ..Node::default()
    }
}
