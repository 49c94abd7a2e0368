//! ConfigMaps and Secrets, which are known by a digest.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use tranche_planner::objects::Content;
use tranche_protocol::config_source::ConfigKind;
use tranche_protocol::text::hash;

#[derive(Debug)]
pub struct ConfigObject {
    pub kind: ConfigKind,
    pub name: String,
    pub namespace: Option<String>,
    /// Of the [`Content`] that the API server would store.
    pub digest: String,
    /// The hash of each key's value.
    pub keys: BTreeMap<String, u64>,
    /// Its entries, if they were asked for.
    pub data: Value,
}

impl ConfigObject {
    /// A key with no value is stored as an empty string.
    pub(super) fn read(kind: ConfigKind, object: &Value, keeps_data: bool) -> Self {
        let entries = |field: &str| {
            let entries = object[field].as_object().into_iter().flatten();
            entries.map(|(key, value)| {
                (
                    key.clone(),
                    if value.is_null() {
                        "".into()
                    } else {
                        value.clone()
                    },
                )
            })
        };
        let encoded = entries("stringData").map(|(key, value)| {
            (
                key,
                BASE64_STANDARD
                    .encode(value.as_str().unwrap_or_default())
                    .into(),
            )
        });
        let content = Content {
            data: entries("data").chain(encoded).collect(),
            binary_data: entries("binaryData").collect(),
        };
        let text = |field: &str| object["metadata"][field].as_str().map(String::from);
        Self {
            kind,
            name: text("name").unwrap_or_default(),
            namespace: text("namespace"),
            digest: content.digest(),
            keys: (content.data.iter().chain(&content.binary_data))
                .map(|(key, value)| (key.clone(), hash(value.as_str().unwrap_or_default())))
                .collect(),
            data: match keeps_data {
                true => Value::from_iter(content.data.into_iter().chain(content.binary_data)),
                false => Value::Null,
            },
        }
    }
}
