//! Rewrites a route's `spec.rules` during a release. The rewrite is reversible, so the original rules are not saved.
//!
//! The route's `tranche.dev/traffic` annotation has a share for each Service that is being released, such as
//! `{"web": {"weight": 5, "matches": []}}`. A null share means that the rewrite for that Service is to be undone.
//!
//! A divided rule has the smallest weights that give its share. So the share's `scales` keep the common factor of each
//! such rule's own weights, each beside a digest of its matches, unless that factor is 1 for all.

use serde_json::{Map, Value, json};

use crate::text::digest;

/// The most matches that one rule of an HTTPRoute may have.
const MOST_MATCHES: usize = 64;

pub type Shares = Map<String, Value>;

pub fn shares(annotation: Option<&str>) -> Shares {
    match annotation.map(serde_json::from_str) {
        Some(Ok(Value::Object(shares))) => shares,
        _ => Shares::new(),
    }
}

/// The names of the stable and the canary Service that stand in for `service`.
pub fn own_names(service: &str) -> [String; 2] {
    const LONGEST_STEM: usize = 48;
    let stem = match service
        .get(..LONGEST_STEM - 10)
        .filter(|_| service.len() > LONGEST_STEM)
    {
        Some(start) => format!("{start}{}", digest(service)),
        None => service.into(),
    };
    ["stable", "canary"].map(|side| [&stem, "-tranche-", side].concat())
}

/// Rewrites `rules` to follow `shares`. Any rewrite for `earlier` or `shares` is undone first, so it
/// does not matter whether `rules` were rewritten before.
pub fn rewrite(rules: &mut Vec<Value>, namespace: &str, earlier: &Shares, shares: &mut Shares) {
    for (service, share) in earlier.iter().rev().chain(shares.iter().rev()) {
        restore_scaled(rules, service, list(&share["scales"]));
    }
    for (service, share) in shares.iter_mut().filter(|(_, share)| !share.is_null()) {
        let scales = divide(rules, namespace, service, share);
        let is_scaled = scales.iter().any(|it| it[1] != 1);
        *share = with(share, "scales", is_scaled.then_some(scales).into());
    }
}

/// The name of the backend Service in one path of an Ingress rule.
pub fn backend_of(path: &mut Value) -> Option<&mut Value> {
    path.get_mut("backend")?.get_mut("service")?.get_mut("name")
}

fn paths(rule: &mut Value) -> Option<&mut Vec<Value>> {
    rule.get_mut("http")?.get_mut("paths")?.as_array_mut()
}

fn rename_in_paths(rule: &mut Value, from: &str, to: &str) {
    let backends = paths(rule).into_iter().flatten().filter_map(backend_of);
    backends
        .filter(|name| **name == from)
        .for_each(|name| *name = to.into());
}

fn weight(backend: &Value) -> u64 {
    backend["weight"].as_u64().unwrap_or(1)
}

fn with(object: &Value, field: &str, value: Value) -> Value {
    let mut object = object.clone();
    if let Value::Object(fields) = &mut object {
        match value {
            Value::Null => fields.remove(field),
            value => fields.insert(field.into(), value),
        };
    }
    object
}

/// Divides the weights by their greatest common factor, and multiplies them by what `scale` makes of that factor.
fn rescale(backends: &mut [Value], scale: impl FnOnce(u64) -> u64) {
    let factor = common_factor(backends);
    let scale = scale(factor);
    for backend in backends {
        *backend = with(
            backend,
            "weight",
            (weight(backend) / factor).saturating_mul(scale).into(),
        );
    }
}

/// What tells a rule from the others.
fn mark_of(rule: &Value) -> String {
    digest(&rule["matches"].to_string())
}

fn common_factor(backends: &[Value]) -> u64 {
    backends.iter().map(weight).fold(0, num_integer::gcd).max(1)
}

/// Whether this entry of `backendRefs` is the Service.
pub fn is_service(backend: &Value, namespace: &str, service: &str) -> bool {
    let is = |field: &str, default: &str| backend[field].as_str().is_none_or(|it| it == default);
    backend["name"] == service
        && is("kind", "Service")
        && is("group", "")
        && is("namespace", namespace)
}

/// Replaces `service` in `rules` with its stable and canary Services, as `share` asks, and returns the scales.
///
/// With a 5% share, `web` at weight 1 becomes stable at 19 and canary at 1, and another backend at weight 1 gets 20. A
/// share with `matches` instead adds copies of the rule that send the matching requests to the canary.
///
/// An Ingress is only pointed at the stable Service, because the canary's share is in a second Ingress.
fn divide(rules: &mut Vec<Value>, namespace: &str, service: &str, share: &Value) -> Vec<Value> {
    let [stable, canary] = own_names(service);
    let is_ours = |backend: &Value| is_service(backend, namespace, service);
    let through = |backend: &Value, name: &str| match is_ours(backend) {
        true => with(backend, "name", name.into()),
        false => backend.clone(),
    };
    let matches = list(&share["matches"]);
    let percent = share["weight"]
        .as_u64()
        .filter(|_| matches.is_empty())
        .unwrap_or(0)
        .min(100);

    let mut added = Vec::new();
    let mut all = rules.iter().flat_map(|rule| list(&rule["backendRefs"]));
    // The canary gets none of the requests of another backend's copy. It only marks that copy as one to remove.
    let marker = all.find(|it| is_ours(it)).map(|it| {
        with(
            &with(&through(it, &canary), "filters", Value::Null),
            "weight",
            0.into(),
        )
    });
    for rule in rules.iter().filter(|_| !matches.is_empty()) {
        let backends = list(&rule["backendRefs"]);
        let mut to: Vec<_> = backends.iter().map(|it| through(it, &canary)).collect();
        let own = match backends.iter().any(is_ours) {
            true => matches_of(rule).to_vec(),
            false if backends.is_empty() => continue,
            false => {
                to.extend(marker.clone());
                at_risk(rule, rules, namespace, service)
            }
        };
        // A copy drops its `name`, because rule names must be unique.
        let copy = with(&with(rule, "name", Value::Null), "backendRefs", to.into());
        let most = if rule.to_string().contains("\"ReplacePrefixMatch\"") {
            1
        } else {
            MOST_MATCHES
        };
        added.extend(
            narrow(&own, matches)
                .chunks(most)
                .map(|it| with(&copy, "matches", it.into())),
        );
    }

    let mut scales = Vec::new();
    for rule in rules.iter_mut() {
        rename_in_paths(rule, service, &stable);
        let backends = list(&rule["backendRefs"]);
        if !backends.iter().any(is_ours) {
            continue;
        }
        let mut divided = Vec::new();
        for backend in backends {
            let weighted = |name: &str, factor: u64| {
                with(
                    &through(backend, name),
                    "weight",
                    weight(backend).saturating_mul(factor).into(),
                )
            };
            match (percent, is_ours(backend)) {
                (0, _) => divided.push(through(backend, &stable)),
                (_, true) => {
                    divided.extend([weighted(&stable, 100 - percent), weighted(&canary, percent)])
                }
                (_, false) => divided.push(weighted(&stable, 100)),
            }
        }
        if percent > 0 {
            scales.push(json!([mark_of(rule), common_factor(backends)]));
            rescale(&mut divided, |_| 1);
        }
        *rule = with(rule, "backendRefs", divided.into());
    }
    rules.append(&mut added);
    scales
}

/// A rule with no match takes every request.
fn matches_of(rule: &Value) -> &[Value] {
    match list(&rule["matches"]) {
        [] => &[Value::Null],
        written => written,
    }
}

/// The matches of `rule` that outrank one of the Service's only by their headers or query parameters. One more header would
/// put a copy of that one ahead of them, so they need copies too.
pub fn at_risk(rule: &Value, rules: &[Value], namespace: &str, service: &str) -> Vec<Value> {
    let leads_there = |it: &&Value| {
        list(&it["backendRefs"])
            .iter()
            .any(|it| is_service(it, namespace, service))
    };
    let rank = |it: &Value| ["headers", "queryParams"].map(|field| list(&it[field]).len());
    fn place(it: &Value) -> [Option<&str>; 3] {
        let path = |field, default| it["path"][field].as_str().or(Some(default));
        [
            path("type", "PathPrefix"),
            path("value", "/"),
            it["method"].as_str(),
        ]
    }
    let outranks_one = |other: &&Value| {
        let mut ours = rules.iter().filter(leads_there).flat_map(matches_of);
        ours.any(|it| place(it) == place(other) && rank(it) <= rank(other) && rank(other) != [0, 0])
    };
    matches_of(rule)
        .iter()
        .filter(outranks_one)
        .cloned()
        .collect()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Combines each of a rule's matches with the headers of each of the step's matches. A pair is skipped
/// if the rule's match already tests one of those headers.
fn narrow(of_rule: &[Value], of_step: &[Value]) -> Vec<Value> {
    let mut narrowed = Vec::new();
    for written in of_rule {
        let written = &if written.is_null() {
            json!({})
        } else {
            written.clone()
        };
        let own = list(&written["headers"]);
        let is_tested = |header: &Value| {
            let names = |it: &Value| it["name"].as_str().map(str::to_ascii_lowercase);
            own.iter().any(|other| names(other) == names(header))
        };
        for more in of_step.iter().map(|it| list(&it["headers"])) {
            if !more.iter().any(is_tested) {
                narrowed.push(with(written, "headers", [own, more].concat().into()));
            }
        }
    }
    narrowed
}

/// Undoes [`divide`] for `service`. Rules that were not divided are left alone.
pub fn restore(rules: &mut Vec<Value>, service: &str) {
    restore_scaled(rules, service, &[]);
}

/// A rule that has no scale had the factor 1, or was stored with its weights multiplied by 100.
fn restore_scaled(rules: &mut Vec<Value>, service: &str, scales: &[Value]) {
    let ([stable, canary], mut scales) = (own_names(service), scales.to_vec());
    rules.retain_mut(|rule| {
        rename_in_paths(rule, &stable, service);
        let backends = list(&rule["backendRefs"]);
        let has = |name: &str| backends.iter().any(|it| it["name"] == name);
        let is_weighted = has(&canary);
        if !has(&stable) {
            return !is_weighted;
        }
        let mut merged: Vec<Value> = Vec::new();
        for backend in backends {
            if backend["name"] == *stable {
                merged.push(with(backend, "name", service.into()));
            } else if backend["name"] != *canary {
                merged.push(backend.clone());
            } else if let Some(own) = merged.iter_mut().rfind(|it| it["name"] == service) {
                *own = with(
                    own,
                    "weight",
                    weight(own).saturating_add(weight(backend)).into(),
                );
            }
        }
        if is_weighted {
            // The rules may have been reordered, or this one's matches edited.
            let own = scales
                .iter()
                .position(|it| it[0] == mark_of(rule))
                .or((!scales.is_empty()).then_some(0));
            let scale = own.and_then(|index| scales.remove(index)[1].as_u64());
            rescale(&mut merged, |factor| scale.unwrap_or(factor.div_ceil(100)));
        }
        *rule = with(rule, "backendRefs", merged.into());
        true
    });
}

/// Whether any rule leads to the stable or the canary Service that stands in for `service`.
pub fn lead_to_own(rules: &[Value], service: &str) -> bool {
    let mut restored = rules.to_vec();
    restore(&mut restored, service);
    restored != rules
}
