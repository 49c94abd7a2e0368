{{- if has "DaemonSet" .Values.kinds }}
# Some operators delete all of a DaemonSet's pods as a collection after each update, which no hold can stage.
# kubectl, a drain and the garbage collector delete pods by name, and are not matched.
#
# The parameters are the namespace's Rollouts. An API server's cache of a built-in kind of parameter
# goes stale for good once the chart has been uninstalled.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tranche-refuse-deleting-every-pod
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  # If the CRD is gone, a namespace can still be deleted.
  failurePolicy: Ignore
  paramKind: {apiVersion: tranche.dev/v1beta1, kind: Rollout}
  matchConstraints:
    resourceRules:
      # A request for a collection is admitted once for each pod, with no name.
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE], resourceNames: [""]}
    {{- include "tranche.namespaceSelector" . | nindent 4 }}
  matchConditions:
    - name: of-a-protected-daemonset
      expression: >-
        params.spec.workloadRef.kind == 'DaemonSet'
        && !params.spec.?disabled.orValue(false)
        && !has(params.metadata.deletionTimestamp)
        && !has(oldObject.metadata.deletionTimestamp)
        && oldObject.metadata.?ownerReferences.orValue([]).exists(owner,
          owner.apiVersion == 'apps/v1' && owner.kind == 'DaemonSet' && owner.name == params.spec.workloadRef.name)
  validations:
    - expression: has(namespaceObject.metadata.deletionTimestamp)
      reason: Forbidden
      messageExpression: >-
        'Tranche replaces the pods of the DaemonSet ' + params.spec.workloadRef.name
        + ' in steps, so they cannot be deleted as a collection. To restart them, run: kubectl tranche restart '
        + params.metadata.name + ' -n ' + request.namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tranche-refuse-deleting-every-pod
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  policyName: tranche-refuse-deleting-every-pod
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
{{- end }}
