//! The manifests of the Services and the canary Ingress that a release adds.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use tranche_api::HeaderMatchKind;
use tranche_protocol::names;
use tranche_protocol::route_rules::{self, backend_of, own_names};

use super::split::{Side, Split};
use crate::objects::{NetworkObject, Pod};

const NGINX: &str = "nginx.ingress.kubernetes.io/";

pub(super) struct Manifest {
    pub annotations: BTreeMap<String, String>,
    pub spec: Value,
}

impl Manifest {
    /// The merge patch that makes `live` match this manifest, or `None` if it already does. Of the spec, only
    /// `selector`, `ports` and `rules` are compared.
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
        let differing = ["selector", "ports", "rules"]
            .into_iter()
            .filter(|field| self.spec[field] != live.spec[field]);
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

/// A Service like `model` that selects the pods of `side`. It copies none of `model`'s labels or annotations, as those
/// could make another tool prune or publish it.
pub(super) fn service(model: &NetworkObject, side: &Side) -> Manifest {
    const COPIED: [&str; 7] = [
        "ports",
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
    let mut spec: Value = copied.collect();
    let mut selector = selector(model);
    selector.extend(
        side.0
            .iter()
            .map(|(key, value)| ((*key).into(), json!(value))),
    );
    spec["selector"] = selector.into();
    let ports = spec
        .get_mut("ports")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten();
    for port in ports.filter_map(Value::as_object_mut) {
        port.remove("nodePort");
    }
    if model.spec["clusterIP"] == "None" {
        spec["clusterIP"] = "None".into();
    }
    Manifest {
        annotations: BTreeMap::new(),
        spec,
    }
}

/// The canary Ingress for ingress-nginx: the paths of `main` that lead to `service`, pointed at the canary Service.
pub(super) fn canary_ingress(main: &NetworkObject, service: &str, split: &Split) -> Manifest {
    let ([_, canary], mut rules) = (own_names(service), main.rules().to_vec());
    route_rules::restore(&mut rules, service);
    rules.retain_mut(|rule| {
        let Some(Value::Array(paths)) = rule.pointer_mut("/http/paths") else {
            return false;
        };
        paths.retain_mut(|path| {
            let backend = backend_of(path).filter(|name| **name == service);
            backend.map(|name| *name = canary.as_str().into()).is_some()
        });
        !paths.is_empty()
    });
    let mut annotations = main.annotations.clone();
    annotations.retain(|key, _| match key.strip_prefix(NGINX) {
        Some(name) => !name.starts_with("canary"),
        None => key == "kubernetes.io/ingress.class",
    });
    let mut set =
        |name: &str, value: &str| annotations.insert(format!("{NGINX}{name}"), value.into());
    set("canary", "true");
    set("canary-weight", &split.weight.to_string());
    for header in split.matches.iter().flat_map(|it| &it.headers) {
        if header.is_cookie() {
            set("canary-by-cookie", &header.value);
            continue;
        }
        set("canary-by-header", &header.name);
        match header.kind {
            HeaderMatchKind::Exact => set("canary-by-header-value", &header.value),
            HeaderMatchKind::RegularExpression => set("canary-by-header-pattern", &header.value),
        };
    }
    Manifest {
        annotations,
        spec: json!({"ingressClassName": main.spec["ingressClassName"], "rules": rules}),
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
    /// Whether this Service's selector matches the pod, ignoring the labels that name a revision.
    pub(crate) fn selects(&self, pod: &Pod) -> bool {
        selector(self)
            .iter()
            .all(|(key, value)| pod.labels.get(key) == value.as_str())
    }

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
