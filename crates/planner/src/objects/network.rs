//! A Service, a route or an EndpointSlice.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use tranche_api::Meta;
use tranche_protocol::names;

use super::store::Object;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct NetworkObject {
    pub name: String,
    pub uid: String,
    pub version: u64,
    pub deleting: bool,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub spec: Value,
    /// For an EndpointSlice, whether it lists a ready pod.
    pub serves: bool,
}

impl Object for NetworkObject {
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
    spec: Value,
    endpoints: Option<Vec<Endpoint>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Endpoint {
    conditions: Value,
}

impl From<Wire> for NetworkObject {
    fn from(
        Wire {
            mut metadata,
            spec,
            endpoints,
        }: Wire,
    ) -> Self {
        metadata.annotations.remove(names::LAST_APPLIED);
        Self {
            name: metadata.name,
            uid: metadata.uid,
            version: metadata.resource_version,
            deleting: metadata.deletion_timestamp.is_some(),
            labels: metadata.labels,
            annotations: metadata.annotations,
            spec,
            serves: endpoints
                .iter()
                .flatten()
                .any(|it| it.conditions["ready"] != false),
        }
    }
}
