//! The waPC functions that Kubewarden calls.

use kubewarden_policy_sdk::protocol_version_guest;
use kubewarden_policy_sdk::settings::SettingsValidationResponse;
use kubewarden_policy_sdk::wapc_guest::{CallResult, host_call, register_function};
use serde_json::Value;

use crate::settings;
use crate::validate::validate as decide;

#[unsafe(no_mangle)]
pub extern "C" fn wapc_init() {
    register_function("validate", validate);
    register_function("validate_settings", validate_settings);
    register_function("protocol_version", protocol_version_guest);
}

fn validate(payload: &[u8]) -> CallResult {
    // An update carries two objects and the answer at most one, so this seldom has to grow.
    let mut response = Vec::with_capacity(payload.len());
    serde_json::to_writer(&mut response, &decide(payload, &read_cluster))?;
    Ok(response)
}

fn read_cluster(operation: &str, request: &Value) -> Option<Vec<u8>> {
    host_call(
        "kubewarden",
        "kubernetes",
        operation,
        request.to_string().as_bytes(),
    )
    .ok()
}

fn validate_settings(payload: &[u8]) -> CallResult {
    let error = settings::validate_settings(payload).err();
    Ok(serde_json::to_vec(&SettingsValidationResponse {
        valid: error.is_none(),
        message: error.map(|error| error.to_string()),
    })?)
}
