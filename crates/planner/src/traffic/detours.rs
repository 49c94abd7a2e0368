//! The routes that lead to a Service and go round its split.

use serde_json::Value;
use tranche_api::TrafficRouting;
use tranche_protocol::route_rules::is_service;
use tranche_protocol::text::some_of;

use super::objects::{NetworkKind, RoutingObjects};
use crate::objects::NetworkObject;

/// A sentence that names each of a namespace's `routes` that reaches every pod, whatever the step. Unless `names_all`, a
/// route goes unnamed if it is not of a kind that the routing uses, as the Rollout's author may have no right to list those.
pub fn sentence(
    routing: &TrafficRouting,
    namespace: &str,
    routes: &[(NetworkKind, NetworkObject)],
    names_all: bool,
) -> Option<String> {
    let service = &routing.service;
    let each = |list: &'_ Value| list.as_array().cloned().unwrap_or_default();
    let name = |(kind, route): &(NetworkKind, NetworkObject)| {
        let watch = kind.named(&route.name);
        let is_divided = routing
            .routes()
            .chain(routing.canary_ingress())
            .any(|it| it == watch);
        let leads_there = route.rules().iter().any(|rule| {
            each(&rule["backendRefs"])
                .iter()
                .any(|it| is_service(it, namespace, service))
                || each(&rule["http"]["paths"])
                    .iter()
                    .any(|it| it["backend"]["service"]["name"] == **service)
        });
        let what = match names_all || routing.routes().any(|it| it.kind == *kind) {
            true => format!("the {watch}"),
            false => format!("an {} that `plan` can name", kind.type_meta().1),
        };
        match leads_there && !is_divided {
            true => Some(what),
            false => (route.spec["defaultBackend"]["service"]["name"] == **service)
                .then(|| format!("the defaultBackend of {what}")),
        }
    };
    let names = some_of(routes.iter().filter_map(name))?;
    Some(format!(
        "Requests through {names} go round the split, and reach every pod of the Service {service} alike."
    ))
}
