//! The times of one release, as a watch of its pods shows them.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crate::api::condition;
use crate::follow::Change;

#[derive(Default)]
pub struct Stopwatch {
    image: String,
    /// The UIDs of the pods that have that image, of those among them that are ready, and of the pods that were deleted.
    created: HashSet<String>,
    pub ready: HashSet<String>,
    deleted: HashSet<String>,
    pub last_ready: Option<Instant>,
    pub first_deletion: Option<Instant>,
    /// The time for which no pod was being replaced, up to the last replacement that began.
    pub idle: Duration,
    idle_since: Option<Instant>,
}

impl Stopwatch {
    pub fn start(image: &str) -> Self {
        Self {
            image: image.into(),
            idle_since: Some(Instant::now()),
            ..Self::default()
        }
    }

    pub fn note(&mut self, change: &Change) {
        let (Some(pod), now) = (change.object, Instant::now()) else {
            return;
        };
        if pod["metadata"]["deletionTimestamp"].is_string() {
            self.first_deletion.get_or_insert(now);
            self.deleted.insert(change.uid.into());
            self.ready.remove(change.uid);
        } else if pod["spec"]["containers"][0]["image"] == *self.image {
            self.created.insert(change.uid.into());
            if condition(pod, "Ready")["status"] == "True" && self.ready.insert(change.uid.into()) {
                self.last_ready = Some(now);
            }
        }
        if self.created.len().max(self.deleted.len()) <= self.ready.len() {
            self.idle_since.get_or_insert(now);
        } else if let Some(since) = self.idle_since.take() {
            self.idle += now - since;
        }
    }
}
