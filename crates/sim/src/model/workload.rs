//! Writes to the workload's spec and metadata. It is kept as JSON, as the policy and the patches need it.

use serde::Deserialize;
use serde_json::{Value, json};
use tranche_api::Kind;
use tranche_planner::objects::{Budget, Shape, Workload};

use super::admission::{self, Refused, Sender};
use super::api::Api;
use super::config;
use super::manifest::{Form, Manifest};

/// A user applies a manifest. Sent `whole`, as by `kubectl replace`, it has none of Tranche's metadata.
pub(super) fn apply(
    api: &mut Api,
    manifest: Manifest,
    form: Form,
    whole: bool,
) -> Result<(), Refused> {
    let mut object = match &api.workload {
        Some(_) => api.object.clone(),
        None => {
            json!({"kind": form.kind, "metadata": {"name": api.names.workload, "uid": api.unique("workload")}})
        }
    };
    object["spec"] = manifest.spec(form);
    config::mount(api, &mut object["spec"]);
    if whole && let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|field, _| field != "labels" && field != "annotations");
    }
    let (mut manifest, form) = as_a_hold_sees_it(api, manifest, form);
    write(
        api,
        object,
        Sender {
            manager: "user",
            whole,
        },
    )?;
    api.images
        .insert(manifest.image.name.clone(), manifest.image.clone());
    if api.object["spec"]["template"]["spec"]["containers"][0]["image"] != manifest.image.name {
        api.notes.push("kept out");
        manifest.image = api.manifest.image.clone();
    }
    (api.manifest, api.form) = (manifest, form);
    config::name_revision(api);
    Ok(())
}

/// What the user is taken to want. A request for the held value itself looks like a re-apply of what
/// is stored: see [`crate::check::Exemption::HeldValueAskedFor`].
fn as_a_hold_sees_it(api: &Api, mut manifest: Manifest, mut form: Form) -> (Manifest, Form) {
    let Some(held) = api
        .workload
        .as_ref()
        .filter(|workload| workload.hold.is_some())
    else {
        return (manifest, form);
    };
    let earlier = api.manifest.rolling_update;
    match form.kind {
        // The limits are not held, and go with the manifest that lacks them.
        Kind::DaemonSet => {
            manifest.rolling_update = manifest
                .rolling_update
                .or(earlier.and(Some(Budget::default())))
        }
        Kind::Deployment => {
            form.paused &= api.form.paused;
            manifest.rolling_update = manifest.rolling_update.or(earlier);
        }
        Kind::StatefulSet if held.shape.partition() == Some(form.partition) => {
            form.partition = api.form.partition
        }
        Kind::StatefulSet | Kind::CloneSet => {}
    }
    (manifest, form)
}

/// A merge patch. Its precondition is the caller's to check.
pub(super) fn patch(api: &mut Api, patch: &Value, manager: &'static str) -> Result<(), Refused> {
    let mut object = api.object.clone();
    json_patch::merge(&mut object, patch);
    write(
        api,
        object,
        Sender {
            manager,
            whole: false,
        },
    )
}

/// Admits and stores the object, as the API server does. Its status stays as it is.
pub(super) fn write(api: &mut Api, object: Value, sender: Sender) -> Result<(), Refused> {
    let old = api.workload.is_some().then_some(&api.object);
    let mut object = with_defaults(admission::admit(api, old, with_defaults(object), sender)?);
    let validated = old.map_or(Ok(()), |old| admission::validate(api, old, &object, sender));
    validated.inspect_err(|_| api.notes.push("narrowing refused"))?;
    if old == Some(&object) {
        return Ok(());
    }
    // Only a Deployment's generation counts a change of annotations.
    let annotated =
        |old: &Value| old["metadata"]["annotations"] != object["metadata"]["annotations"];
    let changed = old.is_none_or(|old| {
        old["spec"] != object["spec"] || object["kind"] == "Deployment" && annotated(old)
    });
    let before = api.workload.clone().unwrap_or_default();
    object["metadata"]["generation"] = (before.generation + i64::from(changed)).into();
    let mut workload =
        Workload::deserialize(&object).map_err(|error| Refused(error.to_string()))?;
    workload.observed = before.observed && !changed;
    match (&mut workload.shape, &before.shape) {
        (Shape::DaemonSet, _) => workload.desired = before.desired,
        (Shape::StatefulSet(now), Shape::StatefulSet(before)) => {
            now.current.clone_from(&before.current)
        }
        _ => {}
    }
    api.object = object;
    api.put_workload(workload);
    config::name_revision(api);
    Ok(())
}

fn with_defaults(mut object: Value) -> Value {
    if let Some(metadata) = object["metadata"].as_object_mut() {
        let empty = |value: &Value| *value == json!({}) || *value == json!([{}]);
        metadata.retain(|field, value| field != "resourceVersion" && !empty(value));
    }
    let strategy = &object["spec"]["updateStrategy"];
    if strategy["type"] == "RollingUpdate" && strategy["rollingUpdate"].is_null() {
        object["spec"]["updateStrategy"]["rollingUpdate"] =
            json!({"maxUnavailable": 1, "maxSurge": 0});
    }
    object
}
