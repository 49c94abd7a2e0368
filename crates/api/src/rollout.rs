use serde::Deserialize;
use tranche_protocol::text::command;
use tranche_protocol::{names, selection};

use crate::history::SignalKind;
use crate::meta::Meta;
use crate::salvage;
use crate::spec::Spec;
use crate::status::Status;

/// A Rollout, with as much of its metadata as Tranche reads.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Rollout {
    pub metadata: Meta,
    pub spec: Spec,
    #[serde(default, deserialize_with = "salvage::status")]
    pub status: Status,
}

impl Rollout {
    /// The plugin's `verb` for this Rollout, quoted for a message and ready to paste.
    pub fn command(&self, verb: &str) -> String {
        command(verb, &self.metadata.name, &self.metadata.namespace)
    }

    /// Whether the annotation `key` has exactly this value.
    pub fn says(&self, key: &str, value: &str) -> bool {
        self.metadata.annotation(key) == Some(value)
    }

    /// Whether a person has given this signal for `target`.
    pub fn signals(&self, kind: SignalKind, target: &str) -> bool {
        self.says(kind.annotation(), target)
    }

    /// How a person has lifted the verdict with this name, if they have. Of both, the more cautious counts.
    pub fn lifts(&self, verdict: &str) -> Option<SignalKind> {
        [SignalKind::Rechecked, SignalKind::Retried]
            .into_iter()
            .find(|kind| self.signals(*kind, verdict))
    }

    /// Whether the release in flight is promoted.
    pub fn is_promoted(&self) -> bool {
        let mut releases = self.status.release.iter();
        releases.any(|release| !release.rollback && self.signals(SignalKind::Promoted, &release.id))
    }

    pub fn has_finalizer(&self) -> bool {
        self.metadata
            .finalizers
            .iter()
            .any(|name| name == names::FINALIZER)
    }

    /// The name of the ClusterRolloutPolicy that keeps this Rollout. A copy under another name counts as hand-written.
    pub fn policy(&self) -> Option<&str> {
        let (label, subject) = (
            self.metadata.labels.get(names::POLICY_LABEL)?,
            &self.spec.workload_ref,
        );
        (self.metadata.name == selection::rollout_name(subject.kind.name(), &subject.name))
            .then_some(label)
    }

    /// Whether this Rollout rules in place of `other`, which names the same workload. A hand-written Rollout rules over a
    /// policy's, and otherwise the older one does.
    ///
    /// Creation times are whole seconds. Within one, the Rollout that has already taken charge
    /// keeps it, and otherwise the one that was written first takes it.
    pub fn outranks(&self, other: &Self) -> bool {
        let seniority = |rollout: &Self| {
            let unclaimed = (!rollout.has_finalizer()).then_some(rollout.metadata.resource_version);
            (
                rollout.policy().is_some(),
                rollout.metadata.creation_timestamp,
                unclaimed,
            )
        };
        self.metadata.namespace == other.metadata.namespace
            && self.spec.workload_ref == other.spec.workload_ref
            && self.metadata.name != other.metadata.name
            && (seniority(self), &self.metadata.name) < (seniority(other), &other.metadata.name)
    }
}
