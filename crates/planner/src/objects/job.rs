//! A Job that Tranche has made, and its pod.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use tranche_api::Meta;
use tranche_protocol::text::excerpt;

use super::condition::condition;
use super::pod::Pod;
use super::pod_status::Status;
use super::store::Object;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct Job {
    pub name: String,
    pub uid: String,
    pub version: u64,
    pub created: Timestamp,
    pub suspended: bool,
    /// How many of its pods have to succeed.
    pub completions: u32,
    /// `None` until the Job ends. Then `Ok` if it completed, or the reason why it failed.
    pub outcome: Option<Result<(), String>>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub struct JobPod {
    /// `pod.owner` is the UID of the Job.
    pub pod: Pod,
    pub has_its_images: bool,
    pub pull_errors: Vec<String>,
    /// The names of the containers that have exited with 0.
    pub succeeded: Vec<String>,
}

impl Object for Job {
    fn name(&self) -> &str {
        &self.name
    }

    fn version(&self) -> u64 {
        self.version
    }
}

impl Object for JobPod {
    fn name(&self) -> &str {
        &self.pod.name
    }

    fn version(&self) -> u64 {
        self.pod.version
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Meta,
    /// A Job's conditions have the same form as a pod's, so the pod's `Status` type reads both.
    status: Status,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    suspend: bool,
    completions: Option<u32>,
}

impl From<Wire> for Job {
    fn from(
        Wire {
            metadata,
            status,
            spec,
        }: Wire,
    ) -> Self {
        let holds = |kind| condition(&status.conditions, kind, "True");
        let failure = holds("Failed").or(holds("FailureTarget"));
        Self {
            outcome: failure
                .map(|it| Err(excerpt(&it.reason)))
                .or(holds("Complete").map(|_| Ok(()))),
            suspended: spec.suspend,
            completions: spec.completions.unwrap_or(1),
            name: metadata.name,
            uid: metadata.uid,
            created: metadata.creation_timestamp.unwrap_or_default(),
            version: metadata.resource_version,
        }
    }
}

impl TryFrom<Value> for JobPod {
    type Error = serde_json::Error;

    fn try_from(object: Value) -> Result<Self, Self::Error> {
        let Wire {
            metadata, status, ..
        } = Wire::deserialize(&object)?;
        Ok(Self {
            pod: Pod {
                owner: metadata.controller().map(String::from),
                ..Pod::deserialize(&object)?
            },
            has_its_images: status.has_its_images(),
            pull_errors: status.pull_errors(),
            succeeded: status.succeeded(),
        })
    }
}
