//! Compares a template's stamp with the live content of its ConfigMaps and Secrets.

use std::collections::{BTreeMap, BTreeSet};

use tranche_api::{Spec, WorkloadRef};
use tranche_protocol::config_source::ConfigSource;
use tranche_protocol::stamp::Stamp;
use tranche_protocol::text::digest;

use crate::objects::{Content, Workload};

/// The keys of what is to be staged, and for each whether it is optional. An agent that reads a ConfigMap through the API
/// would take an empty snapshot for its defaults, so such a ConfigMap is never optional.
pub fn staged(spec: &Spec, workload: &Workload) -> BTreeMap<String, bool> {
    let Some(staging) = &spec.stage_config else {
        return BTreeMap::new();
    };
    let config_maps = workload
        .config_maps
        .iter()
        .filter(|(name, _)| !staging.include.contains(name));
    let config_maps =
        config_maps.map(|(name, optional)| (ConfigSource::ConfigMap(name), *optional));
    let included = staging
        .include
        .iter()
        .map(|name| (ConfigSource::Included(name), false));
    let secrets = workload
        .secrets
        .iter()
        .map(|(name, optional)| (ConfigSource::Secret(name), *optional));
    let all = config_maps.chain(included).chain(secrets);
    all.filter(|(source, _)| staging.allows(*source))
        .map(|(source, optional)| (source.key(), optional))
        .collect()
}

/// The name of the snapshot whose content has this digest. Equal content gives an equal name, and so an equal stamp.
pub fn snapshot_name(subject: &WorkloadRef, digest: &str) -> String {
    let kind = subject.kind.name().to_lowercase();
    let stem: String = subject.name.chars().take(180).collect();
    match stem.len() < subject.name.len() {
        true => format!(
            "{}-{}-{kind}-{digest}",
            stem.trim_end_matches('.'),
            snapshot_label(subject)
        ),
        false => format!("{stem}-{kind}-{digest}"),
    }
}

/// `stamp` with the live content of each of its ConfigMaps that exists. `live` gives the digest of that content.
pub fn live_stamp(
    subject: &WorkloadRef,
    stamp: &Stamp,
    live: impl Fn(&str) -> Option<String>,
) -> Stamp {
    let entry = |(name, snapshot): (&String, &String)| {
        let snapshot =
            live(name).map_or_else(|| snapshot.clone(), |it| snapshot_name(subject, &it));
        (name.clone(), snapshot)
    };
    stamp.iter().map(entry).collect()
}

/// The value of the label on a workload's snapshots.
pub fn snapshot_label(subject: &WorkloadRef) -> String {
    digest(&subject.to_string())
}

/// The token with which `retry` or `recheck` asks for the live content to be released, when there is no
/// verdict to lift.
pub fn retry_token(workload_uid: &str, generation: i64) -> String {
    format!("{workload_uid}.{generation}/config")
}

pub struct Comparison<'a> {
    workload: &'a Workload,
    /// The stamp that the live content calls for.
    pub wanted: Stamp,
    /// The staged ConfigMaps that do not exist, and for each whether it is optional.
    pub absent: BTreeMap<String, bool>,
}

impl<'a> Comparison<'a> {
    /// `live` gives the digest of each ConfigMap that exists. A missing optional ConfigMap gets an empty snapshot. A
    /// missing required ConfigMap keeps the snapshot that the template's stamp names.
    pub fn new(
        subject: &WorkloadRef,
        workload: &'a Workload,
        staged: BTreeMap<String, bool>,
        live: impl Fn(&str) -> Option<String>,
    ) -> Self {
        let (mut wanted, mut absent) = (Stamp::new(), BTreeMap::new());
        for (name, optional) in staged {
            absent.extend(live(&name).is_none().then(|| (name.clone(), optional)));
            let snapshot = match live(&name) {
                Some(digest) => Some(snapshot_name(subject, &digest)),
                None if optional => Some(snapshot_name(subject, &Content::default().digest())),
                None => workload.stamp.get(&name).cloned(),
            };
            wanted.extend(snapshot.map(|snapshot| (name, snapshot)));
        }
        Self {
            workload,
            wanted,
            absent,
        }
    }

    /// The template's ConfigMaps that have been edited, or have begun or ceased to be staged, since `offered`, the last
    /// stamp made from the live content. A ConfigMap that `offered` lacks is compared with the template's own stamp
    /// instead. In that comparison, deleting the ConfigMap is not an edit.
    pub fn edited_since_last_stamp(&self, offered: Option<&Stamp>) -> Vec<&String> {
        let is_edited = |name: &&String| {
            let (wanted, absent) = (self.wanted.get(*name), self.absent.get(*name));
            match (
                offered.map(|offered| offered.get(*name)),
                self.workload.stamp.get(*name),
            ) {
                (Some(Some(offered)), _) => wanted != Some(offered) && absent != Some(&false),
                // The ConfigMap is no longer staged, and `offered` already left it out.
                (Some(None), _) if wanted.is_none() && absent.is_none() => false,
                (_, Some(own)) => wanted != Some(own) && absent.is_none(),
                (_, None) => wanted.is_some() || absent.is_some(),
            }
        };
        let names = self
            .wanted
            .keys()
            .chain(self.absent.keys())
            .chain(self.workload.stamp.keys());
        BTreeSet::from_iter(names)
            .into_iter()
            .filter(is_edited)
            .collect()
    }
}
