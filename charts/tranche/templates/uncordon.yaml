{{- if (.Values.prepareNode).enabled }}
{{- $controller := .Values.controller }}
{{- $metadata := dict "name" "tranche-uncordon" "annotations" (dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded") }}
{{- $local := merge (dict "namespace" .Release.Namespace) $metadata }}
# Once the controller has been uninstalled, this Job gives back any node that a release had cordoned.
apiVersion: v1
kind: ServiceAccount
metadata: {{ toJson $local }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{ toJson $metadata }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tranche-uncordon}
subjects:
  - {kind: ServiceAccount, name: tranche-uncordon, namespace: {{ .Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata: {{ toJson $local }}
spec:
  template:
    spec:
      serviceAccountName: tranche-uncordon
      restartPolicy: OnFailure
      hostNetwork: {{ $controller.hostNetwork }}
      imagePullSecrets: {{ toJson $controller.imagePullSecrets }}
      nodeSelector: {{ include "tranche.nodeSelector" . }}
      tolerations: {{ append $controller.tolerations (dict "key" "node.kubernetes.io/unschedulable" "operator" "Exists") | toJson }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: uncordon
          image: "{{ $controller.image.repository }}:{{ $controller.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ $controller.image.pullPolicy }}
          resources: {{ toJson $controller.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          env:
            - {name: TRANCHE_UNCORDON, value: "true"}
            {{- with $controller.apiServer.host }}
            - {name: KUBERNETES_SERVICE_HOST, value: {{ quote . }}}
            - {name: KUBERNETES_SERVICE_PORT, value: {{ quote $controller.apiServer.port }}}
            {{- end }}
{{- end }}
