//! A Rollout in the few words that fit a row of a table.

use jiff::Timestamp;
#[cfg(feature = "crd")]
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(default)]
pub struct Overview {
    /// The phase, with its reason if the phase alone does not say what is happening. In place of Healthy, it is
    /// PodsFailing if some pods fail, or RolledBack while the pods do not run what was last applied.
    pub state: String,
    /// When the Rollout entered that state.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(with = "Option<String>"))]
    pub since: Option<Timestamp>,
    /// What is broken, and what the release waits for, in a few words.
    pub notes: String,
}
