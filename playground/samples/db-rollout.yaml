apiVersion: tranche.dev/v1beta1
kind: Rollout
metadata: {name: db}
spec:
  workloadRef:
    apiVersion: apps/v1
    kind: StatefulSet
    name: db
  strategy:
    canary:
      steps:
        - replicas: 1
          pause: {duration: 5m}
        - replicas: 50%
          pause: {duration: 5m}
        - replicas: 100%
      onFailure: Rollback   # or Pause
