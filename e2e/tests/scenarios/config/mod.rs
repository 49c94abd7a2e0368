//! A change to a ConfigMap is staged and rolled back like an image.

mod faults;
mod included;
mod lifecycle;
mod releases;
mod secrets;
mod verbs;

use serde_json::{Value, json};
use tranche_e2e::manifests::canary_then_all;
use tranche_e2e::{Scenario, Workload};

/// Three pods of this kind.
fn scenario(kind: Workload) -> Scenario {
    Scenario::of(kind, 3)
}

/// Likewise, with every pod on a snapshot of "one", and automatic rollback.
fn staged(kind: Workload) -> Scenario {
    let s = scenario(kind);
    s.install_staged(canary_then_all());
    s.judge_by(json!({"onFailure": "Rollback"}));
    s
}

fn list(objects: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": objects})
}
