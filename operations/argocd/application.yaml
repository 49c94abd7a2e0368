# An Application whose workloads Tranche releases.
#
# A rollback outlasts selfHeal: the Application is OutOfSync until Git has a fix or a revert.
#
# Do not set RespectIgnoreDifferences. A sync would then send the fields below as Argo CD last saw
# them, and one that crosses the end of a hold would make the hold's values yours.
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
  # The fields that a hold overrides. A change to these alone starts no sync, and goes with the next.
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
