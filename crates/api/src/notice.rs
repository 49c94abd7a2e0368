//! What the webhooks are told.

use jiff::Timestamp;
#[cfg(feature = "crd")]
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub struct Notice {
    /// The notice's identifier. It is the same in each attempt, so that a receiver can tell a repeat.
    pub id: String,
    /// What has happened.
    pub event: NoticeEvent,
    /// When it happened.
    #[cfg_attr(feature = "crd", schemars(with = "String"))]
    pub at: Timestamp,
    /// The revision that it is about.
    pub revision: String,
    /// That revision's first ten images.
    #[serde(default)]
    pub images: Vec<String>,
    /// The notice's text.
    pub message: String,
    /// The webhooks that have yet to be told.
    pub to: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub enum NoticeEvent {
    AwaitingApproval,
    Failed,
    RolledBack,
    Completed,
    Replaced,
}
