//! A Service, a route or an EndpointSlice.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use tranche_api::Meta;
use tranche_protocol::names;

use super::route_status::{self, Parent, Reception};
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
    pub generation: i64,
    /// For an HTTPRoute, its `status.parents`.
    pub parents: Vec<Parent>,
}

impl NetworkObject {
    /// What the Gateways say of this HTTPRoute. A backend that cannot be resolved counts if it may be one of `services`.
    pub(crate) fn reception(&self, services: &[&str]) -> Reception {
        let rules = self.spec["rules"].as_array().into_iter().flatten();
        let mut backends =
            rules.flat_map(|rule| rule["backendRefs"].as_array().into_iter().flatten());
        let mirrors = self.spec.to_string().contains("\"requestMirror\"");
        let has_no_other =
            !mirrors && backends.all(|it| services.iter().any(|name| it["name"] == *name));
        route_status::reception(
            &self.parents,
            &self.spec["parentRefs"],
            self.generation,
            |message| has_no_other || services.iter().any(|name| message.contains(name)),
        )
    }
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
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    parents: Option<Vec<Parent>>,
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
            status,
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
            generation: metadata.generation,
            parents: status.parents.unwrap_or_default(),
            spec,
            serves: endpoints
                .iter()
                .flatten()
                .any(|it| it.conditions["ready"] != false),
        }
    }
}
