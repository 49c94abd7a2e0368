apiVersion: tranche.dev/v1beta1
kind: Rollout
metadata: {name: logs}
spec:
  workloadRef:
    apiVersion: apps/v1
    kind: DaemonSet
    name: logs
  stageConfig: {}
  strategy:
    canary:
      steps:
        - replicas: 1
          pause: {duration: 5m}
        - replicas: 20%
          pause: {duration: 5m}
        - replicas: 100%
      preflight: true
      onFailure: Rollback   # or Pause
