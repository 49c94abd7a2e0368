//! Labels, annotations and other names that users and the parts of Tranche rely on.

/// The API group of the Rollout.
pub const GROUP: &str = "tranche.dev";
/// The served and stored version of the Rollout.
pub const VERSION: &str = "v1beta1";
/// The `apiVersion` of the Rollout.
pub const API_VERSION: &str = "tranche.dev/v1beta1";

/// Label on a workload that opts it in. Its value is the Rollout's name.
pub const ROLLOUT_LABEL: &str = "tranche.dev/rollout";
/// Label on a workload. While it is `"true"`, no ClusterRolloutPolicy selects the workload.
pub const OPT_OUT_LABEL: &str = "tranche.dev/opt-out";
/// Label on a Rollout that a ClusterRolloutPolicy keeps, with that policy's name.
pub const POLICY_LABEL: &str = "tranche.dev/policy";
/// Annotation on such a Rollout that the controller has disabled, because no policy selects its workload any more.
pub const RETIRED: &str = "tranche.dev/retired";
/// The scheduling gate of a pod that has no stable revision, and waits for a step.
pub const SCHEDULING_GATE: &str = "tranche.dev/awaiting-step";
/// The name of the only ReleaseFreeze.
pub const FREEZE: &str = "cluster";
/// Annotation on a held workload, with the [`crate::hold::Hold`] as JSON.
pub const HOLD: &str = "tranche.dev/hold";
/// The value to which a hold raises a low `revisionHistoryLimit`, so that the stable revision is not pruned. The value
/// is far from the default, so that a write which sets or defaults the limit is seen as an edit.
pub const HELD_HISTORY_LIMIT: u32 = i32::MAX.unsigned_abs();
/// The highest possible partition. Under it, a StatefulSet creates every pod from the old revision.
pub const HIGHEST_PARTITION: u32 = i32::MAX.unsigned_abs();
/// Annotation on a workload that was rolled back, with the [`crate::guard::Guard`] as JSON.
pub const GUARD: &str = "tranche.dev/guard";
/// Annotation that a revert carries, with a [`crate::owners::note`]. It goes when the revert's fields are handed over.
pub const OWNERS: &str = "tranche.dev/owners";
/// Annotation on a DaemonSet. While it is `"true"`, a write may take the pod off nodes that run it.
pub const ALLOW_NARROWING: &str = "tranche.dev/allow-narrowing";
/// Annotation on a held DaemonSet, with the time at which the controller last touched the DaemonSet to
/// make Kubernetes retry the pods that were refused.
pub const PODS_RETRIED_AT: &str = "tranche.dev/pods-retried-at";
/// Marker that ends a hold. A marker is an annotation that asks the policy to act, and that the policy
/// strips from the write. This marker's value is [`crate::hold::marker`].
pub const RELEASE_MARKER: &str = "tranche.dev/release";
/// Marker that sets a held StatefulSet's or CloneSet's partition. Its value is `<uid>/<generation>/<partition>`.
pub const PARTITION_MARKER: &str = "tranche.dev/partition";
/// Marker that carries a nonce. In a dry run, the policy moves it to [`PROBE_ANSWER`].
pub const PROBE_MARKER: &str = "tranche.dev/probe";
/// Annotation with the policy's answer to a probe. It is never stored.
pub const PROBE_ANSWER: &str = "tranche.dev/probe-answer";

/// Marker that stamps the template. Its value is `<uid>/<generation>/` and then the [`crate::stamp::Stamp`] as JSON.
pub const STAMP_MARKER: &str = "tranche.dev/stamp";
/// Label with a digest of [`SNAPSHOTS`], on a template that was first stamped in format 2, and on its pods. It is kept up
/// to date there, as taking it off would replace every pod.
pub const CONFIG_LABEL: &str = "tranche.dev/config";
/// Annotation on a template and its pods, with the [`crate::stamp::Stamp`] as JSON.
pub const SNAPSHOTS: &str = "tranche.dev/snapshots";
/// Label on a pod whose ConfigMap references the policy has pointed at the snapshots in its stamp.
pub const STAGED_LABEL: &str = "tranche.dev/staged";
/// Label on a snapshot, with a digest of its workload's kind and name.
pub const SNAPSHOT_LABEL: &str = "tranche.dev/snapshot";

/// Label on a Job of pre-flight or of a check, and on its pod, with the Rollout's UID.
pub const JOB_LABEL: &str = "tranche.dev/job";
/// Annotation on a route during a release, with each Service's share as [`crate::route_rules`] reads it.
/// The same key labels the Services and the Ingress that a release adds. The label's value is the Rollout's name.
pub const TRAFFIC: &str = "tranche.dev/traffic";
/// Annotation on the Services and the Ingress that a release adds, with the time of their last change.
pub const ROUTED_AT: &str = "tranche.dev/routed-at";
/// Annotation on a Service that a release added, set once no route leads to the Service any more.
pub const UNROUTED: &str = "tranche.dev/unrouted";

/// Annotation on a Rollout that opens one gate: the one whose `status.release.gate` it equals.
pub const APPROVED: &str = "tranche.dev/approved";
/// Annotation on a Rollout that opens every gate of the release whose `status.release.id` it equals.
pub const PROMOTED: &str = "tranche.dev/promoted";
/// Annotation on a Rollout that overrides the verdict whose `id` in `status.failedRevisions` it equals.
pub const RETRIED: &str = "tranche.dev/retried";
/// Annotation on a Rollout that lifts the verdict whose `id` in `status.failedRevisions` it equals. The
/// revision is then judged afresh.
pub const RECHECKED: &str = "tranche.dev/rechecked";
/// Annotation on a Rollout, with the `id` of a release that was aborted. It aborts a first install, which has no
/// template to go back to. For any other release it is only a record.
pub const ABORTED: &str = "tranche.dev/aborted";
/// Annotation on a Rollout, with the generation in which the plugin set `strategy.paused`. It is only a record.
pub const PAUSED: &str = "tranche.dev/paused";
/// Finalizer on a Rollout, so that its workload is tidied up before the Rollout is deleted.
pub const FINALIZER: &str = "tranche.dev/cleanup";

/// The name of the controller's Deployment, ServiceAccount and Lease.
pub const CONTROLLER: &str = "tranche-controller";
/// The name of the chart's ClusterAdmissionPolicy for the hold.
pub const POLICY: &str = "tranche-hold";
/// The name of the chart's ClusterAdmissionPolicy that keeps the opt-in label and the history, and fails open.
pub const LABEL_POLICY: &str = "tranche-keep-label-and-history";
/// The name of the ValidatingAdmissionPolicy that the chart value `policy.refuseUnheld` adds.
pub const REFUSE_UNHELD_POLICY: &str = "tranche-refuse-unheld";

/// A hold raises a `revisionHistoryLimit` that is below this.
pub const SAFE_HISTORY_LIMIT: u64 = 10;

/// The field manager of Tranche's writes.
pub const MANAGER: &str = "tranche";
/// The field manager of the plugin's writes to a Rollout. The name avoids the prefix `kubectl`, because
/// Flux removes the fields of any manager that has it.
pub const PLUGIN_MANAGER: &str = "tranche-plugin";
/// The field manager of a revert to the stable template, until its fields are handed to the user's applier. The chart's
/// match conditions do not call the policy for this manager's change to a held StatefulSet's template.
pub const REVERT_MANAGER: &str = "tranche-revert";
/// The field manager of an undo to a template other than the stable one, until its fields are handed to
/// the user's applier. The policy must see such a write, so it cannot use `REVERT_MANAGER`.
pub const UNDO_MANAGER: &str = "tranche-undo";

/// Kubernetes' label for the revision of a pod or a ControllerRevision.
pub const REVISION_LABEL: &str = "controller-revision-hash";
/// Kubernetes' label for the revision of a ReplicaSet and its pods.
pub const TEMPLATE_HASH_LABEL: &str = "pod-template-hash";
/// Kubernetes' annotation on a ReplicaSet with its Deployment's replicas.
pub const DESIRED_REPLICAS: &str = "deployment.kubernetes.io/desired-replicas";
/// Kubernetes counts a DaemonSet's templates in this annotation, and labels each pod with the count.
pub const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";
/// The annotation on a template by which `kubectl rollout restart` changes it.
pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
/// The annotation in which a client-side apply keeps its manifest.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// Kubernetes' ConfigMap with the cluster's CA. The CA is rotated, so this ConfigMap is never staged.
pub const ROOT_CA: &str = "kube-root-ca.crt";
/// Kubernetes' label for a node's zone.
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

/// Precedes the controller's version, which is the last part of the Lease's `holderIdentity`.
pub const LEADER_VERSION_SEPARATOR: char = '@';

/// The nonce of a probe that the policy answers with its version.
pub const VERSION_PROBE: &str = "version";

/// The cause of the verdict on a revision that a person aborted.
pub const ABORTED_CAUSE: &str = "Aborted";
/// The cause of a verdict that the progress deadline brought about.
pub const DEADLINE_CAUSE: &str = "ProgressDeadlineExceeded";
