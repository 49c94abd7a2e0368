//! The Services, routes and EndpointSlices as they are stored, and where they send a request.

use std::collections::BTreeMap;

use serde_json::Value;
use tranche_planner::objects::{NetworkObject, Pod};
use tranche_planner::traffic::objects::{NetworkKind, NetworkWatch};
use tranche_protocol::names::{REVISION_LABEL, TEMPLATE_HASH_LABEL};

/// The name of the user's Service, and of the user's route.
pub const SERVICE: &str = "web";

#[derive(Default)]
pub struct Network {
    /// Each object as JSON and as the controller reads it. An EndpointSlice has the name of its Service.
    pub objects: BTreeMap<NetworkWatch, (Value, NetworkObject)>,
    /// The kind of the user's route, and the spec that the user last gave it.
    pub authored: Option<(NetworkKind, Value)>,
}

/// A Service that gets requests.
#[derive(Debug)]
pub struct Backend<'a> {
    pub service: &'a str,
    /// Its percentage of the requests that match no header. One with 0 gets only those that match.
    pub percent: u64,
}

impl Network {
    pub fn get(&self, kind: NetworkKind, name: &str) -> Option<&NetworkObject> {
        self.objects
            .get(&kind.named(name))
            .map(|(_, object)| object)
    }

    pub fn of_kind(&self, kind: NetworkKind) -> impl Iterator<Item = &NetworkObject> {
        let objects = self.objects.iter().filter(move |(key, _)| key.kind == kind);
        objects.map(|(_, (_, object))| object)
    }

    /// The revision that a Service selects, if it selects only one.
    pub fn pin(&self, service: &str) -> Option<&str> {
        let selector = &self.get(NetworkKind::Service, service)?.spec["selector"];
        selector[REVISION_LABEL]
            .as_str()
            .or(selector[TEMPLATE_HASH_LABEL].as_str())
    }

    /// Whether a request to this Service can reach the pod.
    pub fn reaches(&self, service: &str, pod: &Pod) -> bool {
        pod.ready_since.is_some()
            && !pod.terminating
            && self.get(NetworkKind::Service, service).is_some()
            && self
                .pin(service)
                .is_none_or(|revision| revision == pod.revision)
    }

    /// Where a Gateway or ingress-nginx would send the requests.
    pub fn backends(&self) -> Vec<Backend<'_>> {
        let mut backends = Vec::new();
        let rules = self
            .of_kind(NetworkKind::HttpRoute)
            .flat_map(NetworkObject::rules);
        for rule in rules {
            let weight = |backend: &Value| backend["weight"].as_u64().unwrap_or(1);
            let listed = || rule["backendRefs"].as_array().into_iter().flatten();
            let total: u64 = listed().map(weight).sum();
            let is_by_header = !rule["matches"][0]["headers"].is_null();
            backends.extend(listed().filter(|it| weight(it) > 0).map(|it| Backend {
                service: it["name"].as_str().unwrap_or_default(),
                percent: if is_by_header {
                    0
                } else {
                    weight(it) * 100 / total
                },
            }));
        }
        let nginx = |ingress: &'_ NetworkObject, key: &str| {
            ingress
                .annotations
                .get(&format!("nginx.ingress.kubernetes.io/{key}"))
                .cloned()
        };
        let weight = |ingress: &NetworkObject| nginx(ingress, "canary-weight")?.parse::<u64>().ok();
        let rest = 100
            - self
                .of_kind(NetworkKind::Ingress)
                .filter_map(weight)
                .sum::<u64>();
        for ingress in self.of_kind(NetworkKind::Ingress) {
            let percent = weight(ingress).unwrap_or(rest);
            let service =
                ingress.spec["rules"][0]["http"]["paths"][0]["backend"]["service"]["name"].as_str();
            let service =
                service.filter(|_| percent > 0 || nginx(ingress, "canary-by-header").is_some());
            backends.extend(service.map(|service| Backend { service, percent }));
        }
        backends
    }
}

/// The watch that reports on this object.
pub(super) fn watch_of(key: &NetworkWatch) -> NetworkWatch {
    match key.kind {
        NetworkKind::EndpointSlice => key.kind.named(SERVICE),
        _ => key.clone(),
    }
}
