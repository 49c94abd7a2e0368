//! A change to a ConfigMap is staged and rolled back like an image.

mod faults;
mod lifecycle;
mod releases;
mod verbs;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};
use tranche_e2e::manifests::canary_then_all;
use tranche_e2e::scenario::config::STAGES_CONFIG;
use tranche_e2e::{Cluster, Scenario, Workload};

/// Three pods of this kind, on a cluster that stages config and pins.
fn scenario(kind: Workload) -> Scenario {
    static CLUSTER: LazyLock<Arc<Cluster>> = LazyLock::new(|| {
        Arc::new(Cluster::start(&[
            STAGES_CONFIG,
            "pinStable.enabled=true",
            "pinStable.timeoutSeconds=30",
        ]))
    });
    static STARTED: AtomicUsize = AtomicUsize::new(0);
    let namespace = format!("config-{}", STARTED.fetch_add(1, Ordering::Relaxed));
    Scenario::on(&CLUSTER, &namespace, kind, 3)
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
