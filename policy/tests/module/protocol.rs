//! What Kubewarden expects of a module, and payloads that make no sense.

use serde_json::{Value, json};

use crate::support::*;

fn cannot_read_bytes(payload: &[u8], cause: &str) {
    assert_refused(call(payload), cause);
}

cases!(cannot_read_bytes {
    an_empty_payload: b"", "not JSON";
    a_truncated_payload: br#"{"request": {"object": "s3cret"#, "not JSON";
    a_payload_with_a_tail: br#"{"request": {}} s3cret"#, "not JSON";
    a_payload_that_is_not_utf8: b"{\"s3cret\": \"\xff\"}", "not JSON";
    a_payload_of_endless_arrays: "[".repeat(100_000).as_bytes(), "not JSON";
    a_payload_that_is_a_string: br#""s3cret""#, "request.operation has the wrong type";
    a_payload_without_a_request: b"{}", "request.operation is missing";
});

fn cannot_read(pointer: &str, value: Value, cause: &str) {
    let request = update(&held(), &held().with(RELEASE, MARKER)).with(pointer, value);
    assert_refused(review(&request), cause);
}

cases!(cannot_read {
    no_kind: "/kind", Value::Null, "request.kind is missing";
    no_object: "/object", Value::Null, "object is missing";
    an_update_without_an_old_object: "/oldObject", Value::Null, "oldObject is missing";
    an_object_that_is_a_string: "/object", json!("s3cret"), "object has the wrong type";
    no_template: "/object/spec/template", Value::Null, "spec.template is missing";
    annotations_that_are_a_list: "/object/metadata/annotations", json!(["s3cret"]), "metadata.annotations";
    a_strategy_that_is_a_string: "/object/spec/updateStrategy", json!("s3cret"), "spec.updateStrategy";
    a_generation_that_is_a_string: "/oldObject/metadata/generation", json!("s3cret"), "metadata.generation";
});

fn pointers(value: &Value, at: String, found: &mut Vec<String>) {
    for (key, member) in value.as_object().into_iter().flatten() {
        pointers(member, format!("{at}/{}", key.replace('/', "~1")), found);
    }
    found.push(at);
}

#[test]
fn no_value_in_any_field_crashes_the_module_or_is_quoted() {
    let owners = json!([{"fieldsV1": {"f:spec": {"f:updateStrategy": {"f:type": {}}}}}]);
    let new = idle()
        .with(IMAGE, "agent:3")
        .with(RELEASE, MARKER)
        .with(MANAGED, owners);
    let request = update(&held(), &new);
    let mut fields = Vec::new();
    pointers(&request, String::new(), &mut fields);

    for field in fields {
        for value in [
            Value::Null,
            json!("s3cret"),
            json!(-1.5),
            json!(["s3cret"]),
            json!({}),
        ] {
            let response = call(payload(&request.clone().with(&field, value)).as_bytes());
            let said = response.message.unwrap_or_default() + &response.warnings.concat();
            assert!(response.accepted || !said.is_empty(), "{field}");
            assert!(!said.contains("s3cret"), "{field}: {said}");
        }
    }
}

fn judges_settings(settings: &str, fault: Option<&str>) {
    let response = POLICY
        .call("validate_settings", settings.as_bytes())
        .unwrap();
    let response: Value = serde_json::from_slice(&response).unwrap();
    assert_eq!(response["valid"], fault.is_none(), "{response}");
    let message = response["message"].as_str().unwrap_or_default();
    assert!(message.contains(fault.unwrap_or_default()), "{message}");
}

cases!(judges_settings {
    empty_settings_are_valid: "{}", None;
    null_settings_are_valid: "null", None;
    absent_settings_are_valid: "", None;
    unknown_settings_are_named: r#"{"mode": 1, "kinds": []}"#, Some("kinds, mode");
    both_flags_are_known: r#"{"pinStable": false, "leaveStatefulSetHistory": true}"#, None;
    a_flag_must_be_a_boolean: r#"{"leaveStatefulSetHistory": 1}"#, Some("leaveStatefulSetHistory must be true");
    settings_must_be_an_object: "[]", Some("must be an object");
});

#[test]
fn the_module_speaks_protocol_v1() {
    assert_eq!(POLICY.call("protocol_version", b"").unwrap(), br#""v1""#);
}

#[test]
fn the_module_carries_metadata_yml() {
    let metadata: Value = serde_saphyr::from_str(include_str!("../../../metadata.yml")).unwrap();
    assert_eq!(metadata["mutating"], true);
    assert_eq!(
        metadata["annotations"]["io.kubewarden.policy.version"],
        env!("CARGO_PKG_VERSION")
    );
    assert_eq!(*POLICY.metadata(), metadata.with("/protocolVersion", "v1"));
}

#[test]
fn the_module_stays_within_600_kib() {
    let size = std::fs::metadata(tranche_policy_host::module_path())
        .expect("run make policy")
        .len();
    assert!(size <= 600 * 1024, "{size} bytes");
}
