//! Keeps Tranche's condition in a workload's status as Kubernetes writes that status.
//!
//! So the condition is there from the moment that a held generation is observed. A StatefulSet's controller would
//! otherwise drop it with each write. Whatever cannot be read leaves the status as it is.

use serde_json::Value;
use tranche_protocol::guard::Guard;
use tranche_protocol::names::{GUARD, HOLD};
use tranche_protocol::progress::Progress;

use crate::json::Json;
use crate::request::take_workload;

pub fn is_about_a_status(payload: &Json<'_>) -> bool {
    payload.says(&["request", "subResource"], "status")
        && payload.says(&["request", "kind", "group"], "apps")
}

pub fn mutate(mut payload: Json<'_>) -> Option<Json<'_>> {
    const CONDITIONS: &[&str] = &["status", "conditions"];
    let stored = take_workload(&mut payload, "oldObject").ok()?;
    let guard = stored.annotation(GUARD).ok()?;
    let wanted = Progress::of(
        stored.annotation(HOLD).ok()?.is_some(),
        guard.as_deref().and_then(Guard::parse).as_ref(),
        stored.is_applied_server_side(),
    );
    let mut written = take_workload(&mut payload, "object").ok()?;
    let conditions: Vec<Value> = written.get(CONDITIONS).ok()?.unwrap_or_default();
    if conditions.iter().find_map(Progress::read) != wanted {
        written
            .overwrite(CONDITIONS, Progress::put(wanted, conditions).into())
            .ok()?;
    }
    written.into_edited()
}
