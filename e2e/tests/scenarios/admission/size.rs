//! A workload that is too large for the write that would end its hold.

use serde_json::{Value, json};
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Scenario, Workload};

for_each_kind! {
    a_template_over_the_limit_is_refused_at_once_and_the_hold_still_ends,
}

/// The agent's manifest, with a variable of `count` times `text`.
fn padded(s: &Scenario, image: &str, text: &str, count: usize) -> Value {
    let mut manifest = s.agent(image, &json!({}));
    let env = json!([{"name": "PADDING", "value": text.repeat(count)}]);
    manifest["spec"]["template"]["spec"]["containers"][1]["env"] = env;
    manifest
}

#[track_caller]
fn assert_refused_with_the_limit(s: &Scenario, text: &str, count: usize) {
    let Err(refusal) = s.try_apply(&padded(s, V3, text, count)) else {
        panic!("{count} times {text} was accepted");
    };
    assert_says(&refusal, &["1000 KiB", "2 MiB"]);
}

fn a_template_over_the_limit_is_refused_at_once_and_the_hold_still_ends(kind: Workload) {
    let s = Scenario::of(kind, 2);
    s.install(&json!({}), canary_then_all());
    // The last two are too large to reach the policy.
    let too_large = [
        ("x", 1_200_000),
        ("\"", 600_000),
        ("<", 200_000),
        ("\"", 1 << 20),
        ("<", 400_000),
    ];

    for (text, count) in too_large {
        assert_refused_with_the_limit(&s, text, count);
    }
    assert!(!s.is_held());

    s.apply(&s.agent(V2, &json!({})));
    s.await_gate(1);
    for (text, count) in too_large {
        assert_refused_with_the_limit(&s, text, count);
    }
    s.approve();
    s.await_healthy();
}

#[test]
fn a_template_just_under_the_limit_is_released_and_cannot_grow_past_it() {
    let s = Scenario::new(2);
    s.install(&json!({}), canary_then_all());
    s.apply(&padded(&s, V2, "x", 1_010_000));
    s.await_gate(1);

    assert_refused_with_the_limit(&s, "x", 1_030_000);
    assert_refused_with_the_limit(&s, "x", 1_200_000);

    s.approve();
    s.await_healthy();
}

#[test]
fn with_the_policy_server_down_a_held_daemon_set_takes_any_template_under_the_limit() {
    let s = Scenario::exclusive(2);
    s.install(&json!({}), canary_then_all());
    s.apply(&s.agent(V2, &json!({})));
    s.await_gate(1);
    s.cluster().kubewarden.stop_server();

    let reply = s.try_apply(&padded(&s, V3, "x", 1_200_000));
    assert_says(&reply.map(drop).unwrap_err(), &["failed calling webhook"]);
    s.apply(&padded(&s, V3, "x", 900_000));
    s.await_gate(1);

    s.plugin(&["abort", "agent"]).unwrap();
    s.await_mix(&[(V1, 2)]);
}

#[test]
fn a_request_over_2_mib_does_not_reach_the_policy() {
    let s = Scenario::new(0);
    s.apply(&padded(&s, V1, "x", 1_100_000));
    let metadata = json!({"labels": {"tranche.dev/rollout": "agent"}, "annotations": {"tranche.dev/probe": "1"}});

    let reply = s.try_patch_agent(json!({"metadata": metadata}));

    assert_says(
        &reply.map(drop).unwrap_err(),
        &["failed calling webhook", "413"],
    );
}
