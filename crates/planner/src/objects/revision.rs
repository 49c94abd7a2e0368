use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use tranche_api::Meta;
use tranche_protocol::names;
use tranche_protocol::placement::Placement;
use tranche_protocol::stamp::{self, Stamp};
use tranche_protocol::template::Template;
use tranche_protocol::text::excerpt;

use super::store::Object;

/// One template in a workload's history: a ControllerRevision or a ReplicaSet.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct Revision {
    pub name: String,
    pub uid: String,
    pub version: u64,
    pub created: Timestamp,
    /// The UID of its workload.
    pub owner: Option<String>,
    /// The UIDs of the Rollouts that own it too, so that it outlives its workload.
    pub kept_by: Vec<String>,
    /// The hash that its pods are labelled with.
    pub hash: String,
    pub number: i64,
    pub template: Template,
    pub stamp: Stamp,
    pub placement: Placement,
    pub change_cause: Option<String>,
    pub size: Option<Size>,
}

/// A ReplicaSet's counts.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Size {
    pub replicas: usize,
    pub available: usize,
    /// The `desired-replicas` annotation: usually the Deployment's `replicas` when this ReplicaSet was last resized.
    pub of_total: Option<usize>,
}

impl Revision {
    /// The revision as a worker caches it, with a template over 16 KiB cut to an outline to save memory.
    /// The outline keeps the template's digest and images, and compares equal to the whole template.
    pub fn abridged(self) -> Self {
        Self {
            template: self.template.abridged(),
            change_cause: self.change_cause.as_deref().map(excerpt),
            ..self
        }
    }
}

impl Object for Revision {
    fn name(&self) -> &str {
        &self.name
    }

    fn version(&self) -> u64 {
        self.version
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Meta,
    revision: i64,
    data: Value,
    spec: Value,
    status: Value,
}

impl From<Wire> for Revision {
    fn from(
        Wire {
            metadata,
            revision,
            mut data,
            mut spec,
            status,
        }: Wire,
    ) -> Self {
        let count = |value: &Value| usize::deserialize(value).ok();
        let size = count(&spec["replicas"]).map(|replicas| Size {
            replicas,
            available: count(&status["availableReplicas"]).unwrap_or(0),
            of_total: metadata
                .annotation(names::DESIRED_REPLICAS)
                .and_then(|total| total.parse().ok()),
        });
        let template = data
            .pointer_mut("/spec/template")
            .or(spec.get_mut("template"));
        Self {
            owner: metadata.controller().map(String::from),
            kept_by: (metadata.owner_references.iter())
                .filter(|it| it.api_version == names::API_VERSION)
                .map(|it| it.uid.clone())
                .collect(),
            hash: metadata.revision(),
            number: metadata
                .annotation("deployment.kubernetes.io/revision")
                .filter(|_| size.is_some())
                .and_then(|number| number.parse().ok())
                .unwrap_or(revision),
            change_cause: metadata
                .annotation("kubernetes.io/change-cause")
                .map(String::from),
            name: metadata.name,
            uid: metadata.uid,
            version: metadata.resource_version,
            created: metadata.creation_timestamp.unwrap_or_default(),
            stamp: template.as_deref().map(stamp::read).unwrap_or_default(),
            placement: (template.as_deref())
                .and_then(|it| Placement::deserialize(&it["spec"]).ok())
                .unwrap_or_default(),
            template: Template::new(template.map(Value::take).unwrap_or_default()),
            size,
        }
    }
}
