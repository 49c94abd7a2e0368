//! The protected DaemonSets that have lately been deleted, so that a new one can be known for a replacement.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tranche_api::{FailedRevision, Reason, Replaced, Rollout, Span, Status};

use crate::objects::Workload;

/// A DaemonSet replaces one that was deleted this long before or after it was created. Helm creates a renamed object
/// first, and deletes the old one afterwards.
const WITHIN: Span = Span::seconds(300);
/// The same, if it has the same name.
const WITHIN_BY_NAME: Span = Span::seconds(3600);

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Departure {
    uid: String,
    at: Timestamp,
    /// Whether the DaemonSet was seen to be gone, and not only its Rollout.
    pub is_certain: bool,
    selector: String,
    pub replaced: Replaced,
    pub verdicts: Vec<FailedRevision>,
}

impl Departure {
    /// The DaemonSet that `status` describes, as gone at `at`. One that never had a stable revision leaves nothing to replace.
    pub fn new(rollout: &Rollout, status: &Status, at: Timestamp) -> Option<Self> {
        let subject = &rollout.spec.workload_ref;
        let stable_revision = status
            .stable_revision
            .clone()
            .filter(|_| subject.kind.has_a_pod_per_node())?;
        Some(Self {
            uid: status.workload_uid.clone(),
            at,
            is_certain: status.workload_deleted_at.is_some(),
            selector: status.selector.clone(),
            replaced: Replaced {
                name: subject.name.clone(),
                stable_revision,
            },
            verdicts: status.failed_revisions.clone(),
        })
    }

    pub fn is_replaced_by(&self, workload: &Workload) -> bool {
        let within = if self.replaced.name == workload.name {
            WITHIN_BY_NAME
        } else {
            WITHIN
        };
        self.uid != workload.uid
            && (self.is_certain || self.is_akin_to(workload))
            && workload.created <= within.after(self.at)
            && self.at <= within.after(workload.created)
    }

    /// Whether the two have the same name or select their pods by a common label, as after Helm's release is renamed.
    pub fn is_akin_to(&self, workload: &Workload) -> bool {
        let mut labels = workload.selector.match_labels.iter();
        self.replaced.name == workload.name
            || labels.any(|(key, value)| {
                self.selector
                    .split(',')
                    .any(|it| it.split_once('=') == Some((key, value)))
            })
    }
}

/// By namespace, and then by the UID of the DaemonSet's Rollout. An entry outlives its Rollout.
#[derive(Debug, Default)]
pub(super) struct Departures(BTreeMap<String, BTreeMap<String, Departure>>);

impl Departures {
    /// Records that this Rollout's DaemonSet is gone, if it is, and says whether that is news.
    pub fn note(&mut self, rollout: &Rollout, status: &Status) -> bool {
        let meta = &rollout.metadata;
        // A chart's own Rollout is deleted with its DaemonSet, and may be gone before it sees that.
        let was_in_charge =
            rollout.policy().is_none() && rollout.status.reason() != Some(Reason::Conflict);
        let at = status
            .workload_deleted_at
            .or(meta.deletion_timestamp.filter(|_| was_in_charge));
        let Some(departure) = at.and_then(|at| Departure::new(rollout, status, at)) else {
            return false;
        };
        self.0.retain(|_, of_namespace| {
            of_namespace.retain(|_, it| departure.at <= WITHIN.after(WITHIN.after(it.at)));
            !of_namespace.is_empty()
        });
        let of_namespace = self.0.entry(meta.namespace.clone()).or_default();
        of_namespace.insert(meta.uid.clone(), departure).is_none()
    }

    /// The DaemonSet that `workload` replaces. Of several, it is the most alike, or else the latest to go.
    pub fn replaced_by(&self, namespace: &str, workload: &Workload) -> Option<&Departure> {
        let near = self
            .0
            .get(namespace)?
            .values()
            .filter(|it| it.is_replaced_by(workload));
        near.max_by_key(|it| {
            (
                it.replaced.name == workload.name,
                it.is_akin_to(workload),
                it.at,
            )
        })
    }
}
