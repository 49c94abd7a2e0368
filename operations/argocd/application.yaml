# An Application whose workloads Tranche releases.
#
# Keep onFailure: Pause, and revert in Git. To Argo CD a rollback in the cluster is drift, and
# selfHeal would apply the failed template again.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: agent
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform.git
    path: agent
  destination:
    server: https://kubernetes.default.svc
    namespace: agents
  syncPolicy:
    automated: {selfHeal: true}
    syncOptions: [RespectIgnoreDifferences=true]
  # The fields that a hold overrides. Argo CD then syncs them only when it creates the workload, so
  # keep the entries that you need.
  ignoreDifferences:
    - group: apps
      kind: DaemonSet
      name: agent
      jsonPointers:
        - /spec/updateStrategy/type
        - /spec/revisionHistoryLimit  # only for a workload whose limit is below 10
    - group: apps
      kind: Deployment
      name: agent
      jsonPointers:
        - /spec/paused
        - /spec/strategy
        - /spec/revisionHistoryLimit  # only for a workload whose limit is below 10
    - group: apps
      kind: StatefulSet
      name: agent
      jsonPointers:
        - /spec/updateStrategy/rollingUpdate/partition
        - /spec/revisionHistoryLimit  # only for a workload whose limit is below 10
