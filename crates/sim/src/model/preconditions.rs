//! The API server holds a write to the preconditions that it carries, and to no others.

use serde_json::Value;
use tranche_planner::decision::request_error::RequestError;

use super::api::Api;

/// The note of a write by the controller that had no precondition.
pub const UNCONDITIONAL: &str = "a write with no precondition";

/// For a merge patch or a JSON patch of an object that is at the `live` version, or does not exist.
pub(super) fn require_version(
    api: &mut Api,
    patch: &Value,
    live: Option<u64>,
) -> Result<(), RequestError> {
    let mut operations = patch.as_array().into_iter().flatten();
    let operation = operations.find(|it| it["path"] == "/metadata/resourceVersion");
    let sent = operation
        .map_or(&patch["metadata"]["resourceVersion"], |it| &it["value"])
        .as_str();
    api.notes.extend(sent.is_none().then_some(UNCONDITIONAL));
    match live {
        Some(live) if sent.is_none_or(|sent| sent.parse() == Ok(live)) => Ok(()),
        _ => Err(RequestError::Stale),
    }
}
