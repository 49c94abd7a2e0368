//! An object's metadata.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};
use tranche_protocol::names;

/// The common part of `metadata`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub generation: i64,
    #[serde(deserialize_with = "version")]
    pub resource_version: u64,
    pub creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<Timestamp>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub finalizers: Vec<String>,
    pub owner_references: Vec<Owner>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Owner {
    pub api_version: String,
    pub kind: String,
    pub uid: String,
    pub controller: bool,
}

impl Meta {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    /// The hash of the revision that a pod, a ControllerRevision or a ReplicaSet is labelled with.
    pub fn revision(&self) -> String {
        let labels = [
            names::REVISION_LABEL,
            "controller.kubernetes.io/hash",
            names::TEMPLATE_HASH_LABEL,
        ];
        labels
            .iter()
            .find_map(|label| self.labels.get(*label))
            .map(|value| hash_of(value))
            .unwrap_or_default()
    }

    /// The UID of the object's controlling owner.
    pub fn controller(&self) -> Option<&str> {
        self.owner_references
            .iter()
            .find(|owner| owner.controller)
            .map(|owner| owner.uid.as_str())
    }
}

/// A StatefulSet puts its own name before the hash.
pub fn hash_of(revision: &str) -> String {
    revision.rsplit('-').next().unwrap_or_default().into()
}

/// Versions of one resource are decimal numbers that rise with every write.
fn version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    String::deserialize(deserializer)?
        .parse()
        .map_err(serde::de::Error::custom)
}
