{{- if (.Values.savedLogs).enabled }}
# Kubernetes adds these rules to its roles view, edit and admin, each of which may already read pods' logs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-log-reader
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [logs.tranche.dev]
    resources: [savedlogs]
    verbs: [get, list]
{{- end }}
