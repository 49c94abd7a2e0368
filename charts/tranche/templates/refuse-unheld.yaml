{{- if .Values.policy.refuseUnheld }}
# The API server runs this itself, after every mutating webhook. So it sees a change that the hold
# policy never saw: one made by a later webhook, or while that policy was absent.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tranche-refuse-unheld
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      {{- include "tranche.rules" (list . "UPDATE") | trim | nindent 6 }}
    objectSelector:
      matchExpressions:
        - {key: tranche.dev/rollout, operator: Exists}
    # Kubewarden calls no policy for its own namespace, so a workload there could never be changed.
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ append (.Values.policy.excludedNamespaces | default list) .Values.pinStable.serviceAccount.namespace | toJson }}
  variables:
    - name: manager
      expression: {{ include "tranche.fieldManager" . | quote }}
    # The way out must stay open, even if a webhook edits the template on every write.
    - name: optsOut
      expression: >-
        variables.manager in {{ include "tranche.writers.OptsOut" . }}
        && !object.metadata.?labels[?'tranche.dev/rollout'].hasValue()
    # So must the end of a hold, which completion, spec.disabled and deleting the Rollout wait for.
    - name: endsHold
      expression: >-
        variables.manager in {{ include "tranche.writers.EditsAnnotationsOnPurpose" . }}
        && oldObject.metadata.?annotations[?'tranche.dev/hold'].hasValue()
        && !object.metadata.?annotations[?'tranche.dev/hold'].hasValue()
    # A new template must find a StatefulSet's partition at its highest, unless it is a rollback.
    - name: held
      expression: >-
        object.metadata.?annotations[?'tranche.dev/hold'].hasValue()
        && (request.kind.kind == 'Deployment'
          ? object.spec.?paused.orValue(false) && object.spec.strategy.type == 'Recreate'
          : request.kind.kind == 'CloneSet'
          ? string(object.spec.?updateStrategy.?partition.orValue(0)) == '100%' || variables.manager == 'tranche-revert'
          : object.spec.updateStrategy.type == 'OnDelete'
            || (request.kind.kind == 'StatefulSet'
              && (object.spec.updateStrategy.?rollingUpdate.?partition.orValue(0) == 2147483647
                || variables.manager == 'tranche-revert')))
    # With the policy server down, nothing has put back a label that a manifest only lacks.
    - name: losesLabel
      expression: >-
        oldObject.metadata.?labels[?'tranche.dev/rollout'].hasValue()
        && !object.metadata.?labels[?'tranche.dev/rollout'].hasValue()
        && !(variables.manager in {{ include "tranche.writers.RemovesLabelsOnPurpose" . }})
        && !dyn(oldObject).metadata.?managedFields.orValue([]).exists(entry,
          entry.?manager.orValue('') == variables.manager
          && entry.?fieldsV1[?'f:metadata'][?'f:labels'][?'f:tranche.dev/rollout'].hasValue())
    # While the policy is absent, as when Kubewarden is installed afresh, nothing holds a manifest that is applied again.
    # Any writer may end a hold by the marker, so only a tool that sends a whole object is taken to drop it by accident.
    - name: loosensHold
      expression: >-
        oldObject.metadata.?annotations[?'tranche.dev/hold'].hasValue()
        && !(variables.manager in {{ include "tranche.writers.EditsAnnotationsOnPurpose" . }})
        && (!object.metadata.?annotations[?'tranche.dev/hold'].hasValue()
          ? variables.manager in ['kubectl-replace', 'argocd-controller', 'helm', 'helm-controller']
          : request.kind.kind == 'Deployment'
          ? !variables.held && (object.spec.?paused != oldObject.spec.?paused || object.spec.strategy.type != oldObject.spec.strategy.type)
          : request.kind.kind == 'DaemonSet'
          ? !variables.held && oldObject.spec.updateStrategy.type == 'OnDelete'
          : request.kind.kind == 'StatefulSet'
          ? !variables.held && object.spec.updateStrategy.?rollingUpdate.?partition.orValue(0)
            < oldObject.spec.updateStrategy.?rollingUpdate.?partition.orValue(2147483647)
          : string(object.spec.?updateStrategy.?partition.orValue(0)) in ['0', '0%']
            && !(string(oldObject.spec.?updateStrategy.?partition.orValue(0)) in ['0', '0%']))
  validations:
    - expression: object.spec.template == oldObject.spec.template || variables.held || variables.optsOut || variables.endsHold
      message: >-
        this write changes the pod template and is not held, so it would reach every pod with no steps.
        Either a later webhook edits the template, or Tranche's policy did not run. Run: kubectl tranche doctor
    - expression: >-
        !variables.losesLabel
      message: >-
        this write lacks the label tranche.dev/rollout, and Tranche's policy did not answer to keep it, so the next change
        would reach every pod with no steps. Try again once Kubewarden is up. To opt out, remove the label with kubectl label
    - expression: >-
        !variables.loosensHold
      message: >-
        this write undoes the hold of a release, and Tranche's policy did not run to keep it, so the change would reach
        every pod with no steps. Try again once Kubewarden is up. To see why it is not, run: kubectl tranche doctor
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tranche-refuse-unheld
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  policyName: tranche-refuse-unheld
  validationActions: [Deny]
{{- end }}
