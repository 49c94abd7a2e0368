//! Checking a workload that comes from a file, by the names and types of Kubernetes' own fields.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::Value;
use tranche_api::Kind;

use crate::error::ObjectError;
use crate::schema::{Schema, Validation};
use crate::spelling;

/// A scenario compares these with the OpenAPI of the tests' API server, and says how to renew them.
pub static DEFINITIONS: LazyLock<BTreeMap<String, Schema>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("built_in.json")).expect("the definitions are schemas")
});

/// Gives the first field that is not known, as a newer cluster may have it.
pub fn check_fields(kind: &str, object: &Value) -> Result<Option<ObjectError>, ObjectError> {
    match DEFINITIONS.get(kind) {
        Some(schema) => Validation::new(&DEFINITIONS, true).run(schema, object),
        None => Ok(None),
    }
}

/// Refuses what no plan could be made for.
pub fn check_workload(kind: &str, object: &Value) -> Result<(), ObjectError> {
    let spec = &object["spec"];
    if object["metadata"]["name"]
        .as_str()
        .is_none_or(str::is_empty)
    {
        return Err(ObjectError::new(format!("this {kind} has no name")).at(&["metadata", "name"]));
    }
    if !spec["template"]["spec"]["containers"].is_array() {
        let fault = ObjectError::new(format!("this {kind} has no containers"));
        return Err(fault.at(&["spec", "template", "spec", "containers"]));
    }
    if !(spec["replicas"].is_null() || spec["replicas"].is_u64()) {
        return Err(ObjectError::new("this must be a count").at(&["spec", "replicas"]));
    }
    let (strategy, other) = match kind {
        "Deployment" => ("strategy", "Recreate"),
        "CloneSet" => return Ok(()),
        _ => ("updateStrategy", "OnDelete"),
    };
    match spec[strategy]["type"].as_str() {
        Some(written) if !["", "RollingUpdate", other].contains(&written) => {
            Err(ObjectError::new(format!("write RollingUpdate or {other}"))
                .at(&["spec", strategy, "type"]))
        }
        _ => Ok(()),
    }
}

/// Refuses an object that would be passed over only because its `kind` or `apiVersion` is mistyped.
pub fn check_type(api_version: &str, kind: &str) -> Result<(), ObjectError> {
    let group = api_version.split('/').next().unwrap_or_default();
    // The group of a custom resource has a dot, and its kinds can have any name.
    if group.contains('.') {
        return Ok(());
    }
    let workloads = Kind::ALL.map(Kind::name);
    let known = workloads.into_iter().chain(["ConfigMap", "Secret"]);
    match spelling::nearest(kind, known) {
        Some(meant) if meant != kind => {
            Err(ObjectError::new(format!("there is no kind {kind:?}; write {meant}")).at(&["kind"]))
        }
        Some(_) => {
            let right = if workloads.contains(&kind) {
                "apps/v1"
            } else {
                "v1"
            };
            let message = format!("this {kind}'s is {api_version:?}; write {right}");
            Err(ObjectError::new(message).at(&["apiVersion"]))
        }
        None => Ok(()),
    }
}
