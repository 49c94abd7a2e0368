# RBAC cannot grant a write by label, so this narrows what the controller's ClusterRole allows.
#
# It decides from the request alone, at the same cost for any number of Rollouts. It takes no parameters:
# those cannot say that some Rollout names an object, and an API server's cache of a built-in kind of
# parameter goes stale for good once the chart has been uninstalled.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tranche-confine-controller
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [tranche.dev], apiVersions: ["*"], resources: [rollouts], operations: [CREATE, UPDATE, DELETE]}
      {{- include "tranche.rules" (list . "UPDATE") | trim | nindent 6 }}
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE, DELETE]}
      {{- with without .Values.kinds "CloneSet" }}
      - {apiGroups: [apps], apiVersions: [v1], resources: [{{ join "s/status, " . | lower }}s/status], operations: [UPDATE]}
      {{- end }}
      {{- if has "CloneSet" .Values.kinds }}
      - {apiGroups: [apps.kruise.io], apiVersions: [v1alpha1], resources: [clonesets/status], operations: [UPDATE]}
      {{- end }}
      {{- if has "DaemonSet" .Values.kinds }}
      - {apiGroups: [apps], apiVersions: [v1], resources: [controllerrevisions], operations: [UPDATE]}
      {{- end }}
      {{- if has "Deployment" .Values.kinds }}
      - {apiGroups: [apps], apiVersions: [v1], resources: [replicasets], operations: [CREATE, UPDATE]}
      {{- end }}
      {{- if include "tranche.stagesConfig" . }}
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps{{ if .Values.stageConfig.secretNamespaces }}, secrets{{ end }}], operations: [CREATE, UPDATE, DELETE]}
      - {apiGroups: [apps], apiVersions: [v1], resources: [controllerrevisions], operations: [DELETE]}
      {{- end }}
      {{- if (.Values.prepareNode).enabled }}
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [UPDATE]}
      {{- end }}
      {{- if (.Values.jobs).enabled }}
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE, DELETE]}
      {{- end }}
      {{- if (.Values.traffic).enabled }}
      - {apiGroups: [""], apiVersions: [v1], resources: [services], operations: [CREATE, UPDATE, DELETE]}
      - {apiGroups: [networking.k8s.io], apiVersions: [v1], resources: [ingresses], operations: [CREATE, UPDATE, DELETE]}
      - {apiGroups: [gateway.networking.k8s.io], apiVersions: ["*"], resources: [httproutes], operations: [UPDATE]}
      {{- end }}
  matchConditions:
    - name: the-controller
      expression: {{ include "tranche.isController" . | quote }}
  variables:
    - name: kind
      expression: request.kind.kind
    - name: isWorkload
      expression: variables.kind in {{ toJson .Values.kinds }}
    # An object is judged as it is stored, so that a write cannot bring its own permission.
    - name: stored
      expression: "(oldObject == null ? dyn(object) : dyn(oldObject)).metadata"
    - name: labels
      expression: variables.stored.?labels.orValue({})
    - name: annotations
      expression: variables.stored.?annotations.orValue({})
    - name: owners
      expression: variables.stored.?ownerReferences.orValue([])
    - name: controlledBy
      expression: variables.owners.filter(it, it.?controller.orValue(false) == true).map(it, it.kind)
    - name: newLabels
      expression: dyn(object).metadata.?labels.orValue({})
    - name: newAnnotations
      expression: dyn(object).metadata.?annotations.orValue({})
    # The parts of the spec that the controller's field manager owns after this write.
    - name: ownedSpecs
      expression: >-
        dyn(object).metadata.?managedFields.orValue([])
          .filter(it, it.?manager.orValue('') == 'tranche' && it.?fieldsV1[?'f:spec'].hasValue()).map(it, it.fieldsV1['f:spec'])
    # Mutating webhooks, Tranche's policy among them, may edit a spec in answer to any write, and that
    # must not stop the controller. Their edits have no field manager, which tells them from the writer's.
    # The plugin's restart, which sets an annotation on the template, has the controller's field manager too.
    - name: editsSpec
      expression: >-
        dyn(object).spec != dyn(oldObject).spec
        && ({{ include "tranche.fieldManager" . }} != 'tranche'
          || variables.ownedSpecs.exists(spec,
            spec.exists(field, field != 'f:template' || spec[field].exists(part, part != 'f:metadata'))))
  validations:
    # The controller may still have to take its guard, its stamp, its condition and a revert's fields off a workload that has lost the label.
    - expression: >-
        !variables.isWorkload
        || 'tranche.dev/rollout' in variables.labels
        || 'tranche.dev/hold' in variables.annotations
        || 'tranche.dev/guard' in variables.annotations
        || dyn(oldObject).spec.template.?metadata.?annotations[?'tranche.dev/snapshots'].hasValue()
        || dyn(oldObject).?status.?conditions.orValue([]).exists(it, it.?reason.orValue('').startsWith('Tranche'))
        || variables.stored.?managedFields.orValue([]).exists(it, it.?manager.orValue('') in ['tranche-revert', 'tranche-undo'])
        || (request.?subResource.orValue('') == ''
          && ('tranche.dev/rollout' in variables.newLabels
            || (request.?dryRun.orValue(false) && 'tranche.dev/probe' in variables.newAnnotations)))
      reason: Forbidden
      message: Tranche's controller may write only a workload that has the label tranche.dev/rollout, or add that label
    # It puts back a template that the guard keeps out, which begins a hold. It sets a guard only during one.
    - expression: >-
        !variables.isWorkload || 'tranche.dev/hold' in variables.annotations
        || ('tranche.dev/guard' in variables.annotations
          ? 'tranche.dev/hold' in variables.newAnnotations || !variables.editsSpec
          : !('tranche.dev/guard' in variables.newAnnotations) && !variables.editsSpec)
      reason: Forbidden
      message: Tranche's controller may edit a workload's spec only while it is held, or to release what a guard keeps out
    # A lent pod has a Rollout for its controlling owner. A Deployment's pod is deleted only if it has missed its config.
    - expression: >-
        variables.kind != 'Pod' || request.operation != 'DELETE'
        || variables.controlledBy.exists(kind, kind in ['DaemonSet', 'StatefulSet', 'Rollout'])
        || 'tranche.dev/snapshots' in variables.annotations
      reason: Forbidden
      message: Tranche's controller may delete only a DaemonSet's or a StatefulSet's pod, or one that has the annotation tranche.dev/snapshots
    - expression: >-
        variables.kind != 'Pod' || request.operation != 'UPDATE'
        || (dyn(oldObject).spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'tranche.dev/awaiting-step')
          && variables.ownedSpecs.size() == 0 && {{ include "tranche.fieldManager" . }} == 'tranche'
          && dyn(object).spec.?schedulingGates.orValue([])
            == dyn(oldObject).spec.schedulingGates.filter(gate, gate.name != 'tranche.dev/awaiting-step'))
        || (!variables.editsSpec
          && ('Rollout' in variables.controlledBy
            || ('DaemonSet' in variables.controlledBy
              && dyn(object).metadata.?ownerReferences.orValue([]).exists(it, it.kind == 'Rollout'))))
      reason: Forbidden
      message: Tranche's controller may patch a pod only to borrow it from its DaemonSet, to hand it back, or to remove its own scheduling gate
    - expression: >-
        variables.kind != 'ReplicaSet'
        || ('Deployment' in variables.controlledBy && (oldObject != null || dyn(object).spec.replicas == 0))
      reason: Forbidden
      message: Tranche's controller may write only a Deployment's ReplicaSet, and create only an empty one
    - expression: >-
        variables.kind != 'ControllerRevision' || request.operation != 'UPDATE'
        || ('DaemonSet' in variables.controlledBy && dyn(object).revision == dyn(oldObject).revision
          && variables.newLabels == variables.labels
          && variables.owners.all(it, it in dyn(object).metadata.ownerReferences)
          && dyn(object).metadata.ownerReferences.all(it, it in variables.owners || it.kind == 'Rollout'))
      reason: Forbidden
      message: Tranche's controller may patch a ControllerRevision only to add a Rollout to the owners of a DaemonSet's
    - expression: >-
        variables.kind != 'ControllerRevision' || variables.controlledBy.exists(kind, kind in ['DaemonSet', 'StatefulSet'])
      reason: Forbidden
      message: Tranche's controller may delete only a DaemonSet's or a StatefulSet's ControllerRevision
    # A snapshot that has lost its label is known by its name, and gets the label back with its content unchanged.
    - expression: >-
        !(variables.kind in ['ConfigMap', 'Secret'])
        || (request.operation == 'UPDATE'
          ? variables.stored.name.matches('-(daemonset|deployment|statefulset|cloneset)-[0-9a-f]{32}$')
            && 'tranche.dev/snapshot' in variables.newLabels
            && dyn(object).?data == dyn(oldObject).?data && dyn(object).?binaryData == dyn(oldObject).?binaryData
          : 'tranche.dev/snapshot' in variables.labels)
      reason: Forbidden
      message: Tranche's controller may write only a ConfigMap or a Secret that is a snapshot, with the label tranche.dev/snapshot, and may not edit its content
    # A Secret of another type could be given a ServiceAccount's token.
    - expression: variables.kind != 'Secret' || request.operation != 'CREATE' || dyn(object).type == 'Opaque'
      reason: Forbidden
      message: Tranche's controller may create only an Opaque Secret
    # An apply can remove only the fields that its own field manager has set.
    - expression: >-
        variables.kind != 'Node'
        || ({{ include "tranche.fieldManager" . }}.startsWith('tranche-cordon-') && variables.newLabels == variables.labels
          && dyn(object).?spec.?taints == dyn(oldObject).?spec.?taints
          && [variables.annotations, variables.newAnnotations].all(side, side.all(key,
            key.startsWith('tranche.dev/cordon-')
            || key in ['cluster-autoscaler.kubernetes.io/scale-down-disabled', 'karpenter.sh/do-not-disrupt']
            || variables.newAnnotations[?key] == variables.annotations[?key])))
      reason: Forbidden
      message: Tranche's controller may write a node only to cordon it, or to take its own cordon back
    # Kubernetes collects a Job whose owner does not exist.
    - expression: >-
        variables.kind != 'Job'
        || ('tranche.dev/job' in variables.labels
          && (request.operation == 'DELETE'
            || variables.owners.exists(it, it.apiVersion.startsWith('tranche.dev/') && it.uid == variables.labels['tranche.dev/job'])))
      reason: Forbidden
      message: Tranche's controller may write only a Job that has the label tranche.dev/job, and a Rollout for its owner
    - expression: >-
        !(variables.kind in ['Service', 'Ingress', 'HTTPRoute'])
        || 'tranche.dev/traffic' in variables.labels
        || (variables.kind != 'Service' && request.operation == 'UPDATE' && !variables.editsSpec
          && !('tranche.dev/traffic' in variables.newLabels)
          && ('tranche.dev/traffic' in variables.annotations || 'tranche.dev/traffic' in variables.newAnnotations))
      reason: Forbidden
      message: >-
        Tranche's controller may write only a Service or an Ingress that has the label tranche.dev/traffic,
        and the annotation of that name on a route
    - expression: >-
        variables.kind != 'Rollout' || 'tranche.dev/policy' in variables.labels
        || (request.operation == 'UPDATE' && !variables.editsSpec && !('tranche.dev/policy' in variables.newLabels))
      reason: Forbidden
      message: Tranche's controller may not edit a Rollout's spec, or create or delete a Rollout, unless it has the label tranche.dev/policy
    - expression: >-
        variables.kind != 'Rollout' || request.operation == 'DELETE'
        || (variables.newAnnotations.all(key, !key.startsWith('tranche.dev/') || key == 'tranche.dev/retired'
            || (oldObject != null && variables.newAnnotations[?key] == variables.annotations[?key]))
          && (oldObject == null
            || dyn(object).spec.strategy.?paused.orValue(false) == dyn(oldObject).spec.strategy.?paused.orValue(false)))
      reason: Forbidden
      message: Tranche's controller may not steer a release
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tranche-confine-controller
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  policyName: tranche-confine-controller
  validationActions: [Deny]
