{{- define "tranche.selector" -}}
app.kubernetes.io/name: tranche
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "tranche.labels" -}}
{{ include "tranche.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The nodes that can run the controller's image. */}}
{{- define "tranche.nodeSelector" -}}
{{- $labels := deepCopy (.Values.controller.nodeSelector | default dict) }}
{{- with .Values.controller.image.architecture }}{{ $_ := set $labels "kubernetes.io/arch" . }}{{ end }}
{{- toJson $labels }}
{{- end }}

{{/* What the ClusterAdmissionPolicies have in common. */}}
{{- define "tranche.policy" -}}
module: {{ required "set policy.module to the address of the policy in your registry" .Values.policy.module | quote }}
policyServer: {{ .Values.policy.server | quote }}
mode: protect
backgroundAudit: false
{{- include "tranche.namespaceSelector" . }}
{{- end }}

{{/* The binding that gives the PolicyServer a ClusterRole. It takes a list: the chart's context, and the role's name. */}}
{{- define "tranche.policyServerBinding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ last . }}
  labels:
    {{- include "tranche.labels" (first .) | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ last . }}}
subjects:
  - kind: ServiceAccount
    name: {{ (first .).Values.pinStable.serviceAccount.name | quote }}
    namespace: {{ (first .).Values.pinStable.serviceAccount.namespace | quote }}
{{- end }}

{{/* A StatefulSet's revisionHistoryLimit is immutable before Kubernetes 1.33. */}}
{{- define "tranche.holdSettings" -}}
{{ if semverCompare "<1.33.0-0" .Capabilities.KubeVersion.Version }}{leaveStatefulSetHistory: true}{{ else }}{}{{ end }}
{{- end }}

{{- define "tranche.namespaceSelector" -}}
{{- with .Values.policy.excludedNamespaces }}
namespaceSelector:
  matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ toJson . }}}
{{- end }}
{{- end }}

{{/*
Not empty if the controller finds Prometheus's Service through the API server. On the host's network,
it does so when the API server has a name, which only the node's own resolver may be asked for.
*/}}
{{- define "tranche.findsService" -}}
{{- if and .Values.controller.hostNetwork .Values.prometheus.url (include "tranche.namesApiServer" .) }}true{{ end }}
{{- end }}

{{- define "tranche.namesApiServer" -}}
{{- $host := .Values.controller.apiServer.host }}
{{- if and $host (not (regexMatch "^[0-9.]+$|:" $host)) }}true{{ end }}
{{- end }}

{{/* Not empty if config is staged. An upgrade with --reuse-values may lack the key. */}}
{{- define "tranche.stagesConfig" -}}
{{ if (.Values.stageConfig).enabled }}true{{ end }}
{{- end }}

{{/* The managed kinds by API group, as a YAML list of group, version and resources. */}}
{{- define "tranche.groups" -}}
{{- with without .Values.kinds "CloneSet" }}
- {group: apps, version: v1, resources: [{{ join "s, " . | lower }}s]}
{{- end }}
{{- if has "CloneSet" .Values.kinds }}
- {group: apps.kruise.io, version: v1alpha1, resources: [clonesets]}
{{- end }}
{{- end }}

{{/* The admission rules for the managed kinds. It takes a list: the chart's context, and the operations. */}}
{{- define "tranche.rules" -}}
{{- range include "tranche.groups" (first .) | fromYamlArray }}
- apiGroups: [{{ .group }}]
  apiVersions: [{{ .version }}]
  resources: [{{ join ", " .resources }}]
  operations: [{{ last $ }}]
{{- end }}
{{- end }}

{{/* CEL: the field manager of a write, which may be empty. */}}
{{- define "tranche.fieldManager" -}}
(has(request.options.fieldManager) ? request.options.fieldManager : '')
{{- end }}

{{/*
CEL: the bytes in the given objects, as the API server writes them in JSON. CEL has no JSON encoder,
but its format differs only by a space after each comma, and by not escaping <, > and &.
*/}}
{{- define "tranche.jsonSize" -}}
['%s'.format([{{ . }}])].map(text, size(bytes(text)) + 5 * size(text.findAll('[<>&]')))[0]
{{- end }}

{{/* CEL: whether a request comes from the controller's account. */}}
{{- define "tranche.isController" -}}
request.userInfo.?username.orValue('') == 'system:serviceaccount:{{ .Release.Namespace }}:tranche-controller'
{{- end }}

{{/* Not empty if a ClusterRolloutPolicy can stage a first install, which takes the policy for pods too. */}}
{{- define "tranche.stagesFirstInstalls" -}}
{{ if and (.Values.clusterPolicies).enabled .Values.pinStable.enabled (has "DaemonSet" .Values.kinds) }}true{{ end }}
{{- end }}
