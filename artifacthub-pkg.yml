# Describes the policy to Artifact Hub. Before listing it, set `image` to where it was pushed.
version: 0.2.0
name: tranche-hold
displayName: Tranche hold
createdAt: "2026-12-25T00:00:00Z"
description: Holds a workload's template change, so that Tranche can release it in steps
license: Apache-2.0
containersImages:
  - name: policy
    image: registry.example.com/tranche-policy:0.2.0
keywords: [rollout, canary, daemonset]
install: |
  Install this policy with Tranche's Helm chart, which also runs the controller. On its own, the
  policy holds a labelled workload's changes and nothing releases them.
annotations:
  kubewarden/mutation: "true"
  kubewarden/resources: DaemonSet, Deployment, StatefulSet, CloneSet
  kubewarden/rules: |
    - apiGroups: [apps]
      apiVersions: [v1]
      resources: [daemonsets, deployments, statefulsets]
      operations: [CREATE, UPDATE]
    - apiGroups: [apps.kruise.io]
      apiVersions: [v1alpha1]
      resources: [clonesets]
      operations: [CREATE, UPDATE]
    - apiGroups: [apps]
      apiVersions: [v1]
      resources: [daemonsets/status, deployments/status, statefulsets/status]
      operations: [UPDATE]
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [pods]
      operations: [CREATE]
    - apiGroups: [gateway.networking.k8s.io]
      apiVersions: [v1]
      resources: [httproutes]
      operations: [CREATE, UPDATE]
    - apiGroups: [networking.k8s.io]
      apiVersions: [v1]
      resources: [ingresses]
      operations: [CREATE, UPDATE]
  kubewarden/contextAwareResources: |
    - {apiVersion: v1, kind: Node}
    - {apiVersion: v1, kind: Namespace}
    - {apiVersion: apps/v1, kind: DaemonSet}
    - {apiVersion: apps/v1, kind: ControllerRevision}
    - {apiVersion: tranche.dev/v1beta1, kind: Rollout}
    - {apiVersion: tranche.dev/v1beta1, kind: ClusterRolloutPolicy}
