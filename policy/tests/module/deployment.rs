//! A Deployment is held as paused and `Recreate`.

use serde_json::{Value, json};

use crate::support::*;

const LIMITS: &str = "/spec/strategy/rollingUpdate";

fn idle() -> Value {
    idle_deployment()
}

/// What the user applies to begin a release.
fn wanted() -> Value {
    idle().with(IMAGE, "agent:2")
}

fn recreate() -> Value {
    json!({"type": "Recreate"})
}

/// `wanted` in the held form.
fn holding(wanted: Value) -> Value {
    let mut saved = json!({"strategy": wanted["spec"]["strategy"]});
    if let Some(paused) = wanted.pointer(PAUSED) {
        saved["paused"] = paused.clone();
    }
    wanted
        .with(HOLD, saving(saved))
        .with(PAUSED, true)
        .with(DEPLOYMENT_STRATEGY, recreate())
}

fn held() -> Value {
    holding(wanted())
}

fn paused() -> Value {
    wanted().with(PAUSED, true)
}

cases!(leaves_alone {
    a_create_is_not_held: create(&idle());
    scaling_starts_no_hold: update(&idle(), &idle().with("/spec/replicas", 3));
    pausing_starts_no_hold: update(&idle(), &idle().with(PAUSED, true));
    scaling_while_held_passes: update(&held(), &held().with("/spec/replicas", 3));
    a_third_template_keeps_the_saved_strategy: update(&held(), &held().with(IMAGE, "agent:3"));
});

cases!(stores {
    a_new_template_is_held: update(&idle(), &wanted()), held();
    the_manifest_applied_again_stays_held: update(&held(), &wanted().without(LABEL)), held();
    resuming_does_not_end_the_hold: update(&held(), &held().without(PAUSED)), held();
    resuming_is_saved: update(&holding(paused()), &holding(paused()).without(PAUSED)), held();
    new_limits_in_a_manifest_are_saved:
        update(&held(), &wanted().with(DEPLOYMENT_STRATEGY, rolling(0, 2))),
        holding(wanted().with(DEPLOYMENT_STRATEGY, rolling(0, 2)));
    a_patch_of_one_limit_keeps_the_other:
        update(&held(), &held().with(LIMITS, json!({"maxSurge": "200%"}))),
        holding(wanted().with(DEPLOYMENT_STRATEGY, rolling("200%", "25%")));
    leaving_recreate_is_saved:
        update(&holding(wanted().with(DEPLOYMENT_STRATEGY, recreate())), &wanted()), held();
    a_partition_marker_is_only_stripped: update(&held(), &held().with(LOWER, "6f1c/4/0")), held();
    an_export_arrives_with_its_own_strategy: create(&held()), wanted();
    an_export_keeps_its_own_pause: create(&holding(paused())), paused();
});

fn is_held_and_comes_back(wanted: Value) {
    stores(update(&idle(), &wanted), holding(wanted.clone()));
    stores(release(&holding(wanted.clone())), wanted);
}

cases!(is_held_and_comes_back {
    the_default_limits_come_back: wanted();
    custom_limits_come_back: wanted().with(DEPLOYMENT_STRATEGY, rolling(3, 0));
    its_own_recreate_comes_back: wanted().with(DEPLOYMENT_STRATEGY, recreate());
    its_own_pause_comes_back: paused();
});

/// `kubectl rollout undo` copies a ReplicaSet's annotations back, and those were copied while held.
#[test]
fn a_stale_hold_that_an_undo_copies_back_gives_way_to_the_present_strategy() {
    let now = idle()
        .with(IMAGE, "agent:3")
        .with(DEPLOYMENT_STRATEGY, rolling(1, 0));
    let undone = now.clone().with(IMAGE, "agent:2");
    let stale = saving(json!({"paused": true, "strategy": recreate()}));

    stores(
        update(&now, &undone.clone().with(HOLD, stale.clone())),
        holding(undone),
    );
    stores(update(&now, &now.clone().with(HOLD, stale)), now);
}

fn is_refused(strategy: Value, cause: &str) {
    let new = wanted().with(DEPLOYMENT_STRATEGY, strategy);
    for old in [idle(), held()] {
        assert_refused(review(&update(&old, &new)), cause);
    }
}

cases!(is_refused {
    both_limits_zero: rolling("0%", 0), "cannot be 0";
    a_negative_surge: rolling(-1, 1), "maxSurge must be a count";
    a_word_for_a_limit: rolling(1, "s3cret"), "maxUnavailable must be a count";
    a_budget_over_100_percent: rolling(1, "101%"), "maxUnavailable must be a count";
    an_unknown_type: json!({"type": "s3cret"}), "type must be RollingUpdate or Recreate";
});

#[test]
fn limits_beside_its_own_recreate_are_refused() {
    let old = holding(wanted().with(DEPLOYMENT_STRATEGY, recreate()));
    let new = old.clone().with(LIMITS, json!({"maxSurge": 1}));
    assert_refused(review(&update(&old, &new)), "when type is Recreate");
}

#[test]
fn the_applier_loses_the_overridden_fields_and_no_others() {
    let entry = |spec: Value| json!([{"manager": "gitops", "fieldsV1": {"f:spec": spec}}]);
    let strategy = json!({"f:type": {}, "f:rollingUpdate": {"f:maxSurge": {}}});
    let owned = entry(json!({"f:replicas": {}, "f:paused": {}, "f:strategy": strategy}));

    let output = stored(&update(&idle(), &wanted().with(MANAGED, owned)));

    assert_eq!(
        output,
        held().with(MANAGED, entry(json!({"f:replicas": {}})))
    );
}

#[test]
fn helm_is_told_that_it_will_not_wait() {
    for (manager, wanted, is_told) in [
        ("helm", wanted(), true),
        ("helm", idle(), false),
        ("kubectl", wanted(), false),
    ] {
        let warnings = review(&by(manager, update(&idle(), &wanted))).warnings;
        let says_so = warnings
            .iter()
            .any(|it| it.contains("kubectl tranche wait"));
        assert_eq!(says_so, is_told, "{manager}: {warnings:?}");
    }
}
