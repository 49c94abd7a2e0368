//! A template that was rolled back is kept out.

use serde_json::{Value, json};
use tranche_protocol::guard::Guard;
use tranche_protocol::template::Template;

use crate::support::*;

const GUARD: &str = "/metadata/annotations/tranche.dev~1guard";
const ENV: &str = "/spec/template/spec/containers/0/env";

fn stable() -> Value {
    idle().with(ENV, json!([{"name": "STABLE"}]))
}

/// It lacks the stable one's variable.
fn failed() -> Value {
    idle().with(IMAGE, "agent:2")
}

fn guard() -> Guard {
    let template = |object: Value| Template::new(object["spec"]["template"].clone());
    Guard::new(&template(failed()), &template(stable()), 3, false).unwrap()
}

fn guarded() -> Value {
    stable().with(GUARD, guard().annotation())
}

fn owning(manager: &str, operation: &str, spec: Value) -> Value {
    json!({"manager": manager, "operation": operation, "fieldsV1": {"f:spec": spec}})
}

/// What is stored of a write that is kept out.
#[track_caller]
fn kept_out(request: Value) -> Value {
    let response = call(payload(&request).as_bytes());
    assert!(
        response.accepted && response.warnings[0].contains("was rolled back"),
        "{response:?}"
    );
    let stored = response.mutated_object.unwrap();
    assert_eq!(stored["spec"]["template"], stable()["spec"]["template"]);
    assert!(
        Guard::parse(stored.pointer(GUARD).unwrap().as_str().unwrap())
            .unwrap()
            .reapplied
    );
    stored
}

#[track_caller]
fn is_held_and_unguarded(request: Value) {
    let stored = call(payload(&request).as_bytes()).mutated_object.unwrap();
    assert_eq!(
        stored["spec"]["template"],
        request["object"]["spec"]["template"]
    );
    assert_eq!(
        (stored.pointer(HOLD).is_some(), stored.pointer(GUARD)),
        (true, None)
    );
}

#[test]
fn the_rest_of_the_write_goes_through_and_the_template_keeps_its_owners() {
    let template = json!({"f:spec": {"f:containers": {"env": {}}}});
    let old = guarded().with(
        MANAGED,
        json!([owning("gitops", "Apply", json!({"f:template": template}))]),
    );
    let sent = json!({"f:template": {"f:spec": {}}, "f:minReadySeconds": {}});
    let new = failed()
        .with("/spec/minReadySeconds", 5)
        .with(MANAGED, json!([owning("gitops", "Apply", sent)]));

    let stored = kept_out(update(&old, &new));

    assert_eq!(
        (&stored["spec"]["minReadySeconds"], stored.pointer(HOLD)),
        (&json!(5), None)
    );
    assert_eq!(
        stored["metadata"]["managedFields"],
        json!([owning(
            "gitops",
            "Apply",
            json!({"f:template": template, "f:minReadySeconds": {}})
        )])
    );
}

#[test]
fn a_hybrid_is_kept_out_only_from_a_writer_that_cannot_have_meant_it() {
    let hybrid = guarded().with(IMAGE, "agent:2");
    let before_handover = guarded().with(
        MANAGED,
        json!([owning(
            "tranche-revert",
            "Update",
            json!({"f:template": {}})
        )]),
    );

    kept_out(by("gitops", update(&before_handover, &hybrid)));
    kept_out(by("helm", update(&guarded(), &hybrid)));
    kept_out(by("helm-controller", update(&guarded(), &hybrid)));
    is_held_and_unguarded(by("gitops", update(&guarded(), &hybrid)));
}

/// The owners of a template after `gitops` has applied it over a revert, which alone owns the other fields.
fn owners_before_the_handover() -> Value {
    let name = idle()["spec"]["template"]["spec"]["containers"][0]["name"].take();
    let container = |fields: Value| json!({format!("k:{}", json!({"name": name})): fields});
    let variable =
        |name: &str| json!({format!("k:{}", json!({"name": name})): {".": {}, "f:name": {}}});
    let revert = json!({"f:template": {"f:spec": {
        "f:containers": container(json!({"f:env": variable("STABLE")})),
        "f:nodeSelector": {},
        "f:hostNetwork": {},
        "f:terminationGracePeriodSeconds": {},
    }}});
    let applied = json!({"f:selector": {}, "f:template": {"f:spec": {
        "f:containers": container(json!({".": {}, "f:image": {}, "f:env": variable("FIXED")})),
        "f:hostNetwork": {},
    }}});
    json!([
        owning("tranche-revert", "Update", revert),
        owning("gitops", "Apply", applied)
    ])
}

#[test]
fn the_failed_template_is_recognised_under_the_fields_that_only_the_revert_owns() {
    const GRACE: &str = "/spec/template/spec/terminationGracePeriodSeconds";
    let template = |object: Value| Template::new(object["spec"]["template"].clone());
    let failed = failed()
        .with(ENV, json!([{"name": "FIXED"}]))
        .with(GRACE, 30);
    let guard = Guard::new(&template(failed.clone()), &template(stable()), 3, false).unwrap();
    let merged = (failed.with(GRACE, 60))
        .with(ENV, json!([{"name": "STABLE"}, {"name": "FIXED"}]))
        .with(MANAGED, owners_before_the_handover());

    kept_out(by(
        "gitops",
        update(&stable().with(GUARD, guard.annotation()), &merged),
    ));
}

#[test]
fn a_write_that_is_no_apply_keeps_the_fields_of_the_revert() {
    let old = guarded().with(MANAGED, owners_before_the_handover());
    is_held_and_unguarded(by(
        "gitops",
        update(&old, &old.clone().with(IMAGE, "agent:3")),
    ));
}

#[test]
fn a_fix_loses_the_fields_that_only_the_revert_owns() {
    let fix = guarded()
        .with(IMAGE, "agent:3")
        .with(ENV, json!([{"name": "FIXED"}]))
        .with("/spec/template/spec/hostNetwork", true);
    let merged = (fix.clone())
        .with(ENV, json!([{"name": "STABLE"}, {"name": "FIXED"}]))
        .with("/spec/template/spec/nodeSelector", json!({"zone": "a"}))
        .with(MANAGED, owners_before_the_handover());

    let request = by("gitops", update(&guarded(), &merged));

    let stored = call(payload(&request).as_bytes()).mutated_object.unwrap();
    assert_eq!(stored["spec"]["template"], fix["spec"]["template"]);
}

cases!(is_held_and_unguarded {
    another_template_lifts_it: update(&guarded(), &guarded().with(IMAGE, "agent:3"));
    an_undo_that_names_the_template_lifts_it: by("tranche-undo", update(&guarded(), &failed()));
    one_that_cannot_be_read_guards_nothing: update(&stable().with(GUARD, "{"), &failed());
    one_that_is_copied_from_an_old_revision_is_dropped: update(&stable(), &failed().with(GUARD, guard().annotation()));
});

const ANNOTATIONS: &str = "/spec/template/metadata/annotations";
const LAST_APPLIED: &str =
    "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";

fn guarded_by(edit: impl FnOnce(&mut Guard)) -> Value {
    let mut guard = guard();
    edit(&mut guard);
    stable().with(GUARD, guard.annotation())
}

/// The guard after this write.
fn guard_after(request: &Value) -> Option<Guard> {
    let response = call(payload(request).as_bytes());
    let stored = response.mutated_object.unwrap_or(request["object"].clone());
    Guard::parse(stored.pointer(GUARD)?.as_str()?)
}

#[test]
fn new_annotations_earn_another_canary_only_after_a_failure_that_is_not_the_last() {
    let reloaded = [
        failed().with(ANNOTATIONS, json!({"nonce": "2"})),
        failed().with(
            ENV,
            json!([{"name": "STAKATER_SETTINGS_CONFIGMAP", "value": "2"}]),
        ),
    ];
    for written in reloaded {
        is_held_and_unguarded(update(&guarded(), &written));
        kept_out(update(&guarded_by(|it| it.spent = true), &written));
        kept_out(update(&guarded_by(|it| it.aborted = true), &written));
    }
    let with_leftovers = stable()
        .with(IMAGE, "agent:2")
        .with(ANNOTATIONS, json!({"nonce": "2"}));
    kept_out(by(
        "helm",
        update(&guarded_by(|it| it.aborted = true), &with_leftovers),
    ));
}

#[test]
fn an_annotation_on_the_stored_template_lifts_the_guard_only_if_it_comes_with_a_manifest() {
    let request = update(
        &guarded(),
        &guarded().with(ANNOTATIONS, json!({"nonce": "2"})),
    );
    assert_eq!(guard_after(&by("Reloader", request.clone())), Some(guard()));
    is_held_and_unguarded(by("helm", request));
}

#[test]
fn the_source_looks_fixed_once_a_manifest_has_the_stable_template() {
    let resent = guarded_by(|it| it.note_reapplied("operator", None));
    let touched = resent.clone().with("/spec/minReadySeconds", 5);
    let cases = [
        ("anyone", touched.clone(), false),
        ("operator", touched.clone(), true),
        ("helm", touched.clone(), true),
        ("anyone", touched.clone().without(GUARD), true),
        (
            "anyone",
            touched.clone().without(GUARD).without(LABEL),
            true,
        ),
        ("anyone", touched.with(LAST_APPLIED, "{}"), true),
    ];
    for (manager, written, is_reverted) in cases {
        let guard = guard_after(&by(manager, update(&resent, &written))).unwrap();
        assert_eq!(
            (guard.reverted, guard.reapplied),
            (is_reverted, !is_reverted),
            "{manager}"
        );
    }
}

#[test]
fn two_writers_that_disagree_stop_rewriting_the_guard() {
    let (mut stored, mut writes) = (guarded(), 0);
    for written in [failed(), stable()].iter().cycle().take(40) {
        let guard = guard_after(&update(&stored, written)).unwrap();
        let next = stable().with(GUARD, guard.annotation());
        writes += usize::from(std::mem::replace(&mut stored, next) != stored);
    }
    assert_eq!(writes, 11);
}

#[test]
fn a_guard_of_format_2_still_stands_and_is_not_rewritten_for_nothing() {
    let mut stored: Value = serde_json::from_str(&guard().annotation()).unwrap();
    let known = [
        "version",
        "template",
        "hybrid",
        "revision",
        "generation",
        "aborted",
        "reapplied",
        "reverted",
    ];
    stored
        .as_object_mut()
        .unwrap()
        .retain(|field, _| known.contains(&field.as_str()));
    let old = stable().with(GUARD, stored.to_string());

    kept_out(update(&old, &failed()));
    leaves_alone(update(&old, &old.clone().with("/spec/minReadySeconds", 5)));
}

#[test]
fn the_first_stamp_leaves_the_guard_standing() {
    let asking = guarded().with(STAMP, format!("{MARKER}/{}", json!({"settings": "one"})));
    assert_eq!(guard_after(&update(&guarded(), &asking)), Some(guard()));
}

#[test]
fn a_template_that_is_kept_out_is_remembered_with_its_latest_annotations() {
    let written = failed().with(ANNOTATIONS, json!({"checksum": "mended"}));
    let guard = guard_after(&update(&guarded_by(|it| it.aborted = true), &written)).unwrap();
    let wanted = guard.as_last_sent(failed()["spec"]["template"].take(), &Default::default());
    assert_eq!(wanted, written["spec"]["template"]);
}

#[test]
fn an_aborted_change_of_annotations_stops_the_next_only_until_it_is_reverted() {
    let with = |checksum: &str| stable().with(ANNOTATIONS, json!({"checksum": checksum}));
    let template = |object: Value| Template::new(object["spec"]["template"].clone());
    let mut guard = Guard::new(&template(with("a")), &template(stable()), 3, true).unwrap();
    let stored = |guard: &Guard| stable().with(GUARD, guard.annotation());

    assert!(guard_after(&update(&stored(&guard), &with("b"))).is_some_and(|it| it.reapplied));
    guard.note_reverted();
    is_held_and_unguarded(update(&stored(&guard), &with("b")));
}

#[test]
fn a_patch_of_what_a_dry_run_changed_is_no_revert_of_the_source() {
    let dry_run = by("helm-controller", update(&guarded(), &failed()));
    let (rehearsed, noted) = (kept_out(dry_run.clone()), guard_after(&dry_run));

    assert_eq!(
        guard_after(&by("helm-controller", update(&guarded(), &rehearsed))),
        noted
    );
}

fn guard_of(request: Value) -> Guard {
    let stored = call(payload(&request).as_bytes()).mutated_object.unwrap();
    Guard::parse(stored.pointer(GUARD).unwrap().as_str().unwrap()).unwrap()
}

#[test]
fn a_whole_stable_manifest_is_a_revert_although_it_drops_an_earlier_restart() {
    let restarted_at = json!({"kubectl.kubernetes.io/restartedAt": "2030-01-01T00:00:00Z"});
    let restarted = guarded().with("/spec/template/metadata/annotations", restarted_at);

    assert!(guard_of(by("operator", update(&restarted, &stable()))).reverted);
}

#[test]
fn a_reloader_is_not_taken_for_the_sender_of_annotations_that_were_aborted() {
    let annotated =
        |key: &str| stable().with("/spec/template/metadata/annotations", json!({key: "1"}));
    let template = |object: Value| Template::new(object["spec"]["template"].clone());
    let aborted = Guard::new(
        &template(annotated("checksum")),
        &template(stable()),
        3,
        true,
    )
    .unwrap();
    let guarded = |object: Value| object.with(GUARD, aborted.annotation());

    let after = guard_of(by(
        "Reloader",
        update(&guarded(stable()), &guarded(annotated("reloaded"))),
    ));

    assert_eq!(after, aborted);
}
