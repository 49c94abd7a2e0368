# A Kustomization whose workload Tranche releases.
#
# It undoes nothing when a health check times out. But it does apply no newer commit, such as your
# revert, while it waits. So the timeout is short, and it is not Ready until the release has ended.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: agent
  namespace: flux-system
spec:
  interval: 10m
  retryInterval: 1m
  timeout: 1m
  sourceRef: {kind: GitRepository, name: platform}
  path: ./agent
  prune: true
  healthChecks:
    - {apiVersion: apps/v1, kind: DaemonSet, name: agent, namespace: agents}
    - {apiVersion: tranche.dev/v1beta1, kind: Rollout, name: agent, namespace: agents}
  # A Rollout is Ready again after a rollback. This keeps the commit that was rolled back from
  # passing for applied, and so holds back whatever depends on this Kustomization.
  healthCheckExprs:
    - apiVersion: tranche.dev/v1beta1
      kind: Rollout
      current: status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
      failed: >-
        status.conditions.exists(c, (c.type == 'Stalled' && c.status == 'True')
          || (c.type == 'Guarded' && c.reason != 'Reverted') || c.reason == 'ConfigNotReleased')
