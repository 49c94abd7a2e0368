//! Every case that the checker lets pass although it goes against a rule, with the behaviour of
//! Kubernetes that forces it. Each has a line in `docs/limits.md`, which a test holds to this list.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exemption {
    /// No precondition spans two objects. What changes between a decision and its write, or has not
    /// come through a watch yet, cannot be held against the write.
    ChangeNotYetSeen,
    /// A time is by the clock of whoever wrote it. Any that is compared may be off by their skew.
    ClocksDiffer,
    /// A Node looks Ready for most of a minute after its kubelet has died, so a step can take it. If
    /// the new pod never ran there, the step takes another in its place.
    DeadKubelet,
    /// Admission is shown the stored object and the new one, and not which fields the writer named.
    HeldValueAskedFor,
    /// A write that sends the whole object without our label looks like any other removal of the
    /// label, which must work with the policy server down.
    LabelDroppedWithPolicyDown,
    /// Kubernetes scales a paused Deployment's sole active ReplicaSet to full size, so a second one
    /// needs a pod before the first can shrink.
    FirstPodAboveReplicas,
    /// With no old ReplicaSet left, a Deployment can only have new pods.
    NoOldReplicaSet,
    /// A ReplicaSet chooses which pods go, and takes its failed ones, with their logs, first.
    FailedDeploymentKeepsSurge,
    /// An `OrderedReady` StatefulSet creates no pod above an unready one, so a rollback has to lower
    /// the partition past it. Kubernetes then takes a pod only while all are available.
    OrderedRollback,
    /// No StatefulSet creates a pod above one that is refused, and no ordered one above one that
    /// fails. Where the stable revision works no further up, new pods have to start from the bottom.
    /// A DaemonSet stops creating pods at the first that is refused, so no node may be pinned to such a pod.
    NoWorkingStablePod,
    /// With no hold in force, a StatefulSet replaces no broken pod, and an ordered one does not scale
    /// down past two of them.
    StuckOrdinals,
    /// Under the user's own `OnDelete`, Kubernetes replaces no pod that a release left behind.
    OwnOnDelete,
}

impl Exemption {
    pub const ALL: [Self; 12] = [
        Self::ChangeNotYetSeen,
        Self::ClocksDiffer,
        Self::DeadKubelet,
        Self::HeldValueAskedFor,
        Self::LabelDroppedWithPolicyDown,
        Self::FirstPodAboveReplicas,
        Self::NoOldReplicaSet,
        Self::FailedDeploymentKeepsSurge,
        Self::OrderedRollback,
        Self::NoWorkingStablePod,
        Self::StuckOrdinals,
        Self::OwnOnDelete,
    ];

    /// Names the exemption at the place that makes it.
    pub(crate) fn applies(self, when: bool) -> bool {
        when
    }
}
