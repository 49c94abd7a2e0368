//! The reasons of a Rollout's conditions. `docs/runbook.md` explains each, and a test holds it to this list.

use strum::{Display, EnumString, VariantArray};

/// A condition's reason is stored as the name of its variant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, VariantArray)]
pub enum Reason {
    // Ready, Reconciling and Stalled: whether the Rollout is in charge of its workload.
    Conflict,
    Deleting,
    Disabled,
    Disabling,
    HandedOver,
    HoldBypassed,
    KindNotManaged,
    TakingOver,
    TooLarge,
    UnreadableHold,
    UnreadableStatus,
    UnsupportedStrategy,
    WorkloadMissing,

    // The same three conditions, with no release in flight.
    AwaitingRevision,
    AwaitingUncordon,
    Idle,
    NativeUpdate,
    NoPodAvailable,
    NodesNotReady,
    ReplicaSetEdited,
    RevisionStalled,

    // The same three conditions, during a release.
    AwaitingApproval,
    AwaitingPods,
    AwaitingPredecessor,
    CannotBeStaged,
    CheckNotRun,
    DisruptionBudget,
    DrainBlocked,
    FreezeUnknown,
    Frozen,
    InvalidWindow,
    Measuring,
    NoMatchingNodes,
    NoPods,
    OutsideWindow,
    Paused,
    PredecessorFailed,
    Queued,
    ReleaseFailed,
    ReplacingPods,
    RestoreStalled,
    Restoring,
    RollbackStalled,
    Soaking,
    StepsBypassed,

    // The same three conditions, while a release routes traffic.
    NameTaken,
    RestoringRoute,
    RouteMissing,
    RouteRefused,
    RouteUnusable,
    RoutingStalled,
    RoutingTraffic,
    ServiceMissing,
    ServiceUnusable,

    // ConfigStaged.
    AwaitingRelease,
    ConfigMissing,
    ConfigNotReleased,
    ConfigUnreadable,
    NotInstalled,
    SecretsNotAllowed,
    SnapshotLost,
    Staged,
    StagingConfig,
    UnstagedPods,

    // Protected.
    LabelMissing,
    MonitorMode,
    NamespaceExcluded,
    NotAnswered,
    PolicyAnswered,
    PolicyMissing,
    PolicyUnreachable,
    ProbeFailed,
    Probing,

    // Supported.
    Installed,
    JobsNotEnabled,
    LogChecksNotEnabled,
    PrepareNodeNotEnabled,
    PrometheusNotSet,
    TrafficNotEnabled,
    UnknownEndpoint,
    WrongPolicyAccount,

    // Guarded.
    Aborted,
    Reapplied,
    Reverted,
    RolledBack,

    // Ordered.
    PredecessorCycle,
    PredecessorMissing,
    PredecessorsKnown,

    // Notifying.
    UnknownWebhook,
    WebhooksKnown,
}

impl Reason {
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The reason of this wait once it has outlasted the progress deadline.
    pub fn once_stalled(self) -> Self {
        match self {
            Self::AwaitingRevision => Self::RevisionStalled,
            Self::Disabling | Self::Restoring => Self::RestoreStalled,
            Self::RestoringRoute => Self::RoutingStalled,
            other => other,
        }
    }

    /// Whether this describes the pods of a workload that has no hold.
    pub fn is_about_unheld_pods(self) -> bool {
        matches!(
            self,
            Self::NativeUpdate | Self::NoPodAvailable | Self::NodesNotReady
        )
    }

    /// Whether the controller has seen the workload's latest template, and cannot begin to release it yet.
    pub fn precedes_a_release(self) -> bool {
        matches!(
            self,
            Self::AwaitingRevision
                | Self::ConfigUnreadable
                | Self::ReplicaSetEdited
                | Self::RevisionStalled
                | Self::StagingConfig
        )
    }
}
