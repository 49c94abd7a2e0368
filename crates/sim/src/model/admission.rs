//! Admission of a workload or a route: the chart's match conditions, and the calls to the real policy.

use serde_json::{Value, json};
use tranche_planner::objects::Node;
use tranche_protocol::names;
use tranche_protocol::placement::Fit;

use super::api::Api;
use super::chart::{self, Request};

/// A write was refused, or needed the policy while it is down.
pub(super) struct Refused(pub String);

/// The object to store for a write to the workload by this field manager.
pub(super) fn admit_workload(api: &mut Api, new: Value, manager: &str) -> Result<Value, Refused> {
    let old = api.workload.is_some().then_some(&api.object);
    if old.is_none() && api.stages_first_installs {
        return Ok(stage_first_install(api, new));
    }
    let labelled = |object: &Value| !object["metadata"]["labels"][names::ROLLOUT_LABEL].is_null();
    if !labelled(&new) && !old.is_some_and(labelled) {
        return Ok(new);
    }
    let (held, kept);
    let mut request = Request::new(old, &new, manager);
    held = match request.satisfies(&chart::HOLD) {
        true => mutate(api, "apps", old, &new, manager)?,
        false => None,
    };
    let Some(old) = old else {
        return Ok(held.as_ref().unwrap_or(&new).clone());
    };

    let held = held
        .as_ref()
        .inspect(|it| request.mutate(it))
        .unwrap_or(&new);
    kept = match !api.policy_down && request.satisfies(&chart::KEEP_LABEL_AND_HISTORY) {
        true => mutate(api, "apps", Some(old), held, manager)?,
        false => None,
    };
    let admitted = kept
        .as_ref()
        .inspect(|it| request.mutate(it))
        .unwrap_or(held);
    if !request.satisfies(&chart::IS_HELD) {
        api.notes.push("unheld change refused");
        return Err(Refused(
            "this write changes the pod template and is not held".into(),
        ));
    }
    if request.satisfies(&chart::LOOSENS_HOLD) {
        return Err(Refused("this write undoes the hold".into()));
    }
    if request.satisfies(&chart::LOSES_LABEL) {
        api.notes.push("loss of the label refused");
        return Err(Refused("this write lacks the label".into()));
    }
    if new["kind"] == "DaemonSet" && request.satisfies(&chart::NARROWING) {
        refuse_narrowing(api, old, admitted)
            .inspect_err(|_| api.notes.push("narrowing refused"))?;
    }
    Ok(admitted.clone())
}

/// The object to store for a write to an HTTPRoute or an Ingress.
pub(super) fn admit_route(
    api: &Api,
    old: Option<&Value>,
    new: Value,
    manager: &str,
) -> Result<Value, Refused> {
    if !Request::new(old, &new, manager).satisfies(&chart::ROUTES) {
        return Ok(new);
    }
    let group = new["apiVersion"]
        .as_str()
        .and_then(|it| it.split('/').next());
    Ok(mutate(api, group.unwrap_or_default(), old, &new, manager)?.unwrap_or(new))
}

fn mutate(
    api: &Api,
    group: &str,
    old: Option<&Value>,
    new: &Value,
    manager: &str,
) -> Result<Option<Value>, Refused> {
    let payload = json!({"settings": {}, "request": {
        "operation": if old.is_some() { "UPDATE" } else { "CREATE" },
        "kind": {"group": group, "version": "v1", "kind": new["kind"]},
        "namespace": api.names.namespace,
        "options": {"fieldManager": manager},
        "oldObject": old,
        "object": new,
    }});
    call(api, &payload, &|_, _| None)
}

/// The policy against narrowing, which sees the object as it would be stored.
fn refuse_narrowing(api: &Api, old: &Value, new: &Value) -> Result<(), Refused> {
    let lingers = |node: &&Node| {
        !api.pods_on(&node.name).is_empty()
            && api
                .workload
                .iter()
                .any(|it| it.placement.fit(*node) != Fit::Wanted)
    };
    let mut old = old.clone();
    old["metadata"]["namespace"] = api.names.namespace.as_str().into();
    old["status"] = json!({"numberMisscheduled": api.nodes.values().filter(lingers).count()});
    let payload = json!({"settings": {"refuseNarrowing": true}, "request": {
    "operation": "UPDATE",
    "kind": {"group": "apps", "version": "v1", "kind": new["kind"]},
    "oldObject": old,
    "object": new,
    }});
    let read = |operation: &str, _: &Value| match operation {
        "get_resource" => serde_json::to_vec(&old).ok(),
        _ => {
            serde_json::to_vec(&json!({"items": Vec::from_iter(api.nodes.values().map(node_json))}))
                .ok()
        }
    };
    call(api, &payload, &read).map(drop)
}

/// A node as the policy reads it.
pub(super) fn node_json(node: &Node) -> Value {
    let taints = node
        .taints
        .iter()
        .map(|it| json!({"key": it.key, "value": it.value, "effect": it.effect}));
    let ready = match (node.ready, &node.complaint) {
        (true, _) => "True",
        (false, Some(_)) => "False",
        (false, None) => "Unknown",
    };
    json!({
        "metadata": {"name": node.name, "labels": Value::from_iter(node.labels.iter())},
        "spec": {"taints": Vec::from_iter(taints)},
        "status": {"conditions": [{"type": "Ready", "status": ready}]},
    })
}

/// The policy for a new DaemonSet, which fails open.
fn stage_first_install(api: &Api, new: Value) -> Value {
    let payload = json!({"settings": {"firstInstall": true}, "request": {
        "operation": "CREATE",
        "kind": {"group": "apps", "version": "v1", "kind": new["kind"]},
        "namespace": api.names.namespace,
        "object": new,
    }});
    let read = |_: &str, query: &Value| {
        let found = match query["kind"].as_str()? {
            "Namespace" => json!({}),
            "Rollout" => json!({"spec": api.rollouts.get(query["name"].as_str()?)?.spec}),
            _ => {
                json!({"items": [{"spec": {"firstInstall": {}}, "status": {"stagesFirstInstalls": true}}]})
            }
        };
        serde_json::to_vec(&found).ok()
    };
    call(api, &payload, &read).ok().flatten().unwrap_or(new)
}

/// The object as the policy changed it, if it did.
pub(super) fn call(
    api: &Api,
    payload: &Value,
    read: tranche_policy::Reader<'_>,
) -> Result<Option<Value>, Refused> {
    if api.policy_down {
        return Err(Refused("the policy server is down".into()));
    }
    let mut decision = (api.product.policy)(payload, read);
    match decision["accepted"] == true {
        true => Ok(decision.get_mut("mutated_object").map(Value::take)),
        false => Err(Refused(decision["message"].to_string())),
    }
}
