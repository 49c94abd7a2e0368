# A Job check has the controller run a CronJob that someone has suspended. This is here even without
# jobs.enabled, so that no such check is waiting when that is turned on.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tranche-job-checks
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [tranche.dev], apiVersions: ["*"], resources: [rollouts], operations: [CREATE, UPDATE]}
  variables:
    - name: new
      expression: dyn(object).spec.strategy.?canary.?checks.orValue([]).filter(it, has(it.job)).map(it, it.job.cronJob)
    - name: old
      expression: >-
        oldObject == null ? []
        : dyn(oldObject).spec.strategy.?canary.?checks.orValue([]).filter(it, has(it.job)).map(it, it.job.cronJob)
  validations:
    - expression: >-
        variables.new.all(name, name in variables.old)
        || authorizer.group('batch').resource('jobs').namespace(request.namespace).check('create').allowed()
      reason: Forbidden
      message: only someone who may create Jobs in this namespace may add a Job check
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tranche-job-checks
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  policyName: tranche-job-checks
  validationActions: [Deny]
