use jiff::Timestamp;
use serde::Deserialize;
use tranche_api::Meta;

/// A core WireEvent, as far as any of ours reads it.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct WireEvent {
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
