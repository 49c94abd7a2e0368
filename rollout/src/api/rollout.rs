use serde::Deserialize;

use super::salvage;
use super::spec::Spec;
use super::status::Status;
use crate::meta::Meta;
use crate::names;
use crate::store::Object;

/// A Rollout, with as much of its metadata as Tranche reads.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Rollout {
    pub metadata: Meta,
    pub spec: Spec,
    #[serde(default, deserialize_with = "salvage::status")]
    pub status: Status,
}

impl Object for Rollout {
    fn name(&self) -> &str {
        &self.metadata.name
    }

    fn version(&self) -> u64 {
        self.metadata.resource_version
    }
}

impl Rollout {
    /// Whether the annotation `key` has exactly this value.
    pub(crate) fn says(&self, key: &str, value: &str) -> bool {
        self.metadata.annotation(key) == Some(value)
    }

    pub fn has_finalizer(&self) -> bool {
        self.metadata
            .finalizers
            .iter()
            .any(|name| name == names::FINALIZER)
    }

    /// Whether this Rollout rules in place of `other`: it is older, and names the same workload.
    ///
    /// Creation times are whole seconds. Within one, the Rollout that has already taken charge
    /// keeps it, and otherwise the one that was written first takes it.
    pub fn outranks(&self, other: &Self) -> bool {
        let seniority = |rollout: &Self| {
            let unclaimed = (!rollout.has_finalizer()).then_some(rollout.metadata.resource_version);
            (rollout.metadata.creation_timestamp, unclaimed)
        };
        self.metadata.namespace == other.metadata.namespace
            && self.spec.workload_ref == other.spec.workload_ref
            && self.metadata.name != other.metadata.name
            && (seniority(self), &self.metadata.name) < (seniority(other), &other.metadata.name)
    }
}
