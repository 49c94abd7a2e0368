//! Reading a status that may be damaged, so that one Rollout never makes a list of them unreadable.

use serde::{Deserialize, Deserializer};
use serde_json::Value;
use tranche_protocol::selector;
use tranche_protocol::text::excerpt;

use crate::status::Status;

/// Fifty written steps, and the one that covers the rest.
const MOST_STEPS: usize = 51;

/// The fields that say what is happening. They are all that is written to a damaged status.
pub const SUMMARY: [&str; 5] = [
    "observedGeneration",
    "phase",
    "message",
    "overview",
    "conditions",
];

/// Of a damaged status, this keeps the summary and the way to any lent pod or route, and says what is wrong.
pub(super) fn status<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Status, D::Error> {
    let stored = Value::deserialize(deserializer)?;
    Ok(read(&stored).unwrap_or_else(|fault| {
        let readable = |field: &&str| read(&serde_json::json!({*field: stored[field]})).is_ok();
        let fields = SUMMARY
            .into_iter()
            .chain(["selector", "workloadUID", "traffic"])
            .filter(readable);
        let kept = fields.map(|field| (field, stored[field].clone())).collect();
        Status {
            unreadable: Some(fault),
            ..read(&kept).unwrap_or_default()
        }
    }))
}

fn read(stored: &Value) -> Result<Status, String> {
    let status: Status =
        serde_path_to_error::deserialize(stored).map_err(|error| excerpt(&error.to_string()))?;
    match &status.release {
        Some(release) if !(1..=MOST_STEPS).contains(&release.step) => {
            Err(format!("release.step: there is no step {}", release.step))
        }
        _ if !selector::is_well_formed(&status.selector) => {
            Err("selector: it is not a label selector".into())
        }
        _ => Ok(status),
    }
}
