# A `helm rollback` can change a template and delete its Rollout in one go, and the change is then held
# with nothing to release it. The status may not know of the hold yet, so every deletion is warned of.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tranche-warn-on-delete
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [tranche.dev], apiVersions: ["*"], resources: [rollouts], operations: [DELETE]}
  # The controller deletes only a Rollout that it has finished with.
  matchConditions:
    - name: not-the-controller
      expression: {{ printf "!(%s)" (include "tranche.isController" .) | quote }}
  validations:
    - expression: oldObject.spec.?disabled.orValue(false) == true
      messageExpression: >-
        'if the workload has a change on hold, it stays held once its Rollout is gone. To let Kubernetes roll such a change out, run: kubectl tranche release '
        + oldObject.spec.workloadRef.kind.lowerAscii() + '/' + oldObject.spec.workloadRef.name + ' -n ' + request.namespace
    - expression: "!oldObject.spec.?disabled.orValue(false) || !oldObject.?status.?config.hasValue()"
      messageExpression: >-
        'the pods still read snapshots of their ConfigMaps, so an edit has no effect once this Rollout is gone. To restart them on the live content, run: kubectl tranche release '
        + oldObject.spec.workloadRef.kind.lowerAscii() + '/' + oldObject.spec.workloadRef.name + ' -n ' + request.namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tranche-warn-on-delete
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  policyName: tranche-warn-on-delete
  validationActions: [Warn]
