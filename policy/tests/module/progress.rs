//! The condition that the policy keeps in a workload's status.

use serde_json::{Value, json};

use crate::support::*;

/// The conditions that are stored in place of the `written` ones, if they differ. Nothing else may.
fn conditions_after(stored: &Value, written: Value) -> Option<Value> {
    let with = |conditions: Value| {
        stored
            .clone()
            .with("/status", json!({"conditions": conditions}))
    };
    let request = update(stored, &with(written)).with("/subResource", "status");
    let mutated = call(payload(&request).as_bytes()).mutated_object?;
    let conditions = mutated["status"]["conditions"].clone();
    assert_eq!(mutated, with(conditions.clone()));
    Some(conditions)
}

#[test]
fn a_held_workload_is_reconciling_beside_kubernetes_own_conditions_until_its_hold_ends() {
    let own = json!({"type": "Available", "status": "True"});

    let during = conditions_after(&held_stateful_set(), json!([own])).unwrap();

    assert_eq!(
        (&during[0], &during[1]["type"], &during[1]["status"]),
        (&own, &json!("Reconciling"), &json!("True"))
    );
    assert_eq!(conditions_after(&held_stateful_set(), during.clone()), None);
    assert_eq!(
        conditions_after(&idle_stateful_set(), during),
        Some(json!([own]))
    );
}

#[test]
fn a_status_that_cannot_be_read_is_admitted_as_it_is() {
    assert_eq!(conditions_after(&held(), json!("text")), None);
}
