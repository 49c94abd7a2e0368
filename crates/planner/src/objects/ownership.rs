//! Field ownership on a workload, so that the user's next apply never conflicts with Tranche.

use serde_json::{Value, json};
use tranche_protocol::{names, stamp};

fn entries(workload: &Value) -> &[Value] {
    workload["metadata"]["managedFields"]
        .as_array()
        .map_or(&[], Vec::as_slice)
}

fn is_revert(entry: &Value) -> bool {
    entry["manager"] == names::REVERT_MANAGER || entry["manager"] == names::UNDO_MANAGER
}

pub(crate) fn user_owns_label(workload: &Value) -> bool {
    let label = format!("f:{}", names::ROLLOUT_LABEL);
    let owns = |entry: &Value| {
        entry["fieldsV1"]["f:metadata"]["f:labels"]
            .get(&label)
            .is_some()
    };
    entries(workload)
        .iter()
        .any(|entry| entry["manager"] != names::MANAGER && owns(entry))
}

pub(crate) fn owes_handover(workload: &Value) -> bool {
    entries(workload).iter().any(is_revert)
}

/// The merge patch that moves the `managedFields` of a revert to the field manager that applies the template.
///
/// Dropping the revert's entry would also prevent conflicts. But a field that the revert brought back would
/// then have no manager, and no later apply could remove it.
pub fn handover(workload: &Value) -> Value {
    let (reverts, mut others): (Vec<_>, Vec<_>) =
        entries(workload).iter().cloned().partition(is_revert);
    let share = |entry: &Value| size(&entry["fieldsV1"]["f:spec"]["f:template"]);
    // Prefer a manager that server-side applied the containers, so that one that applied a lone field gets
    // no preference. Among equals, take the manager that owns the most template fields.
    let rank = |entry: &Value| {
        let containers = entry["fieldsV1"].pointer("/f:spec/f:template/f:spec/f:containers");
        (
            entry["operation"] == "Apply" && containers.is_some(),
            share(entry),
        )
    };
    if let Some(applier) = others
        .iter_mut()
        .filter(|entry| share(entry) > 0)
        .max_by_key(|entry| rank(entry))
    {
        for revert in &reverts {
            if let Some(fields) = applier.get_mut("fieldsV1") {
                let spec = revert["fieldsV1"]
                    .get("f:spec")
                    .cloned()
                    .unwrap_or(json!({}));
                unite(fields, &json!({"f:spec": without_stamp(spec)}));
            }
        }
    }
    if others.is_empty() {
        // The API server ignores an empty `managedFields` list. A list of one empty entry clears the field.
        others.push(json!({}));
    }
    json!({"metadata": {"resourceVersion": workload["metadata"]["resourceVersion"], "managedFields": others}})
}

/// Removes the stamp's label and annotation from a set of managed fields. An applier that owned the stamp
/// would remove it with its next apply.
fn without_stamp(mut spec: Value) -> Value {
    if let Some(Value::Object(metadata)) = spec.pointer_mut("/f:template/f:metadata") {
        for [map, key] in stamp::PLACES {
            let map = format!("f:{map}");
            if let Some(Value::Object(fields)) = metadata.get_mut(&map)
                && fields.remove(&format!("f:{key}")).is_some()
                && fields.keys().all(|field| field == ".")
            {
                metadata.remove(&map);
            }
        }
        if metadata.is_empty()
            && let Some(Value::Object(template)) = spec.get_mut("f:template")
        {
            template.remove("f:metadata");
        }
    }
    spec
}

fn size(fields: &Value) -> usize {
    fields.as_object().map_or(0, |fields| {
        fields.values().map(|inner| 1 + size(inner)).sum()
    })
}

fn unite(into: &mut Value, fields: &Value) {
    if let (Some(into), Some(fields)) = (into.as_object_mut(), fields.as_object()) {
        for (key, inner) in fields {
            unite(into.entry(key).or_insert_with(|| json!({})), inner);
        }
    }
}
