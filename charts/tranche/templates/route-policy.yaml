{{- if (.Values.traffic).enabled }}
# The same policy, for a route that a release is sending traffic through. It fails closed, as a write
# that it did not see would send the new pods more than their step's share.
apiVersion: policies.kubewarden.io/v1
kind: ClusterAdmissionPolicy
metadata:
  name: tranche-routes
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  {{- include "tranche.policy" . | nindent 2 }}
  mutating: true
  failurePolicy: Fail
  timeoutSeconds: {{ .Values.policy.timeoutSeconds }}
  settings: {}
  rules:
    - apiGroups: [gateway.networking.k8s.io]
      apiVersions: [v1]
      resources: [httproutes]
      operations: [CREATE, UPDATE]
    - apiGroups: [networking.k8s.io]
      apiVersions: [v1]
      resources: [ingresses]
      operations: [CREATE, UPDATE]
  # With kubectl annotate, a person can take the annotation off while the server is down.
  matchConditions:
    - name: changes-a-divided-route
      expression: >-
        {{ include "tranche.fieldManager" . }} != 'kubectl-annotate'
        && (oldObject == null
          ? object.metadata.?annotations[?'tranche.dev/traffic'].hasValue()
          : object.metadata.?annotations[?'tranche.dev/traffic'] != oldObject.metadata.?annotations[?'tranche.dev/traffic']
            || (oldObject.metadata.?annotations[?'tranche.dev/traffic'].hasValue()
              && ({{ include "tranche.fieldManager" . }} == 'tranche' || object.spec.?rules != oldObject.spec.?rules)))
{{- end }}
