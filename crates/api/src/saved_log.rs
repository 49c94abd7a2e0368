//! The last lines of a failed release's containers, kept after their pods have gone.
//!
//! They are a resource of their own, in an API group of their own, so that no right on a Rollout gives access to them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tranche_protocol::names;

use crate::rollout::Rollout;

/// Where a log comes from. A Rollout keeps the latest of each.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LogSource {
    /// The pods of a revision that failed or was aborted.
    Pods,
    /// The pod of a Job check that failed.
    Job,
}

impl LogSource {
    pub const ALL: [Self; 2] = [Self::Pods, Self::Job];

    /// The name of the SavedLog of this Rollout.
    pub fn name(self, rollout: &str) -> String {
        match self {
            Self::Pods => format!("{rollout}.pods"),
            Self::Job => format!("{rollout}.job"),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SavedLog {
    /// The revision that was being judged.
    pub revision: String,
    pub saved_at: Timestamp,
    pub containers: Vec<ContainerLog>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ContainerLog {
    pub pod: String,
    pub node: String,
    pub container: String,
    pub lines: String,
    /// Why the log could not be read, if it could not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl SavedLog {
    pub const API_VERSION: &str = "logs.tranche.dev/v1beta1";
    pub const KIND: &str = "SavedLog";

    /// The object to apply. The Rollout owns it, so Kubernetes deletes it with the Rollout.
    pub fn manifest(&self, source: LogSource, rollout: &Rollout) -> Value {
        let (meta, mut object) = (&rollout.metadata, json!(self));
        (object["apiVersion"], object["kind"]) = (Self::API_VERSION.into(), Self::KIND.into());
        object["metadata"] = json!({
            "name": source.name(&meta.name),
            "ownerReferences": [{"apiVersion": names::API_VERSION, "kind": "Rollout", "name": meta.name, "uid": meta.uid}],
        });
        object
    }
}
