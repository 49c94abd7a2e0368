rules:
  - apiGroups: [apps]
    apiVersions: [v1]
    resources: [daemonsets, deployments, statefulsets]
    operations: [CREATE, UPDATE]
  - apiGroups: [apps.kruise.io]
    apiVersions: [v1alpha1]
    resources: [clonesets]
    operations: [CREATE, UPDATE]
  # To keep a condition in the status.
  - apiGroups: [apps]
    apiVersions: [v1]
    resources: [daemonsets/status, deployments/status, statefulsets/status]
    operations: [UPDATE]
  # With the setting pinStable or stageConfig.
  - apiGroups: [""]
    apiVersions: [v1]
    resources: [pods]
    operations: [CREATE]
  # While a release routes traffic through them.
  - apiGroups: [gateway.networking.k8s.io]
    apiVersions: [v1]
    resources: [httproutes]
    operations: [CREATE, UPDATE]
  - apiGroups: [networking.k8s.io]
    apiVersions: [v1]
    resources: [ingresses]
    operations: [CREATE, UPDATE]
# Read only with the setting pinStable, refuseNarrowing or firstInstall.
contextAwareResources:
  - {apiVersion: v1, kind: Node}
  - {apiVersion: v1, kind: Namespace}
  - {apiVersion: apps/v1, kind: DaemonSet}
  - {apiVersion: apps/v1, kind: ControllerRevision}
  - {apiVersion: tranche.dev/v1beta1, kind: Rollout}
  - {apiVersion: tranche.dev/v1beta1, kind: ClusterRolloutPolicy}
hostCapabilities: [kubernetes/get_resource, kubernetes/list_resources_all]
mutating: true
executionMode: kubewarden-wapc
# An audit replays stored objects as creations, which says nothing about a hold.
backgroundAudit: false
annotations:
  io.kubewarden.policy.title: tranche-hold
  io.kubewarden.policy.version: 0.2.0
  io.kubewarden.policy.description: Holds a workload's template change, so that Tranche can release it in steps
  io.kubewarden.policy.license: Apache-2.0
  io.artifacthub.displayName: Tranche hold
  io.artifacthub.resources: DaemonSet, Deployment, StatefulSet, CloneSet
  io.artifacthub.keywords: rollout, canary, daemonset
