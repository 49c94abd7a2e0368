//! A Rollout's status does not grow with its workload's template.

use serde_json::{Value, json};
use tranche_e2e::manifests::{V1, V2, canary_then_all};
use tranche_e2e::{Scenario, Workload};

for_each_kind! {
    a_template_full_of_quotes_is_released_with_a_small_status,
}

#[track_caller]
fn assert_small(status: &Value) {
    let bytes = status.to_string().len();
    assert!(bytes < 16 * 1024, "the status has {bytes} bytes");
}

fn a_template_full_of_quotes_is_released_with_a_small_status(kind: Workload) {
    let s = Scenario::of(kind, 2);
    let mut agent = s.agent(V1, &json!({}));
    // 400 KB as JSON, and twice that as JSON inside a string.
    let rules = json!([{"name": "RULES", "value": "\"".repeat(200_000)}]);
    agent["spec"]["template"]["spec"]["containers"][0]["env"] = rules;
    s.apply(&agent);
    s.protect(canary_then_all());

    s.set_image(V2);

    assert_small(&s.await_gate(1));
    s.approve();
    assert_small(&s.await_healthy());
    s.await_mix(&[(V2, 2)]);
}
