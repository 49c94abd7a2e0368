//! Everything that the watcher lets pass although it breaks a step or a budget.
//!
//! Each is forced by Kubernetes, and has a test of a history that is an overrun without it. Each has a
//! line in `docs/contributing/exemptions.md`. What a scenario does on purpose is in `excuses`.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exemption {
    /// A DaemonSet's or a StatefulSet's new pod takes no place in a step; only the deletion before it
    /// does. Kubernetes fills a node that joins, an ordinal that is added or an evicted pod's place
    /// from the current template, with no regard to `OnDelete`. Only a partition limits that.
    CreatedFromTemplate,
    /// An old pod may go from a node that has another. The DaemonSet controller keeps only the oldest
    /// of a node's pods (`podsShouldBeOnNode`).
    SecondPodOnNode,
    /// The pods of a deleted Node may go. The DaemonSet controller and the pod garbage collector
    /// remove them.
    NodeDeleted,
    /// A node whose kubelet fell silent before it took up the new pod counts towards no step and no
    /// budget: one, and one more for each ten that are updated. The Node looks Ready for most of a
    /// minute, so nothing can keep a step from taking it.
    DeadKubelet,
    /// While nodes or replicas come and go, a limit is taken from the most lenient recent count, and a
    /// StatefulSet's surplus ordinals may go. Kubernetes scales by itself, and no precondition ties
    /// a write to the count that it was decided on.
    Scaling,
    /// A Deployment or a StatefulSet may finish its open step after a pause, or with its Rollout gone.
    /// Kubernetes goes on to the ReplicaSet size or the partition that is already written.
    SizeAlreadyWritten,
    /// Kubernetes scales a paused Deployment's only active ReplicaSet to full size (`scale`, by
    /// `FindActiveOrLatest`). So a revision's first pod may be one beyond `maxSurge`, the pods of an
    /// emptied ReplicaSet are no surge, and scaling with no old pod left may add new pods beyond the step.
    SoleReplicaSet,
    /// An unready pod of an abandoned revision may go outside the step. An ordered StatefulSet creates
    /// and updates no other pod while it stays, and in a Deployment it takes up the room that its
    /// replacement needs.
    StuckPod,
    /// A pause counts from when the controller has observed it, and a wait that no pod's timestamp
    /// begins may be a second short. Watches are asynchronous, and their events carry no time.
    WatchDelay,
    /// A change that was learnt from a list is held to its step, but not to the budget or the surge.
    /// A watch that has expired (410 Gone) loses the order of the changes that it missed.
    Relisted,
}

/// The exemptions in force: all of them, unless a test withholds one to show that it is needed.
#[derive(Clone, Copy, Default)]
pub struct Exemptions {
    pub withheld: Option<Exemption>,
}

impl Exemptions {
    pub fn grant(self, exemption: Exemption) -> bool {
        self.withheld != Some(exemption)
    }
}
