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
  # A guard needs it if it would be dropped, and for a server-side apply until one has had the stable template.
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
              && !({{ include "tranche.fieldManager" . }} in ['tranche', 'tranche-revert', 'kubectl-annotate'])
              && (object.metadata.?annotations[?'tranche.dev/guard'] != oldObject.metadata.?annotations[?'tranche.dev/guard']
                || (!oldObject.metadata.annotations['tranche.dev/guard'].contains('"reverted":true')
                  && object.metadata.?managedFields.orValue([]).exists(entry,
                    entry.?operation.orValue('') == 'Apply' && entry.?manager.orValue('') == {{ include "tranche.fieldManager" . }}))))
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
                    || (oldObject.spec.template.?metadata.?labels[?'tranche.dev/config'].hasValue()
                      && !(object.spec.template.?metadata.?labels[?'tranche.dev/config'].hasValue()
                        && object.spec.template.?metadata.?annotations[?'tranche.dev/snapshots'].hasValue()))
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
# The same policy, for a write that only drops the opt-in label, as a PUT of a manifest without it
# does, or that changes a held workload's revisionHistoryLimit. This entry fails open, so that an
# opt-out, or a revert whose manifest names a low limit, goes through while the server is down. The
# controller has the limit raised again afterwards.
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
  timeoutSeconds: {{ .Values.policy.timeoutSeconds }}
  settings: {{ include "tranche.holdSettings" . }}
  rules:
    {{- include "tranche.rules" (list . "UPDATE") | trim | nindent 4 }}
  objectSelector:
    matchExpressions:
      - {key: tranche.dev/rollout, operator: Exists}
  # An opt-out by the controller or by kubectl label does not wait for a server that hangs.
  #
  # The policy must not see one write twice, or it would take its own edits for the user's. So this
  # entry's name sorts after tranche-hold, and nothing that tranche-hold returns matches here: its
  # limit is either the held one, or is not low and not saved.
  matchConditions:
    - name: drops-the-label-or-changes-the-limit
      expression: >-
        oldObject.metadata.?annotations[?'tranche.dev/hold'].hasValue()
        ? object.metadata.?annotations[?'tranche.dev/hold'] == oldObject.metadata.?annotations[?'tranche.dev/hold']
          && object.spec.?revisionHistoryLimit != oldObject.spec.?revisionHistoryLimit
          && [object.spec.?revisionHistoryLimit.orValue(10)].exists(limit,
            limit != 2147483647
            && ((limit >= 0 && limit < 10)
              || oldObject.metadata.annotations['tranche.dev/hold'].contains('"revisionHistoryLimit"')))
        : !object.metadata.?labels[?'tranche.dev/rollout'].hasValue()
          && !({{ include "tranche.fieldManager" . }} in ['tranche', 'kubectl-label'])
          && object.spec.template == oldObject.spec.template
