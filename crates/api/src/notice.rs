//! What the webhooks are told.

use std::collections::BTreeSet;

use jiff::Timestamp;
#[cfg(feature = "crd")]
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tranche_protocol::text::some_of;

use crate::{Span, Status};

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
}

/// A webhook that answers has a notice within seconds.
const OVERDUE: Span = Span::seconds(30);

impl Status {
    /// Says which webhooks have yet to take a notice that they should have had by `now`.
    pub fn overdue_notices(&self, now: Timestamp) -> Option<String> {
        let overdue = || {
            self.notices
                .iter()
                .filter(|it| Span::between(it.at, now) >= OVERDUE)
        };
        let webhooks: BTreeSet<_> = overdue().flat_map(|it| &it.to).collect();
        Some(format!(
            "The webhook {} has not taken {} notice(s), the first from {:.0}. The controller's log says why.",
            some_of(webhooks.into_iter())?,
            overdue().count(),
            overdue().next()?.at
        ))
    }
}
