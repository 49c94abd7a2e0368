//! The stamp on a template, and the pods that it points at snapshots.

use serde_json::{Value, json};
use tranche_protocol::text::digest;

use crate::support::*;

const ONE: &str = r#"{"settings":"one"}"#;
const TWO: &str = r#"{"settings":"two"}"#;

fn asking(object: Value, stamp: &str) -> Value {
    object.with(STAMP, format!("{MARKER}/{stamp}"))
}

/// With the stamp that the policy itself writes.
fn stamped(object: Value) -> Value {
    let template = stored(&update(&idle(), &asking(idle(), ONE)))["spec"]["template"].take();
    object.with("/spec/template", template)
}

/// As a template was stamped in format 2.
fn labelled(object: Value) -> Value {
    stamped(object).with(DIGEST, digest(ONE))
}

#[test]
fn a_marker_stamps_the_template_and_holds_that_change() {
    let after = stored(&update(&idle(), &asking(idle(), ONE)));

    assert_eq!(after.pointer(SNAPSHOTS), Some(&json!(ONE)));
    assert_eq!(after.pointer(DIGEST), None);
    assert_eq!(
        (after.pointer(HOLD), after.pointer(STAMP)),
        (held().pointer(HOLD), None)
    );
}

cases!(stores {
    a_stale_marker_is_dropped: update(&idle(), &idle().with(STAMP, format!("6f1c/3/{ONE}"))), idle();
    a_marker_for_a_later_generation_is_dropped: update(&idle(), &idle().with(STAMP, format!("{MARKER}0/{ONE}"))), idle();
    an_unreadable_marker_is_dropped: update(&idle(), &asking(idle(), "[1]")), idle();
    a_marker_beside_another_change_is_dropped: update(&idle(), &asking(idle(), ONE).with(IMAGE, "agent:2")), held();
    a_write_that_only_lacks_the_stamp_changes_nothing: update(&stamped(idle()), &idle()), stamped(idle());
    a_write_that_lacks_half_of_it_changes_nothing: update(&labelled(idle()), &stamped(idle())), labelled(idle());
    a_write_that_lacks_both_halves_changes_nothing: update(&labelled(idle()), &idle()), labelled(idle());
    a_marker_keeps_the_label_up_to_date:
        update(&labelled(idle()), &asking(labelled(idle()), TWO)), held().with("/spec/template", labelled(idle())["spec"]["template"].clone()).with(SNAPSHOTS, TWO).with(DIGEST, digest(TWO));
    a_new_image_keeps_the_stamp: update(&stamped(idle()), &idle().with(IMAGE, "agent:2")), stamped(held()).with(IMAGE, "agent:2");
    an_empty_marker_removes_it_under_a_hold:
        update(&stamped(idle()), &asking(stamped(idle()), "{}")), held().with("/spec/template", idle()["spec"]["template"].clone());
    a_create_loses_it: create(&stamped(idle())), idle();
});

cases!(leaves_alone {
    a_revert_may_drop_it: by("tranche-revert", update(&stamped(held()), &held()));
});

fn pod(name: &str) -> Value {
    let container = json!({
        "name": "settings",
        "envFrom": [{"configMapRef": {"name": name}}, {"secretRef": {"name": "settings"}}],
        "env": [{"name": "settings", "value": "configMap"}, {"name": "A", "valueFrom": {"configMapKeyRef": {"name": name, "key": "a"}}}],
    });
    json!({
        "metadata": {"annotations": {"tranche.dev/snapshots": ONE}},
        "spec": {"initContainers": [container], "containers": [container], "volumes": [
            {"name": "settings", "configMap": {"name": name, "optional": true, "fieldFromTheFuture": 1}},
            {"name": "b", "projected": {"sources": [{"configMap": {"name": name}}, {"configMap": {"name": "kube-root-ca.crt"}}]}},
        ]},
    })
}

/// The host offers no look-up here, so this also shows that none is needed.
fn admit(pod: &Value) -> Option<Value> {
    let request = json!({"operation": "CREATE", "kind": {"kind": "Pod"}, "object": pod});
    let response = call(
        json!({"settings": {"stageConfig": true}, "request": request})
            .to_string()
            .as_bytes(),
    );
    assert!(response.accepted);
    response.mutated_object
}

#[test]
fn every_reference_to_a_staged_config_map_is_rewritten_once_and_nothing_else() {
    let staged = pod("one").with("/metadata/labels", json!({"tranche.dev/staged": "true"}));

    assert_eq!(admit(&pod("settings")), Some(staged.clone()));
    assert_eq!(admit(&staged), Some(staged));
}

#[test]
fn a_pod_that_cannot_be_read_is_admitted_as_it_is() {
    let stamp = "/metadata/annotations/tranche.dev~1snapshots";
    for pod in [
        pod("settings").without(stamp),
        pod("settings").with(stamp, "{"),
        json!("text"),
    ] {
        assert_eq!(admit(&pod), None);
    }
}

#[test]
fn a_secret_and_an_included_config_map_are_rewritten_apart_from_others_of_their_name() {
    let stamp = r#"{"api/agent":"included","secret/settings":"copy"}"#;
    let pod = |secret: &str, included: &str| {
        let container = json!({
            "name": "agent",
            "command": ["agent", format!("--source=config-map:{included}"), "--secret=settings"],
            "args": ["--map", included, "--dir=/etc/agent"],
            "envFrom": [{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": secret}}, {"configMapRef": {"name": included}}],
            "env": [{"name": "MAP", "value": included}, {"name": "A", "valueFrom": {"secretKeyRef": {"name": secret, "key": "a"}}}],
        });
        let volumes = json!([{"secret": {"secretName": secret}}, {"projected": {"sources": [{"secret": {"name": secret}}]}}]);
        let spec = json!({"containers": [container], "volumes": volumes, "imagePullSecrets": [{"name": "settings"}]});
        json!({"metadata": {"annotations": {"tranche.dev/snapshots": stamp}}, "spec": spec})
    };
    let staged =
        pod("copy", "included").with("/metadata/labels", json!({"tranche.dev/staged": "true"}));

    assert_eq!(admit(&pod("settings", "agent")), Some(staged.clone()));
    assert_eq!(admit(&staged), Some(staged));
}
