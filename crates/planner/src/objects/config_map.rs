use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use tranche_api::Meta;
use tranche_protocol::config_source::ConfigKind;
use tranche_protocol::writers::Habit;

use super::store::Object;

/// A ConfigMap, a Secret or a snapshot of either, without its content.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct ConfigMap {
    pub kind: ConfigKind,
    pub name: String,
    pub uid: String,
    pub version: u64,
    /// The UID of the object that controls it.
    pub owner: Option<String>,
    /// A Secret's must never leave this process. `config/secret_key.rs` makes one that may.
    pub digest: String,
    /// When it was last written, if its field managers tell.
    pub written_at: Option<Timestamp>,
    /// When it was last written, if that was by a writer that sends only differences.
    pub patched_at: Option<Timestamp>,
}

/// All that a pod can read of a ConfigMap or a Secret.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Content {
    pub data: Map<String, Value>,
    pub binary_data: Map<String, Value>,
}

impl Content {
    /// The digest is part of a snapshot's name. It is cryptographic, so that someone who may edit a
    /// ConfigMap cannot find other content with the same digest.
    pub fn digest(&self) -> String {
        let mut both = json!([self.data, self.binary_data]);
        both.sort_all_objects();
        format!("{:.32x}", Sha256::digest(both.to_string()))
    }
}

impl Object for ConfigMap {
    fn name(&self) -> &str {
        &self.name
    }

    fn version(&self) -> u64 {
        self.version
    }

    fn repeats(&self, known: &Self) -> bool {
        (&self.uid, &self.owner, &self.digest) == (&known.uid, &known.owner, &known.digest)
    }
}

#[derive(Deserialize)]
struct Wire {
    metadata: Metadata,
    /// The items of a list have no `kind`, but every Secret has a type.
    r#type: Option<String>,
    #[serde(flatten)]
    content: Content,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    #[serde(default)]
    managed_fields: Vec<Writer>,
    #[serde(flatten)]
    common: Meta,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Writer {
    manager: String,
    operation: String,
    time: Option<Timestamp>,
}

impl From<Wire> for ConfigMap {
    fn from(
        Wire {
            metadata,
            r#type,
            content,
        }: Wire,
    ) -> Self {
        let (writers, metadata) = (metadata.managed_fields, metadata.common);
        let last = writers.iter().max_by_key(|it| it.time);
        let written_at = last.and_then(|it| it.time);
        let last = last.filter(|it| {
            it.operation == "Update" && Habit::SendsOnlyDifferences.is_of(&it.manager)
        });
        Self {
            kind: r#type.map_or(ConfigKind::ConfigMap, |_| ConfigKind::Secret),
            written_at,
            patched_at: last.and_then(|it| it.time),
            owner: metadata.controller().map(String::from),
            name: metadata.name,
            uid: metadata.uid,
            version: metadata.resource_version,
            digest: content.digest(),
        }
    }
}
