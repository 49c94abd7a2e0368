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
  mutating: true
  failurePolicy: Fail
  timeoutSeconds: {{ .Values.policy.timeoutSeconds }}
  settings: {{ include "tranche.holdSettings" . }}
  rules:
    {{- include "tranche.rules" (list . "CREATE, UPDATE") | trim | nindent 4 }}
  objectSelector:
    matchExpressions:
      - {key: tranche.dev/rollout, operator: Exists}
  # The policy fails closed, and a bad release can take its server down. So it is called only for
  # a write that carries a marker, starts a hold, or touches what a hold consists of. A held
  # StatefulSet's or CloneSet's new template must raise its partition again, unless it is a rollback.
  # Any other held workload's new template needs the policy only if it meets a guard, drops the
  # stamp, or may be over the size limit.
  # A guard needs it if it would be dropped, and for a write of a whole manifest until one has had the stable template.
  matchConditions:
    - name: has-work
      expression: >-
        ['release', 'partition', 'stamp', 'probe', 'probe-answer'].exists(marker,
          object.metadata.?annotations[?('tranche.dev/' + marker)].hasValue())
        || (oldObject == null
          ? object.metadata.?annotations[?'tranche.dev/hold'].hasValue()
            || object.spec.template.?metadata.?labels[?'tranche.dev/config'].hasValue()
            || object.spec.template.?metadata.?annotations[?'tranche.dev/snapshots'].hasValue()
          : object.metadata.?annotations[?'tranche.dev/hold'] != oldObject.metadata.?annotations[?'tranche.dev/hold']
            || (oldObject.metadata.?annotations[?'tranche.dev/guard'].hasValue()
              && !({{ include "tranche.fieldManager" . }} in {{ include "tranche.writers.EditsAnnotationsOnPurpose" . }})
              && (object.metadata.?annotations[?'tranche.dev/guard'] != oldObject.metadata.?annotations[?'tranche.dev/guard']
                || (!oldObject.metadata.annotations['tranche.dev/guard'].contains('"reverted":true')
                  && ({{ include "tranche.fieldManager" . }} in {{ include "tranche.writers.SendsOnlyDifferences" . }}
                    || oldObject.metadata.annotations['tranche.dev/guard'].contains('"sender":"'
                      + (has(request.options.fieldManager) ? request.options.fieldManager : request.userInfo.username) + '"')
                    || object.metadata.annotations[?'kubectl.kubernetes.io/last-applied-configuration']
                      != oldObject.metadata.annotations[?'kubectl.kubernetes.io/last-applied-configuration']
                    || object.metadata.?managedFields.orValue([]).exists(entry,
                      entry.?operation.orValue('') == 'Apply' && entry.?manager.orValue('') == {{ include "tranche.fieldManager" . }})))))
            || (oldObject.metadata.?annotations[?'tranche.dev/hold'].hasValue()
              ? object.metadata.?labels[?'tranche.dev/rollout'] != oldObject.metadata.?labels[?'tranche.dev/rollout']
                || object.spec.?updateStrategy != oldObject.spec.?updateStrategy
                || object.spec.?strategy != oldObject.spec.?strategy
                || object.spec.?paused != oldObject.spec.?paused
                || (object.spec.template != oldObject.spec.template
                  && {{ include "tranche.fieldManager" . }} != 'tranche-revert'
                  && (request.kind.kind in ['StatefulSet', 'CloneSet']
                    || oldObject.metadata.?annotations[?'tranche.dev/guard'].hasValue()
                    || object.metadata.?annotations[?'tranche.dev/guard'].hasValue()
                    || (oldObject.spec.template.?metadata.?annotations[?'tranche.dev/snapshots'].hasValue()
                      && !object.spec.template.?metadata.?annotations[?'tranche.dev/snapshots'].hasValue())
                    || (oldObject.spec.template.?metadata.?labels[?'tranche.dev/config'].hasValue()
                      && !object.spec.template.?metadata.?labels[?'tranche.dev/config'].hasValue())
                    || {{ include "tranche.jsonSize" "object" }} > 1000 * 1024))
              : object.spec.template != oldObject.spec.template))
    # Kubewarden answers a request over 2 MiB with a bare 413. So this condition is never false: it
    # fails on a missing key, and the API server refuses the write with that key as the reason.
    # The failure is ignored when has-work is false.
    - name: fits-in-a-request
      expression: >-
        oldObject == null || object.spec.template == oldObject.spec.template
        || {{ include "tranche.jsonSize" "[object, oldObject]" }} <= 2 * 1024 * 1024
        || {'': true}['the workload is too large. The limit is 1000 KiB as JSON: a request contains it twice, and Kubewarden takes at most 2 MiB']
---
# The same policy, for the writes that must go through while its server is down. This entry fails open, and soon.
#
# - One that only drops the opt-in label, as a PUT of a manifest without it does. The policy keeps the label.
# - One that changes a held workload's revisionHistoryLimit. The policy raises a low limit.
# - A revert. The policy gives its fields back to their owners.
# - A status that lacks Tranche's condition, still has it, or tells of a new generation. The policy mends that.
#
# If the policy does not answer, the controller does the last three afterwards.
apiVersion: policies.kubewarden.io/v1
kind: ClusterAdmissionPolicy
metadata:
  name: tranche-keep-label-and-history
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  {{- include "tranche.policy" . | nindent 2 }}
  mutating: true
  failurePolicy: Ignore
  timeoutSeconds: {{ .Values.pinStable.timeoutSeconds }}
  settings: {{ include "tranche.holdSettings" . }}
  rules:
    {{- include "tranche.rules" (list . "UPDATE") | trim | nindent 4 }}
    {{- with without .Values.kinds "CloneSet" }}
    - apiGroups: [apps]
      apiVersions: [v1]
      resources: [{{ join "s/status, " . | lower }}s/status]
      operations: [UPDATE]
    {{- end }}
  objectSelector:
    matchExpressions:
      - {key: tranche.dev/rollout, operator: Exists}
  # An opt-out by the controller or by kubectl label does not wait for a server that hangs.
  #
  # The policy must not see one write twice, or it would take its own edits for the user's. So this
  # entry's name sorts after tranche-hold, and nothing that tranche-hold returns matches here: its
  # limit is either the held one, or is not low and not saved, and a revert's fields are handed over.
  matchConditions:
    - name: has-work-that-can-wait
      expression: >-
        request.?subResource.orValue('') == 'status'
        ? {{ include "tranche.fieldManager" . }} != 'tranche'
          && (object.?status.?conditions.orValue([]).exists(it, it.?reason.orValue('').startsWith('Tranche'))
            ? !['tranche.dev/hold', 'tranche.dev/guard'].exists(key, oldObject.metadata.?annotations[?key].hasValue())
              || object.status.?observedGeneration != oldObject.status.?observedGeneration
            : oldObject.metadata.?annotations[?'tranche.dev/hold'].hasValue()
              || oldObject.?status.?conditions.orValue([]).exists(it, it.?reason.orValue('').startsWith('Tranche')))
        : {{ include "tranche.fieldManager" . }} in ['tranche-revert', 'tranche-undo']
        ? object.metadata.?annotations[?'tranche.dev/owners'].hasValue()
        : oldObject.metadata.?annotations[?'tranche.dev/hold'].hasValue()
        ? object.metadata.?annotations[?'tranche.dev/hold'] == oldObject.metadata.?annotations[?'tranche.dev/hold']
          && object.spec.?revisionHistoryLimit != oldObject.spec.?revisionHistoryLimit
          && [object.spec.?revisionHistoryLimit.orValue(10)].exists(limit,
            limit != 2147483647
            && ((limit >= 0 && limit < 10)
              || oldObject.metadata.annotations['tranche.dev/hold'].contains('"revisionHistoryLimit"')))
        : !object.metadata.?labels[?'tranche.dev/rollout'].hasValue()
          && !({{ include "tranche.fieldManager" . }} in {{ include "tranche.writers.OptsOut" . }})
          && object.spec.template == oldObject.spec.template
