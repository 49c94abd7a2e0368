//! Compares a template's stamp with the live content of its ConfigMaps.

use std::collections::BTreeMap;

use tranche_api::{Spec, WorkloadRef};
use tranche_protocol::names::ROOT_CA;
use tranche_protocol::stamp::Stamp;
use tranche_protocol::text::digest;

use crate::objects::{Content, Workload};

/// The ConfigMaps to stage, and for each whether it is optional.
pub fn staged<'a>(spec: &'a Spec, workload: &'a Workload) -> impl Iterator<Item = (&'a str, bool)> {
    let is_staged = |name: &String| {
        name != ROOT_CA
            && spec
                .stage_config
                .as_ref()
                .is_some_and(|it| !it.except.contains(name))
    };
    let references = workload
        .config_maps
        .iter()
        .filter(move |(name, _)| is_staged(name));
    references.map(|(name, optional)| (name.as_str(), *optional))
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
pub fn live_stamp<'d>(
    subject: &WorkloadRef,
    stamp: &Stamp,
    live: impl Fn(&str) -> Option<&'d str>,
) -> Stamp {
    let entry = |(name, snapshot): (&String, &String)| {
        let snapshot = live(name).map_or_else(|| snapshot.clone(), |it| snapshot_name(subject, it));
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
    pub absent: BTreeMap<&'a str, bool>,
}

impl<'a> Comparison<'a> {
    /// `live` gives the digest of each ConfigMap that exists. A missing optional ConfigMap gets an empty snapshot. A
    /// missing required ConfigMap keeps the snapshot that the template's stamp names.
    pub fn new<'d>(
        subject: &WorkloadRef,
        workload: &'a Workload,
        staged: impl Iterator<Item = (&'a str, bool)>,
        live: impl Fn(&str) -> Option<&'d str>,
    ) -> Self {
        let (mut wanted, mut absent) = (Stamp::new(), BTreeMap::new());
        for (name, optional) in staged {
            absent.extend(live(name).is_none().then_some((name, optional)));
            let snapshot = match live(name) {
                Some(digest) => Some(snapshot_name(subject, digest)),
                None if optional => Some(snapshot_name(subject, &Content::default().digest())),
                None => workload.stamp.get(name).cloned(),
            };
            wanted.extend(snapshot.map(|snapshot| (name.into(), snapshot)));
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
    pub fn edited_since_last_stamp(&self, offered: Option<&Stamp>) -> Vec<&'a str> {
        let is_edited = |name: &&str| {
            let (wanted, absent) = (self.wanted.get(*name), self.absent.get(name));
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
        let names = self.workload.config_maps.keys().map(String::as_str);
        names.filter(is_edited).collect()
    }
}
