//! Every case that the checker lets pass although it goes against a rule, with the behaviour of
//! Kubernetes that forces it. Each has a line in `docs/contributing/exemptions.md`, which a test holds to this list.

use strum::VariantArray;

#[derive(Debug, Clone, Copy, PartialEq, Eq, VariantArray)]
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
    /// No write spans two objects. If an upgrade's ConfigMap is stored and its template is refused, nothing in the
    /// cluster says which template that config was for.
    HalfApplied,
    /// Helm 3 and some operators send nothing when they go back to the stored template and leave the config as it is.
    /// The pair that they last sent is then released, which was applied together.
    NothingSent,
    /// A person has lifted a guard whose revision Kubernetes has pruned, or whose template it would refuse. Until the
    /// user's tool sends that template again, the stored one is all that there is.
    NothingToPutBack,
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
    /// Steps protect pods that work. One that was down before the release began gets a fix with no gate.
    AlreadyDown,
    /// A pod that has been given a revision keeps it. So a node that went down under the new revision, or was chosen
    /// under steps that have since been edited, does not count against the steps.
    NoPodTakenBack,
    /// The status of a PodDisruptionBudget lags behind the pods, and is all there is to know of other workloads' pods.
    BudgetStatusLags,
    /// A pod that is created while the policy is down reads the live config, so it says nothing of its revision. Only a
    /// change of revision surges, so a person deletes it if `maxUnavailable` is 0, or is used up by old pods that fail.
    PodPolicyFailsOpen,
    /// Below the user's own partition, a StatefulSet's pod comes back on the revision that it had. An abort of config
    /// alone leaves no guard to say otherwise.
    OwnPartition,
    /// The API server gives a field to whoever writes it. So a revert that the policy did not see owns its fields
    /// until the controller's next write.
    RevertOwnsItsFields,
    /// A Rollout whose finalizer is stripped is gone before its route can be restored.
    FinalizerStripped,
    /// A route, a ConfigMap or the workload that releases first can take any length of time, and the progress deadline
    /// fails no revision for that. The rule for explanations holds the status to the truth of such a wait.
    NoFaultOfTheRevision,
    /// A proxy takes time to follow a route. For that grace period, no pod goes and no Service is deleted.
    ProxyFollowsLate,
}

impl Exemption {
    /// Names the exemption at the place that makes it.
    pub(crate) fn applies(self, when: bool) -> bool {
        when
    }
}
