//! Field ownership on a workload, so that the user's next apply never conflicts with Tranche.

use serde_json::{Value, json};
use tranche_protocol::{names, owners};

pub(crate) fn entries(workload: &Value) -> &[Value] {
    workload["metadata"]["managedFields"]
        .as_array()
        .map_or(&[], Vec::as_slice)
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

fn note(workload: &Value) -> Option<&str> {
    workload["metadata"]["annotations"][names::OWNERS].as_str()
}

pub(crate) fn owes_handover(workload: &Value) -> bool {
    entries(workload).iter().any(owners::is_revert)
}

/// The merge patch that hands over the fields of a revert which the policy did not see.
pub fn handover(workload: &Value) -> Value {
    let mut entries = owners::hand_over(entries(workload).to_vec(), note(workload));
    if entries.is_empty() {
        // The API server ignores an empty `managedFields` list. A list of one empty entry clears the field.
        entries.push(json!({}));
    }
    let version = &workload["metadata"]["resourceVersion"];
    json!({"metadata": {"resourceVersion": version, "managedFields": entries, "annotations": {names::OWNERS: null}}})
}
