//! Why a routing cannot be used. A person must mend each of these.

use serde_json::{Value, json};
use tranche_api::{Reason, Rollout, TrafficRouting};
use tranche_protocol::{names, route_rules};

use super::objects::{Network, NetworkKind, RoutingObjects};
use super::split::Split;
use super::{manifests, nginx};
use crate::objects::NetworkObject;

pub(super) fn is_own(rollout: &Rollout, object: &NetworkObject) -> bool {
    object.labels.get(names::TRAFFIC) == Some(&rollout.metadata.name)
}

pub(super) fn first(
    rollout: &Rollout,
    routing: &TrafficRouting,
    network: &Network<'_>,
) -> Option<(Reason, String)> {
    let service = &routing.service;
    let Some(model) = network.model(routing) else {
        return Some((
            Reason::ServiceMissing,
            format!("there is no Service {service}"),
        ));
    };
    if manifests::selector(model).is_empty() {
        return Some((
            Reason::ServiceUnusable,
            format!("the Service {service} has no selector"),
        ));
    }
    let mut own = routing
        .own_services()
        .into_iter()
        .chain(routing.canary_ingress());
    if let Some(taken) = own.find(|watch| network.get(watch).is_some_and(|it| !is_own(rollout, it)))
    {
        return Some((
            Reason::NameTaken,
            format!("the {taken} is not this Rollout's, and two cannot route one Service"),
        ));
    }
    routing.routes().find_map(|watch| {
        let Some(route) = network.get(&watch) else {
            return Some((Reason::RouteMissing, format!("there is no {watch}")));
        };
        let steps = rollout.spec.strategy.canary.steps.iter();
        let why = match watch.kind {
            _ if !route_rules::lead_to_own(
                &divided(rollout, route, service, json!({})),
                service,
            ) =>
            {
                Some(format!(
                    "no rule of the {watch} leads to the Service {service}"
                ))
            }
            NetworkKind::Ingress => nginx::refusal(
                route,
                steps.flat_map(|it| it.matches()).flat_map(|it| &it.headers),
            ),
            _ => of_http_route(rollout, route, service),
        };
        Some((Reason::RouteUnusable, why?))
    })
}

/// The route's rules with this share for `service`.
fn divided(rollout: &Rollout, route: &NetworkObject, service: &str, share: Value) -> Vec<Value> {
    let (mut rules, earlier) = (route.rules().to_vec(), route.shares());
    let mut shares = earlier.clone();
    shares.insert(service.into(), share);
    route_rules::rewrite(
        &mut rules,
        &rollout.metadata.namespace,
        &earlier,
        &mut shares,
    );
    rules
}

/// What the API server would accept, and a Gateway would get wrong.
fn of_http_route(rollout: &Rollout, route: &NetworkObject, service: &str) -> Option<String> {
    let (name, steps) = (&route.name, &rollout.spec.strategy.canary.steps);
    let written = route.undivided();
    let has_no_backend = |rule: &Value| rule["backendRefs"].as_array().is_none_or(Vec::is_empty);
    let is_at_risk = |rule: &Value| {
        !route_rules::at_risk(rule, &written, &rollout.metadata.namespace, service).is_empty()
    };
    if steps.iter().any(|it| !it.matches().is_empty())
        && let Some(index) = written
            .iter()
            .position(|it| has_no_backend(it) && is_at_risk(it))
    {
        return Some(format!(
            "a step's matches would outrank rules[{index}] of the HTTPRoute {name}, which has no backend and so cannot be copied"
        ));
    }
    let most = route
        .parents
        .iter()
        .filter_map(|it| it.greatest_weight())
        .min()?;
    steps.iter().zip(1..).find_map(|(step, number)| {
        let rules = divided(rollout, route, service, Split::at(step).share());
        let backends = rules.iter().flat_map(|it| it["backendRefs"].as_array().into_iter().flatten());
        let weight = backends.filter_map(|it| it["weight"].as_u64()).find(|it| *it > most)?;
        Some(format!("step {number} would give the HTTPRoute {name} a weight of {weight}, and its Gateway takes at most {most}. Use rounder weights or percentages"))
    })
}
