//! The manifests of the Services and the canary Ingress that a release adds.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use tranche_protocol::names;

use super::objects::NetworkWatch;
use super::split::Side;
use crate::objects::{NetworkObject, Pod};

pub(super) const NGINX: &str = "nginx.ingress.kubernetes.io/";

/// The fields of a Service or an Ingress that its copy follows during a release.
const FOLLOWED: [&str; 6] = [
    "selector",
    "ports",
    "type",
    "externalTrafficPolicy",
    "internalTrafficPolicy",
    "rules",
];
/// The prefixes of external-dns's annotations, before and from its version 0.22.
const EXTERNAL_DNS: [&str; 2] = [
    "external-dns.alpha.kubernetes.io",
    "external-dns.kubernetes.io",
];

/// The annotations that keep external-dns from publishing a copy of `model`: it leaves alone an object that names another
/// controller. Its prefix is a flag, so any prefix counts that `model` has one of its annotations under.
pub(super) fn unpublished(model: &NetworkObject) -> BTreeMap<String, String> {
    const NAMES: [&str; 8] = [
        "hostname",
        "internal-hostname",
        "target",
        "ttl",
        "set-identifier",
        "alias",
        "ingress-hostname-source",
        "controller",
    ];
    let keys = model
        .annotations
        .keys()
        .filter_map(|key| key.split_once('/'));
    let custom = keys
        .filter(|(_, name)| NAMES.contains(name))
        .map(|(prefix, _)| prefix);
    let prefixes = custom.chain(EXTERNAL_DNS);
    prefixes
        .map(|prefix| (format!("{prefix}/controller"), names::MANAGER.into()))
        .collect()
}

/// Kubernetes allocates each Service node ports of its own.
fn without_node_ports(mut spec: Value) -> Value {
    let ports = spec
        .get_mut("ports")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten();
    for port in ports.filter_map(Value::as_object_mut) {
        port.remove("nodePort");
    }
    spec
}

pub(super) struct Manifest {
    pub annotations: BTreeMap<String, String>,
    pub spec: Value,
}

impl Manifest {
    /// The object to create for this Rollout. It gets no owner reference, or the garbage collector could delete it while a
    /// route leads to it.
    pub fn object(&self, target: &NetworkWatch, rollout: &str) -> Value {
        let (api_version, kind) = target.kind.type_meta();
        let metadata = json!({"name": target.name, "labels": {names::TRAFFIC: rollout}, "annotations": self.annotations});
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": self.spec})
    }

    /// The merge patch that makes `live` match this manifest, or `None` if it already does. Of the spec, only
    /// the fields in `FOLLOWED` are compared.
    pub fn patch_of(&self, live: &NetworkObject) -> Option<Value> {
        let is_ours = |key: &&String| key.starts_with(NGINX) || *key == names::UNROUTED;
        let stale = live
            .annotations
            .keys()
            .filter(is_ours)
            .filter(|key| !self.annotations.contains_key(*key));
        let mut annotations: Map<_, _> = stale.map(|key| (key.clone(), Value::Null)).collect();
        let lacking = self
            .annotations
            .iter()
            .filter(|(key, value)| live.annotations.get(*key) != Some(value));
        annotations.extend(lacking.map(|(key, value)| (key.clone(), json!(value))));
        let stored = without_node_ports(live.spec.clone());
        // A copy that was made with no node ports gets none. A quota could refuse them, and with them the selector.
        let stays_internal = |field: &&str| {
            stored["type"] == "ClusterIP" && ["type", "externalTrafficPolicy"].contains(field)
        };
        let differing = FOLLOWED
            .into_iter()
            .filter(|field| !stays_internal(field))
            .filter(|field| !self.spec[field].is_null() && self.spec[field] != stored[field]);
        let mut spec: Map<_, _> = differing
            .map(|field| (field.into(), self.spec[field].clone()))
            .collect();
        if let Some(Value::Object(selector)) = spec.get_mut("selector") {
            for key in live.spec["selector"]
                .as_object()
                .into_iter()
                .flat_map(Map::keys)
            {
                selector.entry(key).or_insert(Value::Null);
            }
        }
        (!annotations.is_empty() || !spec.is_empty())
            .then(|| json!({"metadata": {"annotations": annotations}, "spec": spec}))
    }
}

/// A Service's selector, without the labels that name a revision.
pub(super) fn selector(service: &NetworkObject) -> Map<String, Value> {
    let mut selector = service.spec["selector"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    selector.retain(|key, _| !Side::LABELS.contains(&key.as_str()));
    selector
}

pub(super) fn selects(selector: &Map<String, Value>, pod: &Pod) -> bool {
    selector
        .iter()
        .all(|(key, value)| pod.labels.get(key) == value.as_str())
}

/// A Service like `model` that selects the pods of `side`. It copies none of `model`'s labels or annotations, as those
/// could make another tool prune or publish it.
pub(super) fn service(model: &NetworkObject, side: &Side) -> Manifest {
    const COPIED: [&str; 8] = [
        "ports",
        "internalTrafficPolicy",
        "ipFamilies",
        "ipFamilyPolicy",
        "publishNotReadyAddresses",
        "sessionAffinity",
        "sessionAffinityConfig",
        "trafficDistribution",
    ];
    let copied = COPIED
        .into_iter()
        .filter_map(|field| Some((field, model.spec.get(field)?.clone())));
    let mut spec = without_node_ports(copied.collect());
    let mut selector = selector(model);
    selector.extend(
        side.0
            .iter()
            .map(|(key, value)| ((*key).into(), json!(value))),
    );
    spec["selector"] = selector.into();
    // A cloud's load balancer may reach the pods through node ports. A copy never asks for a load balancer of its own.
    if model.spec["type"] == "NodePort" {
        spec["type"] = "NodePort".into();
        spec["externalTrafficPolicy"] = model.spec["externalTrafficPolicy"].clone();
    } else if !model.spec["type"].is_null() {
        spec["type"] = "ClusterIP".into();
    }
    if model.spec["clusterIP"] == "None" {
        spec["clusterIP"] = "None".into();
    }
    Manifest {
        annotations: unpublished(model),
        spec,
    }
}

/// The percentage that an HTTPRoute or a canary Ingress gives the canary of `service`.
pub(super) fn weight(route: &NetworkObject, service: &str) -> Option<usize> {
    match route.annotations.get(&format!("{NGINX}canary-weight")) {
        Some(weight) => weight.parse().ok(),
        None => route.shares().get(service)?["weight"]
            .as_u64()?
            .try_into()
            .ok(),
    }
}

impl NetworkObject {
    /// Whether this Service selects the pods of one revision alone.
    pub(crate) fn is_pinned(&self) -> bool {
        Side::LABELS
            .iter()
            .any(|key| !self.spec["selector"][key].is_null())
    }

    /// Whether this Service selects every revision, or the one of this pod.
    pub(crate) fn admits_revision_of(&self, pod: &Pod) -> bool {
        let admits = |key: &&str| {
            self.spec["selector"][key]
                .as_str()
                .is_none_or(|hash| pod.labels.get(key) == Some(hash))
        };
        Side::LABELS.iter().all(admits)
    }

    /// A route's rules.
    pub fn rules(&self) -> &[Value] {
        self.spec["rules"].as_array().map_or(&[], Vec::as_slice)
    }
}
