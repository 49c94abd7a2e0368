//! The parts of Tranche that run in the model. A test swaps one for a broken one, to show that the checker notices.

use serde_json::{Value, json};
use tranche_planner::worker::{PLANNER, Planner};
use tranche_policy::Reader;

/// Answers the payload of Kubewarden's `validate` call.
pub type Policy = fn(&Value, Reader<'_>) -> Value;

#[derive(Clone, Copy)]
pub struct Product {
    pub planner: Planner,
    pub policy: Policy,
}

impl Product {
    pub const REAL: Self = Self {
        planner: PLANNER,
        policy: |payload, read| {
            let payload = payload.to_string();
            // The decision has raw JSON in it, which only text can carry.
            serde_json::to_vec(&tranche_policy::validate(payload.as_bytes(), read))
                .and_then(|text| serde_json::from_slice(&text))
                .unwrap_or_else(|error| json!({"message": error.to_string()}))
        },
    };
}

impl Default for Product {
    fn default() -> Self {
        Self::REAL
    }
}
