# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a standby alone, or a replica that does not answer, raises an alert and a leader does not
    interval: 1m
    input_series:
      - series: 'tranche_leader{job="tranche", instance="a"}'
        values: 1x9 stale
      - series: 'tranche_leader{job="tranche", instance="b"}'
        values: 0x19 stale
      - series: 'up{job="tranche", instance="b"}'
        values: 1x19 0x30
    alert_rule_test:
      - {eval_time: 9m, alertname: TrancheHasNoLeader, exp_alerts: []}
      - {eval_time: 14m, alertname: TrancheHasNoLeader, exp_alerts: []}
      - eval_time: 16m
        alertname: TrancheHasNoLeader
        exp_alerts: &TrancheHasNoLeader
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No controller leads, so changes stay held and no failure is rolled back.
              description: Run `kubectl tranche doctor`.
      - {eval_time: 40m, alertname: TrancheHasNoLeader, exp_alerts: *TrancheHasNoLeader}

  - name: an uninstall pages nobody
    interval: 1m
    input_series:
      - series: 'tranche_leader{job="tranche"}'
        values: 1x9 stale
      - series: 'up{job="tranche"}'
        values: 1x9 stale
      - series: 'up{job="other"}'
        values: 0x30
    alert_rule_test:
      - {eval_time: 9m, alertname: TrancheIsAbsent, exp_alerts: []}
      - {eval_time: 20m, alertname: TrancheHasNoLeader, exp_alerts: []}
      - eval_time: 20m
        alertname: TrancheIsAbsent
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No controller is being scraped.
              description: Run `kubectl tranche doctor`. If Tranche was uninstalled, remove these rules.

  - name: an automatic rollback raises an alert for an hour, though it ends between two scrapes
    interval: 1m
    input_series:
      - series: 'tranche_rollout_last_automatic_rollback_timestamp_seconds{rollout_namespace="agents", rollout="agent"}'
        values: 0x9 570x90
    alert_rule_test:
      - {eval_time: 9m, alertname: TrancheRolledBack, exp_alerts: []}
      - eval_time: 10m
        alertname: TrancheRolledBack
        exp_alerts:
          - exp_labels: {severity: warning, rollout_namespace: agents, rollout: agent}
            exp_annotations:
              summary: A release has failed in the last hour, and was rolled back.
              description: Run `kubectl tranche status agent -n agents`.
      - {eval_time: 71m, alertname: TrancheRolledBack, exp_alerts: []}

  - name: a failed release raises an alert that outlasts a change of leader
    interval: 1m
    input_series:
      - series: 'tranche_rollout_phase{rollout_namespace="agents", rollout="agent", phase="Degraded", instance="a"}'
        values: 0x4 1x4 stale
      - series: 'tranche_rollout_phase{rollout_namespace="agents", rollout="agent", phase="Degraded", instance="b"}'
        values: _x10 1x10
    alert_rule_test:
      - {eval_time: 6m, alertname: TrancheRolloutDegraded, exp_alerts: []}
      - eval_time: 8m
        alertname: TrancheRolloutDegraded
        exp_alerts: &TrancheRolloutDegraded
          - exp_labels: {severity: critical, rollout_namespace: agents, rollout: agent}
            exp_annotations:
              summary: The release has failed or cannot go on.
              description: Run `kubectl tranche status agent -n agents`.
      - {eval_time: 10m, alertname: TrancheRolloutDegraded, exp_alerts: *TrancheRolloutDegraded}

  - name: an idle workload raises an alert if over a tenth of its pods stay down, or keep crashing
    interval: 1m
    input_series:
      - series: 'tranche_rollout_phase{rollout_namespace="agents", rollout="agent", phase="Healthy"}'
        values: 1x20
      - series: 'tranche_rollout_replicas{rollout_namespace="agents", rollout="agent"}'
        values: 30x20
      - series: 'tranche_rollout_ready_replicas{rollout_namespace="agents", rollout="agent"}'
        values: 20 20 30 20 20 20 30 20 20 20 30 20 20 20 30 20 20 20 30 20 20
      - series: 'tranche_rollout_phase{rollout_namespace="agents", rollout="one-down", phase="Healthy"}'
        values: 1x20
      - series: 'tranche_rollout_replicas{rollout_namespace="agents", rollout="one-down"}'
        values: 30x20
      - series: 'tranche_rollout_ready_replicas{rollout_namespace="agents", rollout="one-down"}'
        values: 29x20
      - series: 'tranche_rollout_phase{rollout_namespace="agents", rollout="releasing", phase="Healthy"}'
        values: 0x20
      - series: 'tranche_rollout_replicas{rollout_namespace="agents", rollout="releasing"}'
        values: 30x20
      - series: 'tranche_rollout_ready_replicas{rollout_namespace="agents", rollout="releasing"}'
        values: 20x20
    alert_rule_test:
      - {eval_time: 9m, alertname: TrancheWorkloadPartlyDown, exp_alerts: []}
      - eval_time: 15m
        alertname: TrancheWorkloadPartlyDown
        exp_alerts:
          - exp_labels: {severity: warning, rollout_namespace: agents, rollout: agent}
            exp_annotations:
              summary: No release is in flight, and more than a tenth of the workload's pods are not ready.
              description: Run `kubectl tranche status agent -n agents`.

  - name: only a slow rollback raises an alert
    interval: 1m
    input_series:
      - series: 'tranche_rollout_phase{rollout_namespace="agents", rollout="agent", phase="RollingBack"}'
        values: 1x40
      - series: 'tranche_rollout_phase{rollout_namespace="agents", rollout="quick", phase="RollingBack"}'
        values: 1x5 0x35
    alert_rule_test:
      - {eval_time: 29m, alertname: TrancheRollbackSlow, exp_alerts: []}
      - eval_time: 31m
        alertname: TrancheRollbackSlow
        exp_alerts:
          - exp_labels: {severity: warning, rollout_namespace: agents, rollout: agent}
            exp_annotations:
              summary: A rollback has not ended in 30 minutes.
              description: Run `kubectl tranche status agent -n agents`.

  - name: a pause raises an alert only after a day
    interval: 4m
    input_series:
      - series: 'tranche_rollout_phase{rollout_namespace="agents", rollout="agent", phase="Paused"}'
        values: 1x400
    alert_rule_test:
      - {eval_time: 23h, alertname: TrancheReleaseForgotten, exp_alerts: []}
      - eval_time: 25h
        alertname: TrancheReleaseForgotten
        exp_alerts:
          - exp_labels: {severity: warning, rollout_namespace: agents, rollout: agent}
            exp_annotations:
              summary: A release has been paused for a day.
              description: Run `kubectl tranche status agent -n agents`.

  - name: an unprotected Rollout raises an alert unless it is disabled
    interval: 1m
    input_series:
      - series: 'tranche_rollout_protected{rollout_namespace="agents", rollout="agent"}'
        values: 0x20
      - series: 'tranche_rollout_phase{rollout_namespace="agents", rollout="agent", phase="Disabled"}'
        values: 0x20
      - series: 'tranche_rollout_protected{rollout_namespace="agents", rollout="idle"}'
        values: 0x20
      - series: 'tranche_rollout_phase{rollout_namespace="agents", rollout="idle", phase="Disabled"}'
        values: 1x20
      - series: 'tranche_rollout_protected{rollout_namespace="agents", rollout="fine"}'
        values: 1x20
    alert_rule_test:
      - {eval_time: 9m, alertname: TrancheRolloutUnprotected, exp_alerts: []}
      - eval_time: 11m
        alertname: TrancheRolloutUnprotected
        exp_alerts:
          - exp_labels: {severity: warning, rollout_namespace: agents, rollout: agent}
            exp_annotations:
              summary: The workload's next change would be refused, or would reach every pod with no steps.
              description: Run `kubectl tranche doctor -n agents`.

  - name: a DaemonSet that nothing protects raises an alert, unless it has opted out
    interval: 1m
    input_series:
      - series: 'tranche_unprotected_workload{kind="DaemonSet", workload_namespace="gpu", workload="driver", reason="OnDelete"}'
        values: 1x40
      - series: 'tranche_unprotected_workload{kind="DaemonSet", workload_namespace="gpu", workload="other", reason="OptedOut"}'
        values: 1x40
    alert_rule_test:
      - {eval_time: 29m, alertname: TrancheWorkloadNotCovered, exp_alerts: []}
      - eval_time: 31m
        alertname: TrancheWorkloadNotCovered
        exp_alerts:
          - exp_labels: {severity: info, kind: DaemonSet, workload_namespace: gpu, workload: driver, reason: OnDelete}
            exp_annotations:
              summary: A workload has no Rollout that protects it, and has not opted out.
              description: The DaemonSet driver is not protected (OnDelete). Run `kubectl tranche doctor -n gpu`.

  - name: a freeze raises an alert after a day
    interval: 1m
    input_series:
      - series: tranche_frozen
        values: 1x1500
    alert_rule_test:
      - {eval_time: 23h, alertname: TrancheFreezeForgotten, exp_alerts: []}
      - eval_time: 24h30m
        alertname: TrancheFreezeForgotten
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Every release has been frozen for a day.
              description: Run `kubectl get releasefreezes` to see who froze them, and why.

  - name: a hold with no Rollout raises an alert
    interval: 1m
    input_series:
      - series: 'tranche_orphaned_holds{kind="DaemonSet"}'
        values: 1x20
      - series: 'tranche_orphaned_holds{kind="Deployment"}'
        values: 0x20
    alert_rule_test:
      - {eval_time: 14m, alertname: TrancheHoldStranded, exp_alerts: []}
      - eval_time: 16m
        alertname: TrancheHoldStranded
        exp_alerts:
          - exp_labels: {severity: warning, kind: DaemonSet}
            exp_annotations:
              summary: A DaemonSet is held, and no Rollout names it.
              description: Run `kubectl tranche doctor`.

  - name: lasting errors raise an alert, and conflicts or a single error do not
    interval: 1m
    input_series:
      - series: 'tranche_writes_total{action="delete", result="error"}'
        values: 0+1x30
      - series: 'tranche_writes_total{action="status", result="conflict"}'
        values: 0+5x30
      - series: 'tranche_writes_total{action="status", result="error"}'
        values: 0 1x30
    alert_rule_test:
      - {eval_time: 10m, alertname: TrancheWritesFailing, exp_alerts: []}
      - eval_time: 17m
        alertname: TrancheWritesFailing
        exp_alerts:
          - exp_labels: {severity: warning, action: delete}
            exp_annotations:
              summary: The controller's delete requests keep failing.
              description: Run `kubectl tranche doctor`, and read the controller's log.
