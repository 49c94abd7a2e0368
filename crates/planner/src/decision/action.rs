//! The writes that a plan can ask for.

use jiff::Timestamp;
use tranche_protocol::amount::Amount;
use tranche_protocol::config_source::ConfigKind;
use tranche_protocol::guard::Guard;
use tranche_protocol::progress::Progress;
use tranche_protocol::stamp::Stamp;

use crate::objects::{ConfigMap, Cordon, Pod, Revision, Size};
use crate::traffic::write::Write;

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Delete(Pod),
    /// Take the pod from its DaemonSet, which then starts a new one beside it.
    Lend(Pod),
    HandBack(Pod),
    /// Remove the pod's scheduling gate, so that it starts.
    Ungate(Pod),
    /// Delete a pod of a first install that has failed. The pod is deleted only if the policy answers a probe, because
    /// its replacement needs the policy to be gated.
    Withdraw(Pod),
    /// Make the Rollout an owner of this ControllerRevision, so that it outlives its DaemonSet.
    KeepRevision(Revision),
    /// Annotate a DaemonSet with this time, so that Kubernetes tries again to create its pods.
    RetryPods(Timestamp),
    /// Create the ReplicaSet for the workload's template, with this hash.
    Record(String),
    Resize(Resize),
    /// Have the policy set a StatefulSet's partition.
    Partition(usize),
    /// Have the policy set a CloneSet's partition.
    KeepOld(Amount),
    /// Have the policy raise a held workload's `revisionHistoryLimit`, so that the stable revision is not pruned.
    KeepHistory,
    /// Put the opt-in label on the workload.
    Label,
    Unlabel,
    /// Have the policy end the hold.
    Restore,
    /// Set `status.currentRevision` to this ControllerRevision. A pod that the partition keeps old is created from it.
    SetCurrentRevision(String),
    /// Put this revision's template back on the workload, with a guard that stops an apply of the removed template.
    Revert(Revision),
    LiftGuard,
    /// Store this guard, which says that the source of its template is reverted.
    NoteReverted(Guard),
    /// Lift the guard, and put back the template that it keeps out, with this stamp. The policy holds that change.
    PutBack(Revision, Stamp),
    /// Set or remove Tranche's condition in the workload's status.
    SetProgress(Option<Progress>),
    /// Give the fields that a revert wrote back to their owners.
    TransferFields,
    /// Let the Rollout be deleted.
    Finalize,
    /// Create the snapshot `name` as a copy of `source`, or as an empty one if `source` is `None`.
    Snapshot {
        kind: ConfigKind,
        name: String,
        source: Option<String>,
    },
    /// Create the workload's key for naming the snapshots of Secrets.
    CreateSecretKey,
    DeleteSnapshot(ConfigMap),
    /// Have the policy put this stamp on the template, and hold the change.
    Stamp(Stamp),
    /// Take the stamp off a workload that is no longer opted in.
    Unstamp,
    /// Delete the ControllerRevision of a draft.
    DeleteRevision(Revision),
    /// Delete a pod that reads the live ConfigMaps instead of their snapshots. The pod is deleted only if
    /// the policy answers a probe, because its replacement needs the policy to be pointed at the snapshots.
    ReplaceUnstaged(Pod),
    /// Cordon this node.
    Cordon(String, Cordon),
    /// Take this cordon off the node, which stays cordoned if anyone else wants it to.
    Uncordon(String, Cordon),
    /// Write a route, or one of the objects that a release adds to it.
    Route(Box<Write>),
}

impl Action {
    /// Gets a pod running in place of this gated one. Only a pod of the workload's current template is worth starting.
    pub fn start(gated: &Pod, is_current: bool) -> Self {
        match is_current {
            true => Self::Ungate(gated.clone()),
            false => Self::Delete(gated.clone()),
        }
    }

    /// What this sets and to what, if someone else could keep setting that back.
    pub(crate) fn setting(&self) -> Option<(String, String)> {
        let (object, value) = match self {
            Self::SetCurrentRevision(name) => (String::new(), name.clone()),
            Self::Partition(to) => (String::new(), to.to_string()),
            Self::KeepOld(to) => (String::new(), to.to_string()),
            Self::SetProgress(to) => (String::new(), format!("{to:?}")),
            Self::KeepRevision(revision) => (revision.name.clone(), String::new()),
            Self::Snapshot { name, .. } | Self::Record(name) => (name.clone(), String::new()),
            Self::Resize(resize) => (
                resize.name.clone(),
                format!("{:?}", (resize.replicas, resize.total, resize.most)),
            ),
            Self::Cordon(node, cordon) => (node.clone(), format!("{cordon:?}")),
            Self::Route(write) => (write.target.to_string(), write.essence().to_string()),
            Self::KeepHistory => Default::default(),
            _ => return None,
        };
        Some((format!("{} {object}", self.name()), value))
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Delete(_) => "delete",
            Self::Lend(_) => "lend",
            Self::HandBack(_) => "hand_back",
            Self::Ungate(_) => "ungate",
            Self::Withdraw(_) => "withdraw",
            Self::KeepRevision(_) => "keep_revision",
            Self::RetryPods(_) => "retry_pods",
            Self::Record(_) => "record",
            Self::Resize(_) => "resize",
            Self::Partition(_) | Self::KeepOld(_) => "partition",
            Self::SetCurrentRevision(_) => "set_current_revision",
            Self::KeepHistory => "keep_history",
            Self::Label => "label",
            Self::Unlabel => "unlabel",
            Self::Restore => "restore",
            Self::Revert(_) => "revert",
            Self::LiftGuard => "lift_guard",
            Self::NoteReverted(_) => "note_reverted",
            Self::PutBack(..) => "put_back",
            Self::SetProgress(_) => "set_condition",
            Self::TransferFields => "hand_over",
            Self::Finalize => "finalize",
            Self::Snapshot { .. } => "snapshot",
            Self::CreateSecretKey => "create_secret_key",
            Self::DeleteSnapshot(_) => "delete_snapshot",
            Self::Stamp(_) => "stamp",
            Self::Unstamp => "unstamp",
            Self::DeleteRevision(_) => "delete_revision",
            Self::ReplaceUnstaged(_) => "replace_unstaged",
            Self::Cordon(..) => "cordon",
            Self::Uncordon(..) => "uncordon",
            Self::Route(write) => write.name(),
        }
    }

    /// Whether the action can end or start a pod. The worker confirms the workload's generation before such an action.
    pub fn moves_pods(&self) -> bool {
        self.pod().is_some() || matches!(self, Self::Record(_) | Self::Resize(_))
    }

    /// Whether it touches neither the workload nor a pod.
    pub fn is_housekeeping(&self) -> bool {
        matches!(
            self,
            Self::Snapshot { .. }
                | Self::CreateSecretKey
                | Self::DeleteSnapshot(_)
                | Self::DeleteRevision(_)
                | Self::KeepRevision(_)
                | Self::Cordon(..)
                | Self::Uncordon(..)
                | Self::Route(_)
        )
    }

    /// Whether the action writes the workload, or lets the Rollout be deleted. A pass makes at most one such write.
    pub fn writes_the_workload(&self) -> bool {
        !self.moves_pods() && !self.is_housekeeping()
    }

    pub fn pod(&self) -> Option<&Pod> {
        match self {
            Self::Delete(pod)
            | Self::Lend(pod)
            | Self::HandBack(pod)
            | Self::Ungate(pod)
            | Self::Withdraw(pod)
            | Self::ReplaceUnstaged(pod) => Some(pod),
            _ => None,
        }
    }
}

/// A ReplicaSet's next size.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Resize {
    pub name: String,
    pub version: u64,
    /// The ReplicaSet's counts at `version`. The decision to resize depends on nothing else in the ReplicaSet.
    pub from: Size,
    pub replicas: usize,
    /// The values of the ReplicaSet's `desired-replicas` and `max-replicas` annotations. `total` is usually the
    /// Deployment's `replicas`, and `most` is `replicas` plus the surge: 10 and 13 for 10 replicas with a surge of 3.
    pub total: usize,
    pub most: usize,
}
