//! The warning for a template change that is allowed to take pods off nodes despite the hold.

use serde_json::{Value, json};

use crate::support::*;

const NONE: Value = Value::Null;

/// The warnings at the start of a hold, which must equal those in the middle of one.
fn warnings(field: &str, old: Value, new: Value) -> Vec<String> {
    let pointer = format!("/spec/template/spec/{field}");
    // The API server leaves out a field that has no value.
    let set = |object: Value, value: &Value| match value {
        Value::Null => object.with(&pointer, NONE).without(&pointer),
        _ => object.with(&pointer, value.clone()),
    };
    let [starting, continuing] = [idle(), held()].map(|base| {
        let base = base.with(ALLOW_NARROWING, "true");
        let before = set(base.clone(), &old);
        let after = set(base, &new).with(IMAGE, "agent:3");
        let response = review(&update(&before, &after));
        assert!(response.accepted, "{response:?}");
        response.warnings
    });
    assert_eq!(starting, continuing);
    starting
}

fn warns(field: &str, old: Value, new: Value) {
    let warning = warnings(field, old, new).concat();
    assert!(
        warning.contains(field) && warning.contains("A hold cannot stage this"),
        "{warning}"
    );
}

fn is_quiet(field: &str, old: Value, new: Value) {
    assert_eq!(warnings(field, old, new), [""; 0]);
}

/// A required node affinity, with one term on the zone for each operator and values.
fn zones(terms: &[(&str, &[&str])]) -> Value {
    let terms: Vec<Value> = terms
        .iter()
        .map(|(operator, values)| json!({"key": "zone", "operator": operator, "values": values}))
        .map(|requirement| json!({"matchExpressions": [requirement]}))
        .collect();
    json!({"nodeAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms},
    }})
}

cases!(warns {
    a_node_name: "nodeName", NONE, json!("node-1");
    a_new_selector_label: "nodeSelector", json!({"os": "linux"}), json!({"os": "linux", "gpu": "1"});
    a_changed_selector_value: "nodeSelector", json!({"zone": "a"}), json!({"zone": "b"});
    a_first_required_affinity: "affinity", NONE, zones(&[("In", &["a"])]);
    fewer_allowed_values: "affinity", zones(&[("In", &["a", "b"])]), zones(&[("In", &["a"])]);
    more_excluded_values: "affinity", zones(&[("NotIn", &["a"])]), zones(&[("NotIn", &["a", "b"])]);
    a_dropped_alternative:
        "affinity", zones(&[("In", &["a"]), ("In", &["b"])]), zones(&[("In", &["a"])]);
    a_dropped_toleration: "tolerations", json!([{"key": "gpu", "operator": "Exists"}]), NONE;
    a_toleration_limited_to_one_effect:
        "tolerations",
        json!([{"operator": "Exists"}]),
        json!([{"operator": "Exists", "effect": "NoSchedule"}]);
    a_higher_bound_on_a_taint: "tolerations", comparing("Gt", "5"), comparing("Gt", "6");
    the_other_side_of_a_bound: "tolerations", comparing("Gt", "5"), comparing("Lt", "5");
    a_bound_that_leaves_a_value_out: "tolerations", comparing("Equal", "5"), comparing("Gt", "5");
    a_toleration_limited_to_one_value:
        "tolerations", json!([{"key": "gpu", "operator": "Exists"}]), json!([{"key": "gpu"}]);
});

fn comparing(operator: &str, value: &str) -> Value {
    json!([{"key": "sla", "operator": operator, "value": value}])
}

cases!(is_quiet {
    a_lower_bound_on_a_taint: "tolerations", comparing("Gt", "5"), comparing("Gt", "4");
    a_bound_that_takes_a_value_in: "tolerations", comparing("Equal", "5"), comparing("Lt", "6");
    a_dropped_node_name: "nodeName", json!("node-1"), NONE;
    a_dropped_selector_label: "nodeSelector", json!({"os": "linux", "gpu": "1"}), json!({"os": "linux"});
    an_unchanged_affinity: "affinity", zones(&[("Gt", &["1"])]), zones(&[("Gt", &["1"])]);
    a_dropped_affinity: "affinity", zones(&[("In", &["a"])]), NONE;
    more_allowed_values: "affinity", zones(&[("In", &["a"])]), zones(&[("In", &["b", "a"])]);
    any_value_in_place_of_one: "affinity", zones(&[("In", &["a"])]), zones(&[("Exists", &[])]);
    a_mere_preference:
        "affinity", NONE, json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": []}});
    a_wider_toleration:
        "tolerations", json!([{"key": "gpu", "value": "1"}]), json!([{"operator": "Exists"}]);
    a_dropped_toleration_of_a_preference:
        "tolerations", json!([{"key": "gpu", "effect": "PreferNoSchedule"}]), NONE;
});
