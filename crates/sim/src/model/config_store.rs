//! The ConfigMaps of the world, and what each pod has read from them.

use std::collections::BTreeMap;

use tranche_planner::objects::{ConfigMap, Pod};
use tranche_planner::worker::OptionalWatch;
use tranche_protocol::config_source::ConfigKind;

use super::clock::Second;
use super::manifest::Behaviour;

#[derive(Default)]
pub struct Config {
    /// Whether the workload mounts the user's ConfigMap.
    pub is_used: bool,
    /// What the user's config and its snapshots are.
    pub kind: ConfigKind,
    /// The user's and the snapshots, each with its one value.
    pub maps: BTreeMap<String, (ConfigMap, String)>,
    /// The last value of each, also once it is gone.
    pub(super) values: BTreeMap<String, String>,
    /// Each value of the user's ConfigMap, by the version of its write.
    pub(super) edits: BTreeMap<u64, String>,
    /// The ConfigMap that each pod has mounted, by its UID.
    pub mounts: BTreeMap<String, String>,
    /// Whether a quota refuses new ones.
    pub full: bool,
    /// What each value does to a pod that has read it, whatever its image.
    pub effects: BTreeMap<String, Behaviour>,
    /// The value that each pod last read, and when, by its UID.
    pub(super) reads: BTreeMap<String, (String, Second)>,
}

impl Config {
    pub fn value(&self, name: &str) -> Option<&str> {
        self.maps.get(name).map(|(_, value)| value.as_str())
    }

    /// The value that the user's ConfigMap had last been given at this version.
    pub fn value_at(&self, version: u64) -> Option<&str> {
        self.edits
            .range(..=version)
            .next_back()
            .map(|(_, value)| value.as_str())
    }

    pub(super) fn was_edited_since(&self, version: u64) -> bool {
        self.edits.range(version + 1..).next().is_some()
    }

    pub fn read_by(&self, pod: &Pod) -> Option<&str> {
        self.reads.get(&pod.uid).map(|(value, _)| value.as_str())
    }

    /// What the value that a pod has read does to it, and since when.
    pub(super) fn effect_on(&self, pod: &Pod) -> Option<(Behaviour, Second)> {
        let (value, since) = self.reads.get(&pod.uid)?;
        Some((*self.effects.get(value)?, *since))
    }

    /// Has a pod read what it has mounted, and says whether that is new to it.
    pub(super) fn read(&mut self, pod: &Pod, now: Second) -> bool {
        let value = self.mounts.get(&pod.uid).and_then(|name| self.value(name));
        let Some(value) = value.filter(|value| self.read_by(pod) != Some(value)) else {
            return false;
        };
        self.reads.insert(pod.uid.clone(), (value.into(), now));
        true
    }

    pub(super) fn list(&self, watch: &OptionalWatch, live: &str) -> Vec<ConfigMap> {
        let maps = self.maps.values().map(|(map, _)| map);
        maps.filter(|map| watch_of(self.kind, &map.name, live) == *watch)
            .cloned()
            .collect()
    }
}

pub(super) fn watch_of(kind: ConfigKind, name: &str, live: &str) -> OptionalWatch {
    match name == live {
        true => OptionalWatch::Config(kind, name.into()),
        false => OptionalWatch::Snapshots(kind),
    }
}
