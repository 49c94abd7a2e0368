//! When a hold starts, and what it survives.

use serde_json::{Value, json};

use crate::support::*;

const UNKNOWN: &str = "/spec/template/spec/fieldFromTheFuture";

fn new_image() -> Value {
    idle().with(IMAGE, "agent:2")
}

cases!(leaves_alone {
    a_create_is_never_held: create(&idle());
    an_edit_outside_the_template_is_not_held:
        update(&idle(), &idle().with("/spec/minReadySeconds", 5));
    opting_in_starts_no_hold: update(&idle().without(LABEL), &idle());
    an_idle_workload_can_opt_out: by("kubectl-label", update(&idle(), &idle().without(LABEL)));
    a_workload_without_the_label_is_not_held:
        update(&idle().without(LABEL), &new_image().without(LABEL));
    a_second_template_change_keeps_the_saved_strategy:
        update(&held(), &held().with(IMAGE, "agent:3"));
    a_held_workload_can_pass_to_another_rollout: update(&held(), &held().with(LABEL, "other"));
    a_delete_passes:
        update(&held(), &Value::Null).with("/operation", "DELETE");
    a_subresource_passes: update(&idle(), &new_image()).with("/subResource", "status");
    another_kind_passes_whatever_its_shape:
        update(&idle(), &json!({"spec": "text"})).with("/kind/kind", "ReplicaSet");
    a_daemon_set_of_another_group_passes:
        update(&idle(), &new_image()).with("/kind/group", "apps.kruise.io");
});

cases!(stores {
    a_template_change_is_held: update(&idle(), &new_image()), held();
    a_write_that_opts_in_is_held: update(&idle().without(LABEL), &new_image()), held();
    a_write_that_drops_the_label_is_held_and_keeps_it:
        update(&idle(), &new_image().without(LABEL)), held();
    missing_maps_are_created:
        update(&idle(), &new_image().without("/metadata/labels").with("/metadata/annotations", Value::Null)),
        held().without("/metadata/labels/app").without("/metadata/annotations/team");
    the_strategy_of_the_same_write_is_the_one_saved:
        update(&idle(), &new_image().with(TYPE, "OnDelete")), held().holding("OnDelete");
    a_change_in_an_unknown_field_is_held_and_survives:
        update(&idle().with(UNKNOWN, json!([u64::MAX - 1])), &idle().with(UNKNOWN, json!([u64::MAX]))),
        idle().with(UNKNOWN, json!([u64::MAX])).holding("RollingUpdate");
    unknown_fields_beside_the_edited_ones_survive:
        update(&idle(), &new_image().with("/spec/updateStrategy/next", 1.5).with("/next", "é\n")),
        held().with("/spec/updateStrategy/next", 1.5).with("/next", "é\n");

    applying_the_manifest_again_keeps_the_hold: update(&held(), &new_image().without(LABEL)), held();
    a_second_manifest_keeps_the_saved_strategy:
        update(&held(), &idle().with(IMAGE, "agent:3")), held().with(IMAGE, "agent:3");
    the_annotation_cannot_be_dropped: update(&held(), &held().without(HOLD)), held();
    the_annotation_cannot_be_edited: update(&held(), &held().holding("OnDelete")), held();
    a_held_workload_without_the_label_stays_held:
        update(&held().without(LABEL), &new_image().without(LABEL)), held().without(LABEL);
    a_changed_type_is_saved: update(&held().holding("OnDelete"), &new_image()), held();

    an_export_arrives_with_its_own_strategy: create(&held()), new_image();
    an_export_whose_strategy_was_edited_keeps_the_edit:
        create(&new_image().with(HOLD, saved("OnDelete"))), new_image();
    an_export_with_an_unreadable_hold_keeps_its_strategy:
        create(&held().with(HOLD, "?")), held().without(HOLD);
    a_copied_hold_restores_nothing_but_the_strategy:
        create(&held().with(HOLD, saved("RollingUpdate").replace(r#"{"up"#, r#"{"paused":true,"up"#))),
        new_image();
    a_copied_hold_does_not_hold_an_idle_workload: update(&new_image(), &held()), new_image();
    a_copied_hold_with_a_new_template_saves_the_real_strategy: update(&idle(), &held()), held();

    a_dry_run_answers_the_probe:
        update(&idle(), &idle().with(PROBE, "n1").with(ANSWER, "n0")).with("/dryRun", true),
        idle().with(ANSWER, "n1");
    a_dry_run_answers_the_probe_while_held:
        update(&held(), &held().with(PROBE, "n1")).with("/dryRun", true), held().with(ANSWER, "n1");
    a_probe_can_ask_for_the_version:
        update(&idle(), &idle().with(PROBE, "version")).with("/dryRun", true),
        idle().with(ANSWER, env!("CARGO_PKG_VERSION"));
    a_forged_answer_is_stripped:
        update(&idle(), &idle().with(ANSWER, "n1")).with("/dryRun", true), idle();
    a_real_write_stores_neither_probe_nor_answer:
        update(&idle(), &idle().with(PROBE, "n1").with(ANSWER, "n1")), idle();
});

#[test]
fn the_same_template_in_other_words_is_no_change() {
    let container = r#"{"image":"agent:1","name":"agent"}"#;
    let text = payload(&update(&idle(), &idle()));
    assert!(text.contains(container));
    let text = text.replacen(
        container,
        r#"{ "name": "\u0061gent", "image": "agent:1" }"#,
        1,
    );

    let response = call(text.as_bytes());
    assert!(
        response.accepted && response.mutated_object.is_none(),
        "{response:?}"
    );
}

#[test]
fn a_change_at_any_depth_is_held() {
    let nested = |leaf: u8| format!("{}{leaf}{}", r#"{"a":"#.repeat(20_000), "}".repeat(20_000));
    let text = payload(&update(
        &idle().with(UNKNOWN, "OLD"),
        &idle().with(UNKNOWN, "NEW"),
    ))
    .replace(r#""OLD""#, &nested(1))
    .replace(r#""NEW""#, &nested(2));

    let response = String::from_utf8(POLICY.call("validate", text.as_bytes()).unwrap()).unwrap();
    assert!(response.contains(r#""type":"OnDelete""#) && response.contains(&nested(2)));
}
