{{- if has "DaemonSet" .Values.kinds }}
# The same module, to refuse a write that takes a DaemonSet's pod off nodes that run it. It fails
# closed, so it is called only for a change of placement that the user has not allowed.
apiVersion: policies.kubewarden.io/v1
kind: ClusterAdmissionPolicy
metadata:
  name: tranche-refuse-narrowing
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  {{- include "tranche.policy" . | nindent 2 }}
  mutating: false
  failurePolicy: Fail
  timeoutSeconds: {{ .Values.policy.timeoutSeconds }}
  {{- if gt (int .Values.policy.timeoutSeconds) 2 }}
  # Kubewarden's first list of a large cluster's nodes can outlast its default limit of 2 s.
  timeoutEvalSeconds: {{ .Values.policy.timeoutSeconds }}
  {{- end }}
  settings:
    refuseNarrowing: true
  contextAwareResources:
    - {apiVersion: apps/v1, kind: DaemonSet}
    - {apiVersion: v1, kind: Node}
  rules:
    - apiGroups: [apps]
      apiVersions: [v1]
      resources: [daemonsets]
      operations: [UPDATE]
  objectSelector:
    matchExpressions:
      - {key: tranche.dev/rollout, operator: Exists}
  matchConditions:
    - name: changes-placement
      expression: >-
        {{ include "tranche.fieldManager" . }} != 'tranche-revert'
        && ![object, oldObject].exists(it, it.metadata.?annotations[?'tranche.dev/allow-narrowing'].orValue('') == 'true')
        && (object.spec.template.spec.?nodeName != oldObject.spec.template.spec.?nodeName
          || object.spec.template.spec.?nodeSelector != oldObject.spec.template.spec.?nodeSelector
          || object.spec.template.spec.?affinity.?nodeAffinity != oldObject.spec.template.spec.?affinity.?nodeAffinity
          || object.spec.template.spec.?tolerations != oldObject.spec.template.spec.?tolerations)
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-refuse-narrowing
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
rules:
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
---
{{ include "tranche.policyServerBinding" (list . "tranche-refuse-narrowing") }}
{{- end }}
