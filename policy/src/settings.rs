//! The policy's settings. Empty settings select the hold.

use serde_json::{Map, Value};

use crate::json::Json;

/// Either of these two makes this the policy for pods.
pub const PIN_STABLE: &str = "pinStable";
pub const STAGE_CONFIG: &str = "stageConfig";
/// The setting that leaves a StatefulSet's `revisionHistoryLimit` alone. Kubernetes refuses to
/// change that before 1.33.
pub const LEAVE_STATEFUL_SET_HISTORY: &str = "leaveStatefulSetHistory";

/// This setting makes it the policy that refuses to take a DaemonSet's pod off its nodes.
pub const REFUSE_NARROWING: &str = "refuseNarrowing";

/// This setting makes it the policy that holds a new DaemonSet, so that its first pods wait for the steps.
pub const FIRST_INSTALL: &str = "firstInstall";

const FLAGS: [&str; 5] = [
    PIN_STABLE,
    STAGE_CONFIG,
    LEAVE_STATEFUL_SET_HISTORY,
    REFUSE_NARROWING,
    FIRST_INSTALL,
];

/// Whether the payload of a `validate` call has this setting on.
pub fn is_on(payload: &Json<'_>, setting: &str) -> bool {
    matches!(payload.get(&["settings", setting]), Ok(Some(true)))
}

/// Why the policy cannot run with the given settings.
#[derive(Debug, thiserror::Error)]
pub enum InvalidSettings {
    #[error("the settings must be an object, such as {{}}")]
    NotAnObject,
    #[error("unknown settings: {}. The settings are {}", .0.join(", "), FLAGS.join(", "))]
    Unknown(Vec<String>),
    #[error("{0} must be true or false")]
    NotAFlag(String),
}

/// Checks the payload of Kubewarden's `validate_settings` call.
pub fn validate_settings(payload: &[u8]) -> Result<(), InvalidSettings> {
    if payload.is_empty() {
        return Ok(());
    }
    let settings: Option<Map<String, Value>> =
        serde_json::from_slice(payload).map_err(|_| InvalidSettings::NotAnObject)?;
    let (flags, unknown): (Vec<_>, Vec<_>) = settings
        .into_iter()
        .flatten()
        .partition(|(name, _)| FLAGS.contains(&name.as_str()));
    if !unknown.is_empty() {
        let names = unknown.into_iter().map(|(name, _)| name);
        return Err(InvalidSettings::Unknown(names.collect()));
    }
    match flags.into_iter().find(|(_, value)| !value.is_boolean()) {
        Some((name, _)) => Err(InvalidSettings::NotAFlag(name)),
        None => Ok(()),
    }
}
