//! The API server's calls to the real policy. Only the chart's match conditions are modelled.

use serde_json::{Value, json};
use tranche_planner::objects::Node;
use tranche_protocol::placement::Fit;
use tranche_protocol::{names, stamp};

use super::api::Api;
use super::manifest::ZONE;

/// The policy refused a write, or was needed and is down.
pub(super) struct Refused(pub String);

/// How a write was sent.
#[derive(Clone, Copy)]
pub(super) struct Sender {
    pub manager: &'static str,
    /// Whether it sent the whole object, and not a patch.
    pub whole: bool,
}

/// The object to store for a write to the workload.
pub(super) fn admit(
    api: &Api,
    old: Option<&Value>,
    new: Value,
    sender: Sender,
) -> Result<Value, Refused> {
    let labelled = |object: &Value| !object["metadata"]["labels"][names::ROLLOUT_LABEL].is_null();
    let fails_closed = (labelled(&new) || old.is_some_and(labelled)) && has_work(old, &new, sender);
    let fails_open =
        old.is_some_and(|old| labelled(old) && (!labelled(&new) || lowers_the_limit(old, &new)));
    match api.policy_down {
        true if fails_closed => return Err(Refused("the policy server is down".into())),
        false if fails_closed || fails_open => {}
        _ => return Ok(new),
    }
    let options = if sender.whole {
        "UpdateOptions"
    } else {
        "PatchOptions"
    };
    let payload = json!({"settings": {}, "request": {
        "operation": if old.is_some() { "UPDATE" } else { "CREATE" },
        "kind": {"group": "apps", "version": "v1", "kind": new["kind"]},
        "options": {"kind": options, "fieldManager": sender.manager},
        "oldObject": old,
        "object": new,
    }});
    Ok(call(&payload, &|_, _| None)?.unwrap_or(new))
}

/// The policy against narrowing, which sees the object as it would be stored.
pub(super) fn validate(api: &Api, old: &Value, new: &Value, sender: Sender) -> Result<(), Refused> {
    let either = |pointer: [&str; 2]| {
        [old, new]
            .iter()
            .any(|it| !it["metadata"][pointer[0]][pointer[1]].is_null())
    };
    let selector = |object: &Value| object["spec"]["template"]["spec"]["nodeSelector"].clone();
    if selector(old) == selector(new)
        || sender.manager == names::REVERT_MANAGER
        || !either(["labels", names::ROLLOUT_LABEL])
        || either(["annotations", names::ALLOW_NARROWING])
    {
        return Ok(());
    }
    if api.policy_down {
        return Err(Refused("the policy server is down".into()));
    }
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
    let listed = |node: &Node| {
        let taints = node
            .taints
            .iter()
            .map(|it| json!({"key": it.key, "effect": it.effect}));
        json!({"metadata": {"name": node.name, "labels": {ZONE: node.labels.get(ZONE)}}, "spec": {"taints": Vec::from_iter(taints)}})
    };
    let read = |operation: &str, _: &Value| match operation {
        "get_resource" => serde_json::to_vec(&old).ok(),
        _ => serde_json::to_vec(&json!({"items": Vec::from_iter(api.nodes.values().map(listed))}))
            .ok(),
    };
    call(&payload, &read).map(drop)
}

/// The chart's match condition for the hold.
fn has_work(old: Option<&Value>, new: &Value, sender: Sender) -> bool {
    let markers = [
        names::RELEASE_MARKER,
        names::PARTITION_MARKER,
        names::STAMP_MARKER,
        names::PROBE_MARKER,
    ];
    let annotation =
        |object: &Value, key: &str| object["metadata"]["annotations"].get(key).cloned();
    let marked = markers
        .iter()
        .any(|marker| annotation(new, marker).is_some());
    let hold = annotation(new, names::HOLD);
    let Some(old) = old.filter(|_| !marked) else {
        return marked || hold.is_some();
    };
    let changed = |field: &str| old["spec"][field] != new["spec"][field];
    let is_stamped = |object: &Value| !stamp::read(&object["spec"]["template"]).is_empty();
    let is_guarded = |object| annotation(object, names::GUARD).is_some();
    match hold {
        hold if hold != annotation(old, names::HOLD) => true,
        _ if is_guarded(old) && !is_guarded(new) && sender.manager != names::MANAGER => true,
        None => changed("template"),
        Some(_) => {
            old["metadata"]["labels"] != new["metadata"]["labels"]
                || ["updateStrategy", "strategy", "paused"]
                    .into_iter()
                    .any(changed)
                || (new["kind"] == "StatefulSet"
                    || is_guarded(old)
                    || is_guarded(new)
                    || is_stamped(old) && !is_stamped(new))
                    && changed("template")
                    && sender.manager != names::REVERT_MANAGER
        }
    }
}

/// The chart's match condition for the history of a held workload.
fn lowers_the_limit(old: &Value, new: &Value) -> bool {
    let limit = |object: &Value| {
        object["spec"]["revisionHistoryLimit"]
            .as_u64()
            .unwrap_or(10)
    };
    old["metadata"]["annotations"][names::HOLD]
        .as_str()
        .is_some_and(|hold| {
            limit(old) != limit(new) && (limit(new) < 10 || hold.contains("revisionHistoryLimit"))
        })
}

/// The revision that a DaemonSet's new pod on `node` gets. Pinning fails open.
pub(super) fn pod_revision(api: &Api, node: &str) -> String {
    let asked = &api.manifest.image.name;
    let held = api
        .workload
        .as_ref()
        .filter(|workload| workload.hold.is_some());
    let Some(workload) = held.filter(|_| api.pinning && !api.policy_down) else {
        return asked.clone();
    };
    let owner = json!([{"kind": "DaemonSet", "name": workload.name, "uid": workload.uid, "controller": true}]);
    let mut pod = api.object["spec"]["template"].clone();
    pod["metadata"] = json!({"labels": {names::REVISION_LABEL: asked}, "ownerReferences": owner});
    let required = json!({"nodeSelectorTerms": [{"matchFields": [{"values": [node]}]}]});
    pod["spec"]["affinity"] =
        json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}});
    let request = json!({"operation": "CREATE", "kind": {"kind": "Pod"}, "namespace": api.names.namespace, "object": pod});
    let read = |query: &Value| {
        let name = query["name"].as_str()?;
        match query["kind"].as_str()? {
            "DaemonSet" => Some(api.object.clone()),
            "Rollout" => api
                .rollouts
                .get(name)
                .map(|it| json!({"spec": it.spec, "status": it.status})),
            _ => {
                let mut owned = api
                    .revisions
                    .iter()
                    .filter(|it| it.owner.as_ref() == Some(&workload.uid));
                let revision = owned.find(|it| name == format!("{}-{}", workload.name, it.hash))?;
                let template = revision.template.to_value().ok()?;
                Some(
                    json!({"metadata": {"ownerReferences": owner}, "data": {"spec": {"template": template}}}),
                )
            }
        }
    };
    let pinned = call(
        &json!({"settings": {"pinStable": true}, "request": request}),
        &|_, query| serde_json::to_vec(&read(query)?).ok(),
    );
    let pinned = pinned.ok().flatten().unwrap_or_default();
    let Some(label) = pinned["metadata"]["labels"][names::REVISION_LABEL].as_str() else {
        return asked.clone();
    };
    // The model knows a pod by its revision alone, so that must be what it runs.
    let revision =
        read(&json!({"name": format!("{}-{label}", workload.name), "kind": "ControllerRevision"}));
    assert_eq!(
        pinned["spec"]["containers"][0]["image"],
        revision.unwrap_or_default()["data"]["spec"]["template"]["spec"]["containers"][0]["image"],
        "the image of a pod that is pinned to {label}"
    );
    label.into()
}

/// A pod as the pod policy leaves it.
pub(super) fn staged_pod(api: &Api, pod: Value) -> Value {
    let request = json!({"operation": "CREATE", "kind": {"kind": "Pod"}, "object": pod});
    let payload = json!({"settings": {"stageConfig": true}, "request": request});
    let staged = (!api.policy_down).then(|| call(&payload, &|_, _| None).ok()?);
    staged.flatten().unwrap_or(pod)
}

/// The object as the policy changed it, if it did.
fn call(payload: &Value, read: tranche_policy::Reader<'_>) -> Result<Option<Value>, Refused> {
    let payload = payload.to_string();
    let decision = serde_json::to_vec(&tranche_policy::validate(payload.as_bytes(), read));
    let decision = decision.and_then(|text| serde_json::from_slice::<Value>(&text));
    let mut decision = decision.map_err(|error| Refused(error.to_string()))?;
    match decision["accepted"] == true {
        true => Ok(decision.get_mut("mutated_object").map(Value::take)),
        false => Err(Refused(decision["message"].to_string())),
    }
}
