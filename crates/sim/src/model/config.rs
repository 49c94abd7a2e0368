//! A workload with one ConfigMap, its snapshots, and what each pod reads.
//!
//! Here a revision is an image with a stamp, and is named for both.

use serde_json::{Value, json};
use tranche_planner::config::compare::snapshot_name;
use tranche_planner::decision::request_error::RequestError;
use tranche_planner::objects::{ConfigMap, Content, Pod, Workload};
use tranche_protocol::names;
use tranche_protocol::stamp::Stamp;

use super::admission;
use super::api::{Api, Change};
use super::manifest::{Behaviour, Image};

pub(super) fn put(api: &mut Api, name: &str, value: String, owner: Option<String>) -> ConfigMap {
    let map = ConfigMap {
        name: name.into(),
        uid: api.unique("config"),
        version: api.version + 1,
        owner,
        digest: digest(&value),
    };
    api.record(Change::ConfigMap(map.clone()));
    api.config.maps.insert(name.into(), (map.clone(), value));
    map
}

fn digest(value: &str) -> String {
    let data = [("value".to_owned(), json!(value))].into_iter().collect();
    Content {
        data,
        ..Content::default()
    }
    .digest()
}

/// Makes the template mount the ConfigMap.
pub(super) fn mount(api: &Api, spec: &mut Value) {
    if api.config.is_used() {
        spec["template"]["metadata"] = json!({"labels": {"app": "agent"}});
        spec["template"]["spec"]["volumes"] =
            json!([{"configMap": {"name": api.names.config_map}}]);
    }
}

/// Names the revision of the stored template. A value that begins with "bad" crashes its pods.
pub(super) fn name_revision(api: &mut Api) {
    let Some(workload) = api.workload.clone().filter(|_| api.config.is_used()) else {
        return;
    };
    let image = api.object["spec"]["template"]["spec"]["containers"][0]["image"]
        .as_str()
        .unwrap_or_default();
    let value = workload
        .stamp
        .get(&api.names.config_map)
        .and_then(|snapshot| api.config.value(snapshot));
    let name = format!("{image}+{}", value.unwrap_or("live"));
    let behaviour = match name.contains("bad") {
        true => Behaviour::CrashLoops,
        false => (api.images.get(image)).map_or(Behaviour::Healthy, |it| it.behaviour),
    };
    api.manifest.image = Image::new(&name, behaviour);
    api.images.insert(name.clone(), api.manifest.image.clone());
    api.config.templates.insert(name, workload.template.clone());
}

/// Puts a new pod through the pod policy, which fails open.
pub(super) fn admit(api: &mut Api, pod: &mut Pod) {
    let Some(asked) = api
        .config
        .templates
        .get(&pod.revision)
        .and_then(|it| it.to_value().ok())
    else {
        return;
    };
    let admitted = admission::staged_pod(api, asked);
    let labels = &admitted["metadata"]["labels"];
    pod.stamp = labels[names::CONFIG_LABEL].as_str().map(Into::into);
    pod.staged = labels.get(names::STAGED_LABEL).is_some();
    let mounted = admitted["spec"]["volumes"][0]["configMap"]["name"].as_str();
    api.config
        .mounts
        .insert(pod.uid.clone(), mounted.unwrap_or_default().into());
    api.config.read(pod, api.now);
}

pub(super) fn snapshot(
    api: &mut Api,
    seen: &Workload,
    name: &str,
    source: Option<&str>,
) -> Result<ConfigMap, RequestError> {
    let value = source.and_then(|source| api.config.value(source));
    let value = value
        .filter(|value| is_snapshot_of(api, name, value))
        .ok_or(RequestError::Stale)?;
    match api.config.maps.get(name) {
        Some((found, _)) => Ok(found.clone()),
        None if api.config.full => Err(RequestError::Refused("exceeded quota".into())),
        None => Ok(put(api, name, value.to_owned(), Some(seen.uid.clone()))),
    }
}

fn is_snapshot_of(api: &Api, name: &str, value: &str) -> bool {
    let mut subjects = api.rollout.iter().map(|rollout| &rollout.spec.workload_ref);
    subjects.any(|subject| snapshot_name(subject, &digest(value)) == name)
}

pub(super) fn confirm(api: &Api, stamp: &Stamp) -> Result<(), RequestError> {
    if stamp.values().any(|name| api.config.value(name).is_none()) {
        return Err(RequestError::Stale);
    }
    let is_live = |(name, snapshot): (&String, &String)| {
        api.config
            .value(name)
            .is_none_or(|value| is_snapshot_of(api, snapshot, value))
    };
    stamp
        .iter()
        .all(is_live)
        .then_some(())
        .ok_or(RequestError::Stale)
}

pub(super) fn delete(api: &mut Api, seen: &ConfigMap) -> Result<(), RequestError> {
    api.config
        .maps
        .get(&seen.name)
        .filter(|(live, _)| live == seen)
        .ok_or(RequestError::Stale)?;
    api.config.maps.remove(&seen.name);
    api.record(Change::ConfigMapGone(seen.name.clone()));
    Ok(())
}
