//! Rebuilds a pod on another template, and keeps what admission has added to it.
//!
//! It is a three-way merge. The base is the template that the pod was made from; one side is the
//! stable template, and the other the pod as it reached us. Where both changed a field, the stable
//! template wins. The API server runs its defaults and its own plugins again afterwards.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use tranche_protocol::names::REVISION_LABEL;

/// With this label, Kubernetes counts a pod as updated whatever its hash.
pub const GENERATION_LABEL: &str = "pod-template-generation";

/// The fields that admission derives from another, which would not fit another value of it.
const DERIVED: [(&str, &str); 4] = [
    ("priority", "priorityClassName"),
    ("preemptionPolicy", "priorityClassName"),
    ("overhead", "runtimeClassName"),
    ("serviceAccount", "serviceAccountName"),
];

pub fn pod_from(stable: &Value, current: &Value, pod: &Value, hash: &str) -> Option<Value> {
    stable["spec"]["containers"].as_array()?;
    let mut pinned = pod.as_object()?.clone();
    let mut metadata = pod["metadata"].as_object()?.clone();
    for key in ["labels", "annotations"] {
        let field = |object: &'_ Value| object["metadata"][key].clone();
        put(
            &mut metadata,
            key,
            merge(key, &field(current), &field(stable), &field(pod)),
        );
    }
    let labels = metadata.get_mut("labels")?.as_object_mut()?;
    labels.insert(REVISION_LABEL.into(), hash.into());
    labels.remove(GENERATION_LABEL);

    let (base, ours, theirs) = (&current["spec"], &stable["spec"], &pod["spec"]);
    let Value::Object(mut spec) = merge_fields(base, ours, theirs) else {
        return None;
    };
    for (derived, source) in DERIVED {
        if base[source] != ours[source] {
            put(&mut spec, derived, ours[derived].clone());
        }
    }
    // The node was picked by the current template, and the pod must be able to land on it.
    put(&mut spec, "nodeSelector", theirs["nodeSelector"].clone());
    let affinity = spec
        .entry("affinity")
        .or_insert_with(|| Map::new().into())
        .as_object_mut()?;
    put(
        affinity,
        "nodeAffinity",
        theirs["affinity"]["nodeAffinity"].clone(),
    );

    pinned.insert("metadata".into(), metadata.into());
    pinned.insert("spec".into(), spec.into());
    Some(pinned.into())
}

fn put(object: &mut Map<String, Value>, key: &str, value: Value) {
    match value {
        Value::Null => object.remove(key),
        value => object.insert(key.into(), value),
    };
}

/// Merges the field `key`. Null stands for an absent field.
fn merge(key: &str, base: &Value, ours: &Value, theirs: &Value) -> Value {
    match (key, ours, theirs) {
        // A port's defaults depend on hostNetwork.
        ("ports", ..) => ours.clone(),
        ("tolerations", ..) => {
            let extra = items(ours)
                .iter()
                .filter(|item| !items(theirs).contains(item));
            items(theirs).iter().chain(extra).cloned().collect()
        }
        ("containers" | "initContainers", ..) => {
            merge_list(base, ours, theirs, "name", merge_fields)
        }
        _ if base == ours => theirs.clone(),
        // Requests are defaulted from limits, and a probe or a variable has one source only.
        ("resources" | "valueFrom" | "livenessProbe" | "readinessProbe" | "startupProbe", ..) => {
            ours.clone()
        }
        ("volumes" | "env" | "imagePullSecrets", ..) => {
            merge_list(base, ours, theirs, "name", merge_whole)
        }
        ("volumeMounts", ..) => merge_list(base, ours, theirs, "mountPath", merge_whole),
        (_, Value::Object(_) | Value::Null, Value::Object(_)) => merge_fields(base, ours, theirs),
        _ => ours.clone(),
    }
}

fn merge_fields(base: &Value, ours: &Value, theirs: &Value) -> Value {
    let keys: BTreeSet<_> = [ours, theirs]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(Map::keys)
        .collect();
    let mut merged = Map::new();
    for key in keys {
        put(
            &mut merged,
            key,
            merge(key, &base[key], &ours[key], &theirs[key]),
        );
    }
    if merged.is_empty() && ours.is_null() {
        Value::Null
    } else {
        merged.into()
    }
}

fn merge_whole(base: &Value, ours: &Value, theirs: &Value) -> Value {
    if base == ours { theirs } else { ours }.clone()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The stable template's items, with those that admission added in the places that it put them.
fn merge_list(
    base: &Value,
    ours: &Value,
    theirs: &Value,
    id: &str,
    merge_item: fn(&Value, &Value, &Value) -> Value,
) -> Value {
    fn find<'a>(list: &'a Value, id: &str, item: &Value) -> Option<&'a Value> {
        items(list).iter().find(|other| other[id] == item[id])
    }
    let own = |item: &Value| match (find(base, id, item), find(theirs, id, item)) {
        (Some(base), Some(theirs)) => merge_item(base, item, theirs),
        _ => item.clone(),
    };
    let added = |item: &&Value| find(base, id, item).is_none() && find(ours, id, item).is_none();
    let first_own = items(theirs)
        .iter()
        .position(|item| find(base, id, item).is_some());
    let (before, after) = items(theirs).split_at(first_own.unwrap_or(0));
    let kept = |part: &[Value]| part.iter().filter(added).cloned().collect::<Vec<_>>();
    let merged = [
        kept(before),
        items(ours).iter().map(own).collect(),
        kept(after),
    ]
    .concat();
    if merged.is_empty() {
        Value::Null
    } else {
        merged.into()
    }
}
