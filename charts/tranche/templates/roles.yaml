{{- if (.Values.roles).enabled }}
{{- $verbs := dict "viewer" "" "approver" ", patch, approve" "editor" ", patch, approve, create, update, delete" }}
{{- range $role, $more := $verbs }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-{{ $role }}
  labels:
    {{- include "tranche.labels" $ | nindent 4 }}
rules:
  - apiGroups: [tranche.dev]
    resources: [rollouts]
    verbs: [get, list, watch{{ $more }}]
  - apiGroups: [tranche.dev]
    resources: [clusterrolloutpolicies, releasefreezes]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets, controllerrevisions, replicasets]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods, nodes, events]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  {{- if has "CloneSet" $.Values.kinds }}
  - apiGroups: [apps.kruise.io]
    resources: [clonesets]
    verbs: [get, list, watch]
  {{- end }}
  {{- if include "tranche.stagesConfig" $ }}
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
  {{- end }}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [tranche-controller]
    verbs: [list]
{{- end }}
---
# Kubernetes has no right that stands for reading Prometheus, so the policy tranche-author-rights asks for this verb.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-querier
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
rules:
  - apiGroups: [tranche.dev]
    resources: [rollouts]
    verbs: [query]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-freezer
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
rules:
  - apiGroups: [tranche.dev]
    resources: [releasefreezes]
    verbs: [get, create, patch, delete]
  - apiGroups: [tranche.dev]
    resources: [rollouts]
    verbs: [get, list]
  # To see whether the fix that is let through has become a release.
  - apiGroups: [apps, apps.kruise.io]
    resources: [daemonsets, deployments, statefulsets, clonesets]
    verbs: [get]
---
# RBAC cannot grant a patch of some fields only. The API server runs this itself, with Kubewarden down too.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tranche-approvals
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [tranche.dev], apiVersions: ["*"], resources: [rollouts], operations: [UPDATE]}
  variables:
    - name: rollout
      expression: authorizer.group('tranche.dev').resource('rollouts').namespace(request.namespace).name(request.name)
    # Nobody has the verb approve without update, but through the approver's role. The controller may
    # have that by way of a group.
    - name: isApprover
      expression: >-
        !({{ include "tranche.isController" . }})
        && variables.rollout.check('approve').allowed() && !variables.rollout.check('update').allowed()
    - name: new
      expression: dyn(object).metadata.?annotations.orValue({})
    - name: old
      expression: dyn(oldObject).metadata.?annotations.orValue({})
    - name: openings
      expression: "['tranche.dev/approved', 'tranche.dev/promoted']"
    - name: signals
      expression: variables.openings + ['tranche.dev/aborted', 'tranche.dev/retried', 'tranche.dev/rechecked', 'tranche.dev/paused']
    # The signals that bear the caller's own name.
    - name: signed
      expression: >-
        variables.signals.filter(key, key in variables.new
          && variables.new[?(key + '-by')].orValue('') == variables.new[key] + ' ' + request.userInfo.username)
  validations:
    - expression: >-
        variables.signals.all(key, key in variables.signed || !((key + '-by') in variables.new)
          || (variables.new[?(key + '-by')] == variables.old[?(key + '-by')]
            && (variables.new[?key] == variables.old[?key]
              || !variables.new[key + '-by'].startsWith(variables.new[?key].orValue('') + ' '))))
      reason: Forbidden
      message: an annotation that ends in -by must repeat its signal's value, and then give your own user name
    - expression: >-
        !variables.isApprover
        || (object.spec == oldObject.spec
          && ['labels', 'finalizers', 'ownerReferences'].all(field,
            dyn(object).metadata[?field] == dyn(oldObject).metadata[?field])
          && [variables.new, variables.old].all(annotations, annotations.all(key,
            variables.new[?key] == variables.old[?key]
            || variables.openings.exists(opening, opening in variables.signed && key in [opening, opening + '-by']))))
      reason: Forbidden
      message: an approver may only approve and promote, in their own name, as kubectl tranche does
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tranche-approvals
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  policyName: tranche-approvals
  validationActions: [Deny]
{{- end }}
