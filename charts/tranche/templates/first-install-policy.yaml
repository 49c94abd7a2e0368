{{- if include "tranche.stagesFirstInstalls" . }}
# Holds a new DaemonSet that a ClusterRolloutPolicy with firstInstall selects, so that its pods start in steps.
#
# Its name sorts after tranche-hold, which would take the hold that this adds for a copied one and remove it.
apiVersion: policies.kubewarden.io/v1
kind: ClusterAdmissionPolicy
metadata:
  name: tranche-stage-first-install
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  {{- include "tranche.policy" . | nindent 2 }}
  mutating: true
  # A new CNI must start even when Kubewarden is down, and soon.
  failurePolicy: Ignore
  timeoutSeconds: {{ .Values.pinStable.timeoutSeconds }}
  settings: {firstInstall: true}
  contextAwareResources:
    - {apiVersion: v1, kind: Namespace}
    - {apiVersion: tranche.dev/v1beta1, kind: ClusterRolloutPolicy}
    - {apiVersion: tranche.dev/v1beta1, kind: Rollout}
  rules:
    - apiGroups: [apps]
      apiVersions: [v1]
      resources: [daemonsets]
      operations: [CREATE]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-stage-first-install
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [tranche.dev]
    resources: [clusterrolloutpolicies]
    verbs: [list, watch]
---
{{ include "tranche.policyServerBinding" (list . "tranche-stage-first-install") }}
{{- end }}
