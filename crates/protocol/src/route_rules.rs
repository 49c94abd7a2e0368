//! Rewrites a route's `spec.rules` during a release. The rewrite is reversible, so the original rules are not saved.
//!
//! The route's `tranche.dev/traffic` annotation has a share for each Service that is being released, such as
//! `{"web": {"weight": 5, "matches": []}}`. A null share means that the rewrite for that Service is to be undone.

use serde_json::{Map, Value};

use crate::text::digest;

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
pub fn rewrite(rules: &mut Vec<Value>, namespace: &str, earlier: &Shares, shares: &Shares) {
    for service in earlier.keys().rev().chain(shares.keys().rev()) {
        restore(rules, service);
    }
    for (service, share) in shares.iter().filter(|(_, share)| !share.is_null()) {
        divide(rules, namespace, service, share);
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

/// Replaces `service` in `rules` with its stable and canary Services, as `share` asks.
///
/// A nonzero `weight` share scales a rule's weights by 100. With a 5% share, `web` at weight 1 becomes
/// stable at 95 and canary at 5, and another backend at weight 1 gets 100. A share with `matches`
/// instead adds a copy of the rule that sends the matching requests to the canary.
///
/// An Ingress is only pointed at the stable Service, because the canary's share is in a second Ingress.
fn divide(rules: &mut Vec<Value>, namespace: &str, service: &str, share: &Value) {
    let [stable, canary] = own_names(service);
    let is_ours = |backend: &Value| {
        let is =
            |field: &str, default: &str| backend[field].as_str().is_none_or(|it| it == default);
        backend["name"] == service
            && is("kind", "Service")
            && is("group", "")
            && is("namespace", namespace)
    };
    let matches = list(&share["matches"]);
    let percent = share["weight"]
        .as_u64()
        .filter(|_| matches.is_empty())
        .unwrap_or(0)
        .min(100);
    let mut added = Vec::new();
    for rule in rules.iter_mut() {
        rename_in_paths(rule, service, &stable);
        let backends = list(&rule["backendRefs"]);
        if !backends.iter().any(is_ours) {
            continue;
        }
        let through = |backend: &Value, name: &str| match is_ours(backend) {
            true => with(backend, "name", name.into()),
            false => backend.clone(),
        };
        let narrowed = narrow(list(&rule["matches"]), matches);
        if !narrowed.is_empty() {
            let to_canary = backends.iter().map(|it| through(it, &canary)).collect();
            // The copy drops its `name`, because rule names must be unique.
            let copy = with(&with(rule, "name", Value::Null), "matches", narrowed.into());
            added.push(with(&copy, "backendRefs", to_canary));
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
        *rule = with(rule, "backendRefs", divided.into());
    }
    rules.append(&mut added);
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Combines each of a rule's matches with the headers of each of the step's matches. A pair is skipped
/// if the rule's match already tests one of those headers.
fn narrow(of_rule: &[Value], of_step: &[Value]) -> Vec<Value> {
    let any = [Value::Object(Map::new())];
    let mut narrowed = Vec::new();
    for written in if of_rule.is_empty() { &any } else { of_rule } {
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
    let [stable, canary] = own_names(service);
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
        for backend in merged.iter_mut().filter(|_| is_weighted) {
            *backend = with(backend, "weight", weight(backend).div_ceil(100).into());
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
