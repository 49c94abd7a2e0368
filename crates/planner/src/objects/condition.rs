use jiff::Timestamp;
use serde::Deserialize;

/// An entry of `status.conditions`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub last_transition_time: Option<Timestamp>,
}

pub(super) fn condition<'a>(
    conditions: &'a [Condition],
    kind: &str,
    status: &str,
) -> Option<&'a Condition> {
    conditions
        .iter()
        .find(|condition| condition.kind == kind && condition.status == status)
}
