{{- if hasPrefix "system-" (.Values.controller.priorityClassName | default "") }}
# GKE admits a pod of a system priority class only in a namespace with a quota for that class.
# The quota counts other such pods there too, so it is too large to limit any.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: tranche-critical-pods
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  hard: {pods: 1G}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ quote .Values.controller.priorityClassName }}]}
{{- end }}
