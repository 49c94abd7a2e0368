//! A CloneSet is held by its partition, which only a marker sets.

use serde_json::{Value, json};
use tranche_protocol::guard::Guard;
use tranche_protocol::template::Template;

use crate::support::*;

fn idle() -> Value {
    let typed = idle_stateful_set()
        .with("/apiVersion", "apps.kruise.io/v1alpha1")
        .with("/kind", "CloneSet");
    typed.with(
        STRATEGY,
        json!({"type": "InPlaceIfPossible", "partition": 2}),
    )
}

fn held(partition: impl Into<Value>) -> Value {
    let saved = saving(json!({"updateStrategy": {"partition": 2}}));
    idle()
        .with(IMAGE, "agent:2")
        .with(KEPT, partition)
        .with(HOLD, saved)
}

#[test]
fn a_new_template_keeps_every_pod_old() {
    stores(
        update(&idle(), &idle().with(IMAGE, "agent:2")),
        held("100%"),
    );
    stores(
        update(&held("50%"), &held("50%").with(IMAGE, "agent:3")),
        held("100%").with(IMAGE, "agent:3"),
    );
}

#[test]
fn only_a_valid_marker_moves_the_partition() {
    let asking = |marker: &str| update(&held("50%"), &held("50%").with(LOWER, marker));
    stores(asking(&format!("{MARKER}/7")), held(7));
    stores(asking(&format!("{MARKER}/99%")), held("99%"));
    for marker in ["6f1c/3/0", &format!("{MARKER}/-1"), &format!("{MARKER}/%")] {
        stores(asking(marker), held("50%"));
    }
    stores(update(&held("50%"), &held(2)), held("50%"));
}

#[test]
fn the_users_partition_comes_back_and_must_be_one() {
    stores(release(&held(0)), idle().with(IMAGE, "agent:2"));
    assert_refused(
        review(&update(&held(0), &held("most"))),
        "partition must be a count",
    );
}

#[test]
fn a_manifest_that_lacks_only_the_defaults_is_no_change_and_stays_kept_out() {
    const CONTAINER: &str = "/spec/template/spec/containers/0";
    let mutated = |request: Value| call(payload(&request).as_bytes()).mutated_object.unwrap();
    let defaulted = |set: Value| {
        let set = set
            .with(&format!("{CONTAINER}/imagePullPolicy"), "Always")
            .with(&format!("{CONTAINER}/resources"), json!({}));
        set.with("/spec/template/spec/dnsPolicy", "ClusterFirst")
    };
    for manifest in [idle(), held("50%")] {
        let live = defaulted(manifest.clone());
        assert_eq!(mutated(update(&live, &manifest)), live);
        let pulling = manifest.with(&format!("{CONTAINER}/imagePullPolicy"), "IfNotPresent");
        assert_eq!(
            stored(&update(&live, &pulling)).pointer(KEPT),
            Some(&json!("100%"))
        );
    }

    let template = |set: Value| Template::new(defaulted(set)["spec"]["template"].take());
    let failed = idle().with(IMAGE, "agent:2");
    let guard = Guard::new(&template(failed.clone()), &template(idle()), 3, false).unwrap();
    let guarded = defaulted(idle()).with(
        "/metadata/annotations/tranche.dev~1guard",
        guard.annotation(),
    );
    assert_eq!(
        mutated(by("gitops", update(&guarded, &failed)))["spec"],
        guarded["spec"]
    );
}
