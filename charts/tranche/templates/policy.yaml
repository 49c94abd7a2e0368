apiVersion: policies.kubewarden.io/v1
kind: ClusterAdmissionPolicy
metadata:
  name: tranche-hold
  annotations:
    # It outlives an uninstall: without it, the next apply would roll a held workload all at once,
    # and nothing could restore a saved strategy.
    helm.sh/resource-policy: keep
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  {{- include "tranche.policy" . | nindent 2 }}
  failurePolicy: Fail
  timeoutSeconds: {{ .Values.policy.timeoutSeconds }}
  settings: {}
  rules:
    - apiGroups: [apps]
      apiVersions: [v1]
      resources: {{ include "tranche.resources" . }}
      operations: [CREATE, UPDATE]
  objectSelector:
    matchExpressions:
      - {key: tranche.dev/rollout, operator: Exists}
  # The policy fails closed, and a bad release can take its server down. So it is called only for
  # a write that carries a marker, starts a hold, or touches what a hold consists of. A held
  # StatefulSet's new template must raise its partition again, unless Tranche is rolling it back.
  matchConditions:
    - name: has-work
      expression: >-
        ['release', 'partition',  'probe', 'probe-answer'].exists(marker,
          object.metadata.?annotations[?('tranche.dev/' + marker)].hasValue())
        || (oldObject == null
          ? object.metadata.?annotations[?'tranche.dev/hold'].hasValue()
          : object.metadata.?annotations[?'tranche.dev/hold'] != oldObject.metadata.?annotations[?'tranche.dev/hold']
            || (oldObject.metadata.?annotations[?'tranche.dev/hold'].hasValue()
              ? object.metadata.?labels[?'tranche.dev/rollout'] != oldObject.metadata.?labels[?'tranche.dev/rollout']
                || object.spec.?updateStrategy != oldObject.spec.?updateStrategy
                || object.spec.?strategy != oldObject.spec.?strategy
                || object.spec.?paused != oldObject.spec.?paused
                || (object.spec.?revisionHistoryLimit != oldObject.spec.?revisionHistoryLimit
                  && (object.spec.?revisionHistoryLimit.orValue(10) < 10
                    || oldObject.metadata.annotations['tranche.dev/hold'].contains('"revisionHistoryLimit"')))
                || (request.kind.kind == 'StatefulSet' && object.spec.template != oldObject.spec.template
                  && !(has(request.options.fieldManager) && request.options.fieldManager == 'tranche-revert'))
              : object.spec.template != oldObject.spec.template))
