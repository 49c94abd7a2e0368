# The names in a ReleaseFreeze are its record of who acted, so the API server refuses any but the writer's own.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tranche-freeze-names
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [tranche.dev], apiVersions: ["*"], resources: [releasefreezes], operations: [CREATE, UPDATE]}
  variables:
    - name: spec
      expression: dyn(object).spec
    - name: oldSpec
      expression: "oldObject == null ? dyn({}) : dyn(oldObject).spec"
  validations:
    - expression: >-
        (variables.spec.?by.orValue(request.userInfo.username) == request.userInfo.username
          || ['by', 'reason'].all(field, variables.spec[?field] == variables.oldSpec[?field]))
        && variables.spec.?letThrough.orValue([]).all(entry,
          entry.?by.orValue(request.userInfo.username) == request.userInfo.username
          || entry in variables.oldSpec.?letThrough.orValue([]))
      reason: Forbidden
      message: the field by must be your own user name
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tranche-freeze-names
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  policyName: tranche-freeze-names
  validationActions: [Deny]
