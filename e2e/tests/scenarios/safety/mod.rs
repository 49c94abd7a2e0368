//! What fleets do to a release that could take it past a gate, past its budget, or into a silent stall.

mod damaged_status;
mod deadlines;
mod equal_templates;
mod forged_template;
mod guessed_stable;
mod large_template;
mod refused_pods;
mod scaling_to_zero;
mod silent_connections;
mod stale_current_revision;
mod taken_name;
mod unready_lent_pod;

use serde_json::{Value, json};
use tranche_e2e::api::text;
use tranche_e2e::{Scenario, Workload};

/// Every pod at once, and then a pause that keeps the release in flight until it is approved.
fn all_then_wait() -> Value {
    json!([{"replicas": "100%", "pause": {"duration": "1h"}}])
}

/// The API path of a ControllerRevision or a ReplicaSet.
fn revision_path(s: &Scenario, kind: Workload, revision: &Value) -> String {
    let name = text(&revision["metadata"]["name"]);
    s.path("/apis/apps/v1", &format!("{}/{name}", kind.revisions()))
}
