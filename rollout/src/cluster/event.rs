use jiff::Timestamp;
use serde::Deserialize;

use crate::meta::Meta;

/// A core Event, as far as any of ours reads it.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Event {
    pub metadata: Meta,
    pub involved_object: Involved,
    pub message: String,
    pub last_timestamp: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Involved {
    pub name: String,
    pub uid: String,
}
