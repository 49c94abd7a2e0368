//! Writes to the user's ConfigMap and to its snapshots.

use serde_json::json;
use tranche_api::WorkloadRef;
use tranche_planner::config::compare::snapshot_name;
use tranche_planner::config::secret_key;
use tranche_planner::decision::request_error::RequestError;
use tranche_planner::objects::{ConfigMap, Content, Workload};
use tranche_protocol::config_source::{ConfigKind, ConfigSource};
use tranche_protocol::stamp::Stamp;

use super::api::{Api, Change};
use super::clock::timestamp;
use super::writer::Writer;

pub(super) fn put(api: &mut Api, name: &str, value: String, owner: Option<String>) -> ConfigMap {
    let map = ConfigMap {
        kind: api.config.kind,
        name: name.into(),
        uid: api.unique("config"),
        version: api.version + 1,
        written_at: None,
        patched_at: (owner.is_none() && api.writer == Writer::Helm).then(|| timestamp(api.now)),
        owner,
        digest: digest(&value),
    };
    api.record(Change::ConfigMap(map.clone()));
    api.config.values.insert(name.into(), value.clone());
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

pub(super) fn remove(api: &mut Api, name: &str) {
    if api.config.maps.remove(name).is_some() {
        api.record(Change::ConfigMapGone(name.into()));
    }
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
    create(api, seen, name, value.to_owned())
}

pub(super) fn create_key(api: &mut Api, seen: &Workload) -> Result<ConfigMap, RequestError> {
    let (name, value) = (
        secret_key::name(&subject(api), &seen.uid),
        api.unique("key"),
    );
    create(api, seen, &name, value)
}

fn create(
    api: &mut Api,
    seen: &Workload,
    name: &str,
    value: String,
) -> Result<ConfigMap, RequestError> {
    match api.config.maps.get(name) {
        Some((found, _)) if found.owner.as_ref() == Some(&seen.uid) => Ok(found.clone()),
        None if api.config.full => Err(RequestError::Refused("exceeded quota".into())),
        _ => Ok(put(api, name, value, Some(seen.uid.clone()))),
    }
}

fn subject(api: &Api) -> WorkloadRef {
    WorkloadRef {
        kind: api.form.kind,
        name: api.names.workload.clone(),
        ..WorkloadRef::default()
    }
}

/// The name of the key that names the snapshots of a Secret.
pub fn key_name(api: &Api) -> Option<String> {
    Some(secret_key::name(&subject(api), &api.workload.as_ref()?.uid))
}

fn is_snapshot_of(api: &Api, name: &str, value: &str) -> bool {
    let keyed = || secret_key::keyed(&digest(api.config.value(&key_name(api)?)?), &digest(value));
    let digest = match api.config.kind {
        ConfigKind::ConfigMap => Some(digest(value)),
        ConfigKind::Secret => keyed(),
    };
    digest.is_some_and(|it| snapshot_name(&subject(api), &it) == name)
}

pub(super) fn confirm(api: &Api, stamp: &Stamp) -> Result<(), RequestError> {
    if stamp.values().any(|name| api.config.value(name).is_none()) {
        return Err(RequestError::Stale);
    }
    let is_live = |(key, snapshot): (&String, &String)| {
        api.config
            .value(ConfigSource::of(key).name())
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
        .filter(|(live, _)| (&live.uid, live.version) == (&seen.uid, seen.version))
        .ok_or(RequestError::Stale)?;
    remove(api, &seen.name);
    Ok(())
}
