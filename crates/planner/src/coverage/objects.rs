//! Workloads and namespaces, with only the fields that decide whether a policy protects them.

use serde::Deserialize;
use serde_json::Value;
use tranche_api::{ClusterPolicy, Freeze, Kind, Meta};
use tranche_protocol::names;
use tranche_protocol::selector::Labels;

use crate::objects::{Object, Ordinals, Shape, Workload};

/// A workload that a policy may select.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub struct Candidate {
    /// `NAMESPACE/NAME`.
    pub key: String,
    pub version: u64,
    pub labels: Labels,
    pub deleting: bool,
    pub held: bool,
    /// Whether it has been held since it was created.
    pub first_install: bool,
    /// Whether a guard keeps out the template that its user last applied.
    pub guarded: bool,
    pub stamped: bool,
    /// Whether its owner has chosen `OnDelete`.
    pub on_delete: bool,
    /// Whether its strategy is `Recreate`.
    pub recreates: bool,
    pub config_maps: Vec<String>,
}

impl Candidate {
    /// Its namespace and its name.
    pub fn place(&self) -> (&str, &str) {
        self.key.split_once('/').unwrap_or_default()
    }

    pub fn new(namespace: &str, labels: Labels, workload: Workload) -> Self {
        Self {
            key: format!("{namespace}/{}", workload.name),
            version: workload.version,
            labels,
            deleting: workload.deleting,
            held: workload.hold.is_some(),
            first_install: matches!(&workload.hold, Some(Ok(hold)) if hold.first_install),
            guarded: workload.guard.as_ref().is_some_and(|it| !it.reverted),
            stamped: !workload.stamp.is_empty(),
            on_delete: workload.is_replaced_by_hand()
                || matches!(&workload.shape, Shape::CloneSet(it) if it.on_delete),
            recreates: matches!(
                workload.shape,
                Shape::Deployment { recreate: true, .. }
                    | Shape::StatefulSet(Ordinals {
                        recreates: true,
                        ..
                    })
            ),
            config_maps: workload
                .config_maps
                .into_keys()
                .filter(|it| it != names::ROOT_CA)
                .collect(),
        }
    }
}

impl TryFrom<Value> for Candidate {
    type Error = serde_json::Error;

    fn try_from(object: Value) -> Result<Self, Self::Error> {
        let meta = Meta::deserialize(&object["metadata"])?;
        Ok(Self::new(
            &meta.namespace,
            meta.labels.into_iter().collect(),
            object.try_into()?,
        ))
    }
}

impl Object for Candidate {
    fn name(&self) -> &str {
        &self.key
    }

    fn version(&self) -> u64 {
        self.version
    }

    fn repeats(&self, known: &Self) -> bool {
        *known
            == Self {
                version: known.version,
                ..self.clone()
            }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "Wire")]
pub struct Namespace {
    pub name: String,
    pub version: u64,
    pub created: jiff::Timestamp,
    pub labels: Labels,
    pub deleting: bool,
}

#[derive(Deserialize)]
struct Wire {
    metadata: Meta,
}

impl From<Wire> for Namespace {
    fn from(Wire { metadata }: Wire) -> Self {
        Self {
            name: metadata.name,
            version: metadata.resource_version,
            created: metadata.creation_timestamp.unwrap_or_default(),
            labels: metadata.labels.into_iter().collect(),
            deleting: metadata.deletion_timestamp.is_some(),
        }
    }
}

impl Object for Namespace {
    fn name(&self) -> &str {
        &self.name
    }

    fn version(&self) -> u64 {
        self.version
    }
}

impl Object for ClusterPolicy {
    fn name(&self) -> &str {
        &self.metadata.name
    }

    fn version(&self) -> u64 {
        self.metadata.resource_version
    }
}

impl Object for Freeze {
    fn name(&self) -> &str {
        &self.metadata.name
    }

    fn version(&self) -> u64 {
        self.metadata.resource_version
    }
}

/// How Tranche is installed.
#[derive(Debug, Clone, Default)]
pub struct Installation {
    pub kinds: Vec<Kind>,
    /// The controller's own namespace.
    pub namespace: String,
    pub kubewarden_namespace: String,
    pub excluded_namespaces: Vec<String>,
    pub stages_config: bool,
    /// Whether the policies that hold a new DaemonSet and gate its pods are installed.
    pub gates_pods: bool,
}
