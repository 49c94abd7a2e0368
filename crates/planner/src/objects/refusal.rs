//! Why Kubernetes could not create a pod, which it tells only in an event.

use jiff::Timestamp;
use serde::Deserialize;
use tranche_api::Span;
use tranche_protocol::text::excerpt;

use super::event::WireEvent;
use super::store::{Object, Store};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "WireEvent")]
pub struct Refusal {
    /// The UID of the event.
    pub uid: String,
    pub version: u64,
    /// The UID of the workload or ReplicaSet that could not create the pod.
    pub owner: String,
    pub message: String,
    pub last_seen: Option<Timestamp>,
}

impl Refusal {
    /// The field selector for these events.
    pub const SELECTOR: &str = "reason=FailedCreate,involvedObject.apiVersion=apps/v1";

    /// The latest message for the objects whose UIDs are `ours`, leaving out those from before `since`.
    pub fn latest(
        refusals: &Store<Self>,
        ours: impl Fn(&str) -> bool,
        since: Timestamp,
    ) -> Option<&str> {
        // Allow 5 s of slack, because an event's time is cut to whole seconds and comes from another clock.
        let recent = |refusal: &Self| {
            refusal
                .last_seen
                .is_some_and(|time| Span::seconds(5).after(time) >= since)
        };
        let relevant = refusals
            .iter()
            .filter(|refusal| ours(&refusal.owner) && recent(refusal));
        Some(&relevant.max_by_key(|refusal| refusal.version)?.message)
    }
}

impl Object for Refusal {
    /// Events are stored by UID, because their names repeat across namespaces.
    fn name(&self) -> &str {
        &self.uid
    }

    fn version(&self) -> u64 {
        self.version
    }
}

impl From<WireEvent> for Refusal {
    fn from(event: WireEvent) -> Self {
        Self {
            uid: event.metadata.uid,
            version: event.metadata.resource_version,
            owner: event.involved_object.uid,
            message: excerpt(&event.message),
            last_seen: event.last_timestamp,
        }
    }
}
