//! Writes to the workload's spec and metadata. It is kept as JSON, as the policy and the patches need it.

use serde::Deserialize;
use serde_json::{Value, json};
use tranche_api::Kind;
use tranche_planner::objects::{Budget, Shape, Workload};
use tranche_protocol::config_source::ConfigSource;
use tranche_protocol::names;

use super::admission::{self, Refused};
use super::api::Api;
use super::clock::timestamp;
use super::managed_fields;
use super::manifest::{Form, Manifest};
use super::writer::{Bystander, RESTART, Writer, restart_of};

/// The note of a server-side apply that conflicted with a field that the controller owns.
pub const CONFLICT: &str = "conflict with the controller";
/// The same, for a field that a revert wrote.
pub const CONFLICT_WITH_A_REVERT: &str = "conflict with a revert";

/// A user applies a manifest. Sent `whole`, as by `kubectl replace`, it has none of Tranche's metadata.
pub(super) fn apply(
    api: &mut Api,
    manifest: Manifest,
    form: Form,
    whole: bool,
) -> Result<(), Refused> {
    let (writer, exists) = (api.writer, api.workload.is_some());
    let last = api.applied.as_ref().filter(|_| exists && !whole);
    if writer == Writer::OnItsOwnChange && last.is_some_and(|it| (&it.0, it.1) == (&manifest, form))
    {
        return Ok(());
    }
    let has_new_config = last.is_some_and(|it| api.config.was_edited_since(it.2));
    let object = written(api, &manifest, form, whole);
    let is_silent = match writer {
        _ if whole || !exists || object["spec"] != api.object["spec"] => false,
        Writer::Helm => true,
        Writer::EditsInPlace => !has_new_config,
        _ => false,
    };
    let (asked, before) = ((manifest.clone(), form), api.manifest.image.clone());
    let (manifest, form) = as_a_hold_sees_it(api, manifest, form);
    api.images
        .insert(manifest.image.name.clone(), manifest.image.clone());
    if !is_silent {
        store(api, object, writer.manager()).inspect_err(|_| api.is_half_applied = true)?;
        let value = api.config.value(&api.names.config_map).map(String::from);
        api.last_sent = Some((manifest.image.name.clone(), value));
    }
    api.sent_before_silence = api.last_sent.clone().filter(|_| is_silent);
    api.is_half_applied &= before == manifest.image;
    api.applied = Some((asked.0, asked.1, api.version));
    let image = api.manifest.image.clone();
    api.notes
        .extend((image != manifest.image).then_some("kept out"));
    (api.manifest, api.form) = (Manifest { image, ..manifest }, form);
    Ok(())
}

pub(super) fn write_as(api: &mut Api, bystander: Bystander) -> Result<(), Refused> {
    const MANAGER: &str = "bystander";
    let metadata = json!({"metadata": {"annotations": {RESTART: api.version.to_string()}}});
    let restart = json!({"spec": {"template": metadata}});
    let (applied, note) = match bystander {
        Bystander::Reloader => {
            api.notes.push("a reloader");
            return patch(api, &restart, "Reloader");
        }
        Bystander::RestartingApplier => (restart, "a second applier restarts the pods"),
        Bystander::AnnotatingApplier => (metadata, "a second applier annotates the workload"),
    };
    api.notes.push(note);
    let (object, _) = managed_fields::apply(&api.object, &applied, MANAGER);
    store(api, object, MANAGER)
}

/// The object that admission is shown.
fn written(api: &mut Api, manifest: &Manifest, form: Form, whole: bool) -> Value {
    let mut object = match &api.workload {
        Some(_) => api.object.clone(),
        None => {
            json!({"kind": form.kind, "metadata": {"name": api.names.workload, "uid": api.unique(&api.names.uid_prefix()), "creationTimestamp": timestamp(api.now)}})
        }
    };
    let (spec, writer) = (api.asked_spec(manifest, form), api.writer);
    if writer == Writer::ServerSide && (!whole || api.workload.is_none()) {
        let (applied, conflicts) = managed_fields::apply(
            &object,
            &naming_held_fields(spec, form.kind),
            writer.manager(),
        );
        api.notes.push("server-side apply");
        api.notes
            .extend(conflicts.contains(names::MANAGER).then_some(CONFLICT));
        let with_a_revert =
            conflicts.contains(names::REVERT_MANAGER) || conflicts.contains(names::UNDO_MANAGER);
        api.notes
            .extend(with_a_revert.then_some(CONFLICT_WITH_A_REVERT));
        return applied;
    }
    if whole || writer == Writer::OnItsOwnChange {
        object["spec"] = spec;
        if let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.retain(|field, _| field != "labels" && field != "annotations");
        }
    } else {
        writer.write(&mut object, spec);
    }
    managed_fields::update(&api.object, &mut object, writer.manager());
    if writer == Writer::Helm {
        managed_fields::note_time(&mut object, writer.manager(), timestamp(api.now));
    }
    object
}

/// Nobody owns a field once it has been held, so a server-side apply has to name it in order to remove it.
fn naming_held_fields(spec: Value, kind: Kind) -> Value {
    let mut named = match kind {
        Kind::Deployment => json!({"paused": null, "strategy": {"rollingUpdate": null}}),
        _ => json!({"updateStrategy": {"rollingUpdate": null}}),
    };
    json_patch::merge(&mut named, &spec);
    json!({"spec": named})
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
    update(api, object, manager)
}

/// Any write but a server-side apply.
pub(super) fn update(api: &mut Api, mut object: Value, manager: &str) -> Result<(), Refused> {
    managed_fields::update(&api.object, &mut object, manager);
    store(api, object, manager)
}

/// Admits and stores the object, as the API server does. Its status stays as it is.
fn store(api: &mut Api, object: Value, manager: &str) -> Result<(), Refused> {
    let mut object = with_defaults(admission::admit_workload(
        api,
        with_defaults(object),
        manager,
    )?);
    let image = object["spec"]["template"]["spec"]["containers"][0]["image"].as_str();
    api.manifest.image = image
        .and_then(|name| api.images.get(name))
        .cloned()
        .unwrap_or_default();
    let old = api.workload.is_some().then_some(&api.object);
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
    workload.conditions.clone_from(&before.conditions);
    match (&mut workload.shape, &before.shape) {
        (Shape::DaemonSet, _) => workload.desired = before.desired,
        (Shape::StatefulSet(now), Shape::StatefulSet(before)) => {
            now.current.clone_from(&before.current)
        }
        _ => {}
    }
    api.object = object;
    name_revision(api, &workload);
    api.put_workload(workload);
    Ok(())
}

fn name_revision(api: &mut Api, workload: &Workload) {
    let mut image = api.manifest.image.name.clone();
    image.extend(restart_of(&api.object).map(|it| format!("~{it}")));
    let snapshot = workload.stamp.values().next();
    // The same image and value are another revision once the ConfigMap is included.
    if workload
        .stamp
        .keys()
        .any(|key| matches!(ConfigSource::of(key), ConfigSource::Included(_)))
    {
        image += if image.contains('~') {
            "included"
        } else {
            "~included"
        };
    }
    api.revision = match (api.revision_of(&workload.template), snapshot) {
        (Some(known), _) => known.clone(),
        (None, Some(snapshot)) => format!("{image}+{}", api.config.values[snapshot]),
        (None, None) => image,
    };
    api.templates
        .insert(api.revision.clone(), workload.template.clone());
}

fn with_defaults(mut object: Value) -> Value {
    if let Some(metadata) = object["metadata"].as_object_mut() {
        let empty =
            |value: &Value| *value == json!({}) || *value == json!([]) || *value == json!([{}]);
        metadata.retain(|field, value| field != "resourceVersion" && !empty(value));
    }
    if let Some(Value::Object(metadata)) = object.pointer_mut("/spec/template/metadata") {
        metadata.retain(|_, value| *value != json!({}));
    }
    let strategy = &object["spec"]["updateStrategy"];
    if strategy["type"] == "RollingUpdate" && strategy["rollingUpdate"].is_null() {
        object["spec"]["updateStrategy"]["rollingUpdate"] =
            json!({"maxUnavailable": 1, "maxSurge": 0});
    }
    object
}
