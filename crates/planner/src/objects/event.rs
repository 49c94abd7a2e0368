use jiff::Timestamp;
use serde::Deserialize;
use tranche_api::Meta;

/// The fields of a core/v1 Event that `Preemption` and `Refusal` read.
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
