use jiff::Timestamp;
use serde::Deserialize;

use super::condition::{Condition, condition};
use crate::meta::Meta;
use crate::selector::Labels;
use crate::store::Object;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct Node {
    pub name: String,
    pub version: u64,
    pub created: Timestamp,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub ready: bool,
    pub cordoned: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

impl Object for Node {
    fn name(&self) -> &str {
        &self.name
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

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Meta,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    taints: Vec<Taint>,
    unschedulable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

impl From<Wire> for Node {
    fn from(
        Wire {
            metadata,
            spec,
            status,
        }: Wire,
    ) -> Self {
        Self {
            name: metadata.name,
            version: metadata.resource_version,
            created: metadata.creation_timestamp.unwrap_or_default(),
            labels: metadata.labels.into_iter().collect(),
            taints: spec.taints,
            ready: condition(&status.conditions, "Ready", "True").is_some(),
            cordoned: spec.unschedulable,
        }
    }
}
