{{- $pins := and .Values.pinStable.enabled (has "DaemonSet" .Values.kinds) }}
{{- $stages := include "tranche.stagesConfig" . }}
{{- if or $pins $stages }}
# One policy for both, as a pod must be pinned before its stamp is read.
apiVersion: policies.kubewarden.io/v1
kind: ClusterAdmissionPolicy
metadata:
  name: {{ if $pins }}tranche-pin-stable{{ else }}tranche-stage-config{{ end }}
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  {{- include "tranche.policy" . | nindent 2 }}
  mutating: true
  # A CNI pod must be created even when Kubewarden is down, and soon.
  failurePolicy: Ignore
  timeoutSeconds: {{ .Values.pinStable.timeoutSeconds }}
  settings:
    {{- if $stages }}
    stageConfig: true
    {{- end }}
  {{- if $pins }}
    pinStable: true
  contextAwareResources:
    - {apiVersion: v1, kind: Node}
    - {apiVersion: apps/v1, kind: DaemonSet}
    - {apiVersion: apps/v1, kind: ControllerRevision}
    - {apiVersion: tranche.dev/v1beta1, kind: Rollout}
  {{- end }}
  rules:
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [pods]
      operations: [CREATE]
  {{- if not $stages }}
  objectSelector:
    matchExpressions:
      - {key: controller-revision-hash, operator: Exists}
  {{- end }}
  matchConditions:
    - name: {{ if $pins }}of-a-daemonset{{ if $stages }}-or-{{ end }}{{ end }}{{ if $stages }}stamped{{ end }}
      expression: >-
        {{- if $stages }}
        object.metadata.?annotations[?'tranche.dev/snapshots'].hasValue(){{ if $pins }} ||{{ end }}
        {{- end }}
        {{- if $pins }}
        object.metadata.?ownerReferences.orValue([]).exists(owner,
          owner.apiVersion == 'apps/v1' && owner.kind == 'DaemonSet' && owner.?controller.orValue(false))
        {{- end }}
{{- end }}
{{- if $pins }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-pin-stable
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  - apiGroups: [apps]
    resources: [daemonsets, controllerrevisions]
    verbs: [get]
  - apiGroups: [tranche.dev]
    resources: [rollouts]
    verbs: [get]
---
{{ include "tranche.policyServerBinding" (list . "tranche-pin-stable") }}
{{- end }}
