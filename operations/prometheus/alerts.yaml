# Prometheus rules, which also serve as the `spec` of a PrometheusRule.
# Each leaves out the instance, so that a change of leader does not restart its clock.
groups:
  - name: tranche
    rules:
      # While a replica answers, or is a target that fails. An uninstall leaves neither.
      - alert: TrancheHasNoLeader
        expr: >-
          absent(tranche_leader == 1)
          and on () (tranche_leader or (up == 0 and on (job) max_over_time(tranche_leader[7d])))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No controller leads, so changes stay held and no failure is rolled back.
          description: Run `kubectl tranche doctor`.

      - alert: TrancheIsAbsent
        expr: absent(tranche_leader)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No controller is being scraped.
          description: Run `kubectl tranche doctor`. If Tranche was uninstalled, remove these rules.

      - alert: TrancheRolledBack
        expr: time() - max by (rollout_namespace, rollout) (tranche_rollout_last_automatic_rollback_timestamp_seconds > 0) < 3600
        labels: {severity: warning}
        annotations:
          summary: A release has failed in the last hour, and was rolled back.
          description: Run `kubectl tranche status {{ $labels.rollout }} -n {{ $labels.rollout_namespace }}`.

      - alert: TrancheRolloutDegraded
        expr: max by (rollout_namespace, rollout) (tranche_rollout_phase{phase="Degraded"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The release has failed or cannot go on.
          description: Run `kubectl tranche status {{ $labels.rollout }} -n {{ $labels.rollout_namespace }}`.

      # A pod in a crash loop is ready now and then, so this takes an average.
      - alert: TrancheWorkloadPartlyDown
        expr: >-
          max by (rollout_namespace, rollout) (avg_over_time(tranche_rollout_ready_replicas[5m]))
          < 0.9 * max by (rollout_namespace, rollout) (avg_over_time(tranche_rollout_replicas[5m]))
          and max by (rollout_namespace, rollout) (tranche_rollout_phase{phase="Healthy"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No release is in flight, and more than a tenth of the workload's pods are not ready.
          description: Run `kubectl tranche status {{ $labels.rollout }} -n {{ $labels.rollout_namespace }}`.

      - alert: TrancheRollbackSlow
        expr: max by (rollout_namespace, rollout) (tranche_rollout_phase{phase="RollingBack"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A rollback has not ended in 30 minutes.
          description: Run `kubectl tranche status {{ $labels.rollout }} -n {{ $labels.rollout_namespace }}`.

      - alert: TrancheReleaseForgotten
        expr: max by (rollout_namespace, rollout) (tranche_rollout_phase{phase="Paused"}) == 1
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: A release has been paused for a day.
          description: Run `kubectl tranche status {{ $labels.rollout }} -n {{ $labels.rollout_namespace }}`.

      - alert: TrancheRolloutUnprotected
        expr: >-
          max by (rollout_namespace, rollout) (tranche_rollout_protected) == 0
          unless max by (rollout_namespace, rollout) (tranche_rollout_phase{phase="Disabled"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The workload's next change would be refused, or would reach every pod with no steps.
          description: Run `kubectl tranche doctor -n {{ $labels.rollout_namespace }}`.

      # The reasons that are left out were chosen, or have the alert above.
      - alert: TrancheWorkloadNotCovered
        expr: >-
          max by (kind, workload_namespace, workload, reason)
          (tranche_unprotected_workload{reason!~"OptedOut|ExcludedNamespace|TrancheItself|NotHeld"}) == 1
        for: 30m
        labels: {severity: info}
        annotations:
          summary: A workload has no Rollout that protects it, and has not opted out.
          description: >-
            The {{ $labels.kind }} {{ $labels.workload }} is not protected ({{ $labels.reason }}).
            Run `kubectl tranche doctor -n {{ $labels.workload_namespace }}`.

      - alert: TrancheFreezeForgotten
        expr: max(tranche_frozen) == 1
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: Every release has been frozen for a day.
          description: Run `kubectl get releasefreezes` to see who froze them, and why.

      - alert: TrancheHoldStranded
        expr: max by (kind) (tranche_orphaned_holds) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.kind }} is held, and no Rollout names it.
          description: Run `kubectl tranche doctor`.

      - alert: TrancheWritesFailing
        expr: sum by (action) (rate(tranche_writes_total{result="error"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The controller's {{ $labels.action }} requests keep failing.
          description: Run `kubectl tranche doctor`, and read the controller's log.
