//! Writes to the Services, the routes and the EndpointSlices.

use serde::Deserialize;
use serde_json::{Value, json};
use tranche_api::Rollout;
use tranche_planner::decision::request_error::RequestError;
use tranche_planner::objects::NetworkObject;
use tranche_planner::traffic::objects::{NetworkKind, NetworkWatch};
use tranche_planner::traffic::write::{self, Write};
use tranche_planner::worker::Reply;
use tranche_protocol::{names, route_rules};

use super::admission::{self, Refused};
use super::api::{Api, Change};
use super::clock::{Second, timestamp};
use super::network::SERVICE;
use super::preconditions;

/// The user applies a Service, and a route of this kind that sends it the requests for `path`.
pub(super) fn apply(api: &mut Api, kind: NetworkKind, path: &str) -> Result<(), Refused> {
    let service = json!({"selector": {"app": "agent"}, "ports": [{"port": 80}]});
    let spec = match kind {
        NetworkKind::Ingress => {
            json!({"rules": [{"http": {"paths": [{"path": path, "backend": {"service": {"name": SERVICE}}}]}}]})
        }
        _ => {
            json!({"parentRefs": [{"name": "edge"}], "rules": [{"matches": [{"path": {"value": path}}], "backendRefs": [{"name": SERVICE, "weight": 100}]}]})
        }
    };
    patch(
        api,
        &NetworkKind::Service.named(SERVICE),
        &json!({"spec": service}),
        "user",
    )?;
    patch(api, &kind.named(SERVICE), &json!({"spec": spec}), "user")?;
    api.network.authored = Some((kind, spec));
    Ok(())
}

/// The user frees the route by hand, and deletes what a release has added.
pub(super) fn free(api: &mut Api) {
    if let Some((kind, spec)) = api.network.authored.clone() {
        let freed = json!({"metadata": {"annotations": {names::TRAFFIC: null}}, "spec": spec});
        _ = patch(api, &kind.named(SERVICE), &freed, "kubectl-annotate");
    }
    for key in Vec::from_iter(
        api.network
            .objects
            .keys()
            .filter(|it| it.name != SERVICE)
            .cloned(),
    ) {
        remove(api, key);
    }
}

/// One of the controller's writes. `skew` is how far ahead its clock is.
pub(super) fn perform(
    api: &mut Api,
    write: &Write,
    rollout: &Rollout,
    skew: Second,
) -> Result<Reply, RequestError> {
    let (target, body) = (&write.target, write.body(timestamp(api.now + skew)));
    let live = api
        .network
        .get(target.kind, &target.name)
        .map(|it| (it.uid.clone(), it.version));
    match &write.change {
        write::Change::Create(_) if live.is_some() => return Err(RequestError::Stale),
        write::Change::Create(_) => {}
        write::Change::Delete { uid, version } => {
            let mut routes = api
                .network
                .objects
                .iter()
                .filter(|(key, _)| key.name == SERVICE);
            let is_in_use = target.kind == NetworkKind::Service
                && rollout.status.traffic.is_some()
                && routes.any(|(_, (_, it))| route_rules::lead_to_own(it.rules(), SERVICE));
            if is_in_use || live != Some((uid.clone(), *version)) {
                return Err(RequestError::Stale);
            }
            remove(api, target.clone());
            return Ok(Reply::Confirmed);
        }
        _ => preconditions::require_version(api, &body, live.map(|(_, version)| version))?,
    }
    let written = patch(api, target, &body, names::MANAGER)?;
    Ok(Reply::Network(target.clone(), Box::new(written)))
}

/// Kubernetes' EndpointSlice controller, and a Gateway that accepts each route.
pub(super) fn sync_endpoints(api: &mut Api) {
    for key in Vec::from_iter(api.network.objects.keys().cloned()) {
        let slice = NetworkKind::EndpointSlice.named(&key.name);
        match (key.kind, api.network.get(NetworkKind::Service, &key.name)) {
            (NetworkKind::EndpointSlice, None) => remove(api, slice),
            (NetworkKind::Service, _) => {
                let serves = api
                    .all_pods()
                    .any(|pod| api.network.reaches(&key.name, pod));
                if api.network.get(slice.kind, &key.name).map(|it| it.serves) != Some(serves) {
                    let labels = json!({"kubernetes.io/service-name": key.name});
                    let body = json!({"metadata": {"labels": labels}, "endpoints": [{"conditions": {"ready": serves}}]});
                    _ = patch(api, &slice, &body, "kube-controller-manager");
                }
            }
            (NetworkKind::HttpRoute, _) => {
                let generation = api.network.get(key.kind, &key.name).map(|it| it.generation);
                let accepted =
                    json!({"type": "Accepted", "status": "True", "observedGeneration": generation});
                let status = json!({"status": {"parents": [{"parentRef": {"name": "edge"}, "conditions": [accepted]}]}});
                if api.network.objects[&key].0["status"] != status["status"] {
                    _ = patch(api, &key, &status, "gateway");
                }
            }
            _ => {}
        }
    }
}

/// A merge patch, which creates the object if there is none.
fn patch(
    api: &mut Api,
    key: &NetworkWatch,
    patch: &Value,
    manager: &str,
) -> Result<NetworkObject, Refused> {
    let (old, (api_version, kind)) = (api.network.objects.get(key), key.kind.type_meta());
    let created = || json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": key.name, "uid": api.unique(kind)}});
    let mut new = old.map_or_else(created, |(json, _)| json.clone());
    json_patch::merge(&mut new, patch);
    if matches!(key.kind, NetworkKind::Ingress | NetworkKind::HttpRoute) {
        new = admission::admit_route(api, old.map(|(json, _)| json), new, manager)?;
    }
    if let Some((_, unchanged)) = old.filter(|(json, _)| *json == new) {
        return Ok(unchanged.clone());
    }
    let generation = old.map_or(1, |(json, it)| {
        it.generation + i64::from(json["spec"] != new["spec"])
    });
    new["metadata"]["generation"] = generation.into();
    new["metadata"]["resourceVersion"] = (api.version + 1).to_string().into();
    let object = NetworkObject::deserialize(&new).map_err(|error| Refused(error.to_string()))?;
    api.record(Change::Network(key.clone(), Box::new(object.clone())));
    api.network
        .objects
        .insert(key.clone(), (new, object.clone()));
    Ok(object)
}

fn remove(api: &mut Api, key: NetworkWatch) {
    api.network.objects.remove(&key);
    api.record(Change::NetworkGone(key));
}
