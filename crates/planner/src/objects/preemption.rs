//! A pod that the scheduler has preempted. The pod is soon gone, and only an event is left.

use jiff::Timestamp;
use serde::Deserialize;

use super::event::WireEvent;
use super::store::Object;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(from = "WireEvent")]
pub struct Preemption {
    /// The UID of the event, not of the pod.
    pub uid: String,
    pub version: u64,
    /// The pod, as `namespace/name`.
    pub pod: String,
    pub pod_uid: String,
    pub node: String,
    pub at: Timestamp,
}

impl Preemption {
    /// The field selector for these events.
    pub const SELECTOR: &str = "reason=Preempted,involvedObject.kind=Pod";
}

impl Object for Preemption {
    /// Events are stored by UID, because their names repeat across namespaces.
    fn name(&self) -> &str {
        &self.uid
    }

    fn version(&self) -> u64 {
        self.version
    }
}

impl From<WireEvent> for Preemption {
    fn from(
        WireEvent {
            metadata,
            involved_object,
            message,
            ..
        }: WireEvent,
    ) -> Self {
        Self {
            pod: format!("{}/{}", metadata.namespace, involved_object.name),
            pod_uid: involved_object.uid,
            node: message
                .rsplit_once(" on node ")
                .map_or("", |(_, node)| node)
                .into(),
            at: metadata.creation_timestamp.unwrap_or_default(),
            uid: metadata.uid,
            version: metadata.resource_version,
        }
    }
}
