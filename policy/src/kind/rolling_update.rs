//! The limits of a rolling update, which the API server does not validate while they are held.

use serde::Deserialize;
use serde_json::Value;
use tranche_protocol::amount::Amount;

use crate::decision::Refusal;

/// Reads `maxUnavailable` or `maxSurge`, which may be a percentage up to `most`.
pub fn limit(path: &[&str], value: Option<&Value>, most: u32) -> Result<Option<Amount>, Refusal> {
    match value.map(Amount::deserialize).transpose() {
        Ok(Some(Amount::Percent(percent))) if percent > most => Err(()),
        limit => limit.map_err(drop),
    }
    .map_err(|()| {
        let range = if most == 100 {
            "from 0% to 100%"
        } else {
            "such as 25%"
        };
        Refusal::Strategy(format!(
            "{} must be a count such as 3, or a percentage {range}",
            path.join(".")
        ))
    })
}
