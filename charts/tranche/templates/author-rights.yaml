{{- /*
Each row is one right, and the writes that need it. `when` is CEL over the variables below. `to` ends
the sentence "only someone who may ... may". A right is in the Rollout's namespace, unless its row has
`clusterWide`. The API server's budget for one policy allows 28 calls of the authorizer, and
one expression may make two.
*/}}
{{- $rows := `
- {when: "variables.creates", verb: list, resource: pods, what: list pods, to: "create a Rollout, whose status names them"}
- {when: "variables.stages", verb: get, resource: configmaps, what: get ConfigMaps, to: set or change stageConfig}
- {when: "'preflight' in variables.turnedOn", verb: create, group: batch, resource: jobs, what: create Jobs, to: turn preflight on}
- {when: "variables.newChecks.exists(it, has(it.job))", verb: create, group: batch, resource: jobs, what: create Jobs, to: add a Job check}
- {when: "variables.newChecks.exists(it, has(it.nodeConditions))", verb: get, resource: nodes, clusterWide: true, what: get nodes, to: add a nodeConditions check}
- {when: "variables.newChecks.exists(it, has(it.prometheus))", verb: query, group: tranche.dev, resource: rollouts, what: "use the verb query on Rollouts", to: add or change a Prometheus query. The role tranche-querier has that verb}
- {when: "variables.newChecks.exists(it, has(it.podMetric))", verb: get, resource: pods, subresource: proxy, what: get pods/proxy, to: add or change a podMetric check}
- {when: "variables.newChecks.exists(it, has(it.resourceUsage))", verb: get, group: metrics.k8s.io, resource: pods, what: get pods.metrics.k8s.io, to: add a resourceUsage check}
- {when: "variables.newChecks.exists(it, has(it.logs))", verb: get, resource: pods, subresource: log, what: get pods/log, to: add or change a logs check}
- {when: "variables.prepares", verb: list, resource: pods, clusterWide: true, what: list pods in every namespace, to: set or change prepareNode}
- {when: "variables.prepares && variables.prepareMode != 'WaitForDrain'", verb: patch, resource: nodes, clusterWide: true, what: patch nodes, to: have them cordoned}
- {when: "variables.prepares && variables.prepareMode == 'Drain'", verb: create, resource: pods, subresource: eviction, clusterWide: true, what: evict pods in every namespace, to: have nodes drained}
- {when: "'respectDisruptionBudgets' in variables.turnedOn", verb: list, group: policy, resource: poddisruptionbudgets, what: list PodDisruptionBudgets, to: turn respectDisruptionBudgets on}
- {when: "variables.followsAnother", verb: get, group: tranche.dev, resource: rollouts, what: get every Rollout, to: add to spec.after}
- {when: "variables.routes", verb: get, resource: services, name: "variables.routing.service", what: get the Service, to: route traffic}
- {when: "variables.routes", verb: create, resource: services, what: create Services, to: route traffic}
- {when: "variables.routes && has(variables.routing.ingress)", verb: patch, group: networking.k8s.io, resource: ingresses, name: "variables.routing.ingress.name", what: patch the Ingress, to: route traffic through it}
- {when: "variables.routes && has(variables.routing.ingress)", verb: create, group: networking.k8s.io, resource: ingresses, what: create Ingresses, to: route traffic through an Ingress}
- {when: "variables.routes && has(variables.routing.gateway)", verb: patch, group: gateway.networking.k8s.io, resource: httproutes, name: "variables.routing.gateway.httpRouteName", what: patch the HTTPRoute, to: route traffic through it}
- {when: "variables.routes && has(variables.routing.ingress)", verb: list, group: networking.k8s.io, resource: ingresses, what: list Ingresses, to: "route traffic through one, as the status names the others"}
- {when: "variables.routes && has(variables.routing.gateway)", verb: list, group: gateway.networking.k8s.io, resource: httproutes, what: list HTTPRoutes, to: "route traffic through one, as the status names the others"}
` | fromYamlArray }}
{{- /* Each of the eight Secrets that a spec can name has a row. */}}
{{- range until 8 }}
{{- $rows = append $rows (dict "when" (printf "size(variables.newSecrets) > %d" .) "verb" "get" "resource" "secrets" "name" (printf "variables.newSecrets[%d]" .) "what" "get the Secret" "to" "stage it") }}
{{- end }}
# The controller acts on a Rollout with its own rights, so the API server first checks those of whoever
# writes one. Only what a write adds or changes is checked, so anyone may apply an unchanged Rollout again.
# A ClusterRolloutPolicy is checked as its template is, and its author needs each right in every namespace.
# This does not depend on the chart's values, so that nothing unchecked is waiting when a feature is turned on.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tranche-author-rights
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [tranche.dev], apiVersions: ["*"], resources: [rollouts, rollouts/status, clusterrolloutpolicies], operations: [CREATE, UPDATE]}
  # The policy tranche-confine-controller keeps the controller from editing a spec.
  matchConditions:
    - name: not-the-controller
      expression: {{ printf "!(%s)" (include "tranche.isController" .) | quote }}
  variables:
    - name: isPolicy
      expression: request.kind.kind == 'ClusterRolloutPolicy'
    - name: scope
      expression: "variables.isPolicy ? '' : request.namespace"
    # A policy that selects other workloads, or holds new ones, creates Rollouts for them.
    - name: creates
      expression: >-
        oldObject == null || (variables.isPolicy && ['kinds', 'namespaceSelector', 'selector', 'firstInstall'].exists(field,
          dyn(object).spec[?field] != dyn(oldObject).spec[?field]))
    - name: spec
      expression: "variables.isPolicy ? dyn(object).spec.template : dyn(object).spec"
    - name: oldSpec
      expression: "variables.creates ? dyn({}) : variables.isPolicy ? dyn(oldObject).spec.template : dyn(oldObject).spec"
    - name: canary
      expression: variables.spec.strategy.canary
    - name: oldCanary
      expression: variables.oldSpec.?strategy.?canary.orValue(dyn({}))
    - name: oldSteps
      expression: variables.oldCanary.?steps.orValue([])
    - name: turnedOn
      expression: >-
        ['preflight', 'respectDisruptionBudgets', 'enableExtraWorkloadForCanary'].filter(field,
          variables.canary[?field].orValue(false) == true && variables.oldCanary[?field].orValue(false) == false)
    - name: changesStaging
      expression: variables.spec.?stageConfig != variables.oldSpec.?stageConfig
    - name: stages
      expression: variables.changesStaging && has(variables.spec.stageConfig)
    - name: newSecrets
      expression: >-
        variables.spec.?stageConfig.?secrets.orValue([]).filter(name, !(name in variables.oldSpec.?stageConfig.?secrets.orValue([])))
    - name: changesPreparing
      expression: variables.canary.?prepareNode != variables.oldCanary.?prepareNode
    - name: prepareMode
      expression: variables.canary.?prepareNode.?mode.orValue('Drain')
    - name: followsAnother
      expression: variables.spec.?after.orValue([]).exists(name, !(name in variables.oldSpec.?after.orValue([])))
    # The checks that ask something new. A check's name, interval and bounds are no part of what it asks.
    - name: newChecks
      expression: >-
        variables.canary.?checks.orValue([]).filter(check, !variables.oldCanary.?checks.orValue([]).exists(old,
          old.?job == check.?job && old.?nodeConditions == check.?nodeConditions
          && old.?prometheus.?query == check.?prometheus.?query && has(old.resourceUsage) == has(check.resourceUsage)
          && has(old.logs) == has(check.logs)
          && old.?logs.?pattern == check.?logs.?pattern && old.?logs.?container == check.?logs.?container
          && old.?podMetric.?name == check.?podMetric.?name && old.?podMetric.?labels == check.?podMetric.?labels
          && old.?podMetric.?port == check.?podMetric.?port && old.?podMetric.?path == check.?podMetric.?path))
    # A step's budget was allowed for that step's pods, so it is new if the step takes other pods.
    - name: setsBudget
      expression: >-
        variables.canary.steps.exists(step, has(step.maxUnavailable) && !variables.oldSteps.exists(old,
          old.?maxUnavailable == step.?maxUnavailable && old.replicas == step.replicas
          && old.?nodeSelector == step.?nodeSelector))
    # A step's budget also says how many nodes are drained at once.
    - name: prepares
      expression: has(variables.canary.prepareNode) && (variables.changesPreparing || variables.setsBudget)
    - name: routing
      expression: variables.canary.trafficRoutings[0]
    - name: routes
      expression: >-
        size(variables.canary.?trafficRoutings.orValue([])) > 0
        && (variables.canary.?trafficRoutings != variables.oldCanary.?trafficRoutings
          || variables.canary.steps.exists(step, (has(step.traffic) || has(step.matches)) && !variables.oldSteps.exists(old,
            old.replicas == step.replicas && old.?traffic == step.?traffic && old.?matches == step.?matches)))
    # What this write does that has the controller change the workload or take its pods down, if anything.
    - name: workloadChange
      expression: >-
        variables.creates ? 'create a Rollout for it'
        : dyn(object).?status != dyn(oldObject).?status ? 'write the status of its Rollout'
        : variables.spec.?disabled.orValue(false) != variables.oldSpec.?disabled.orValue(false) ? 'change spec.disabled'
        : variables.changesStaging ? 'change stageConfig'
        : variables.changesPreparing ? 'change prepareNode'
        : variables.setsBudget ? 'add or change a step that has maxUnavailable'
        : 'enableExtraWorkloadForCanary' in variables.turnedOn ? 'turn enableExtraWorkloadForCanary on'
        : variables.canary.?onFailure.orValue('') != 'Pause' && variables.oldCanary.?onFailure.orValue('') == 'Pause'
        ? 'turn automatic rollback on' : ''
    - name: workload
      expression: variables.spec.workloadRef
  validations:
    {{- range $kind, $group := dict "DaemonSet" "apps" "Deployment" "apps" "StatefulSet" "apps" "CloneSet" "apps.kruise.io" }}
    - expression: >-
        !variables.isPolicy || variables.workloadChange == '' || !('{{ $kind }}' in dyn(object).spec.?kinds.orValue(['DaemonSet']))
        || authorizer.group('{{ $group }}').resource('{{ lower $kind }}s').check('patch').allowed()
      reason: Forbidden
      message: only someone who may patch every workload of its kinds, in every namespace, may write this into a ClusterRolloutPolicy
    {{- end }}
    - expression: >-
        variables.isPolicy || variables.workloadChange == ''
        || authorizer.group(variables.workload.apiVersion.split('/')[0]).resource(variables.workload.kind.lowerAscii() + 's')
          .namespace(request.namespace).name(variables.workload.name).check('patch').allowed()
      reason: Forbidden
      messageExpression: >-
        'only someone who may patch the ' + variables.workload.kind + ' ' + variables.workload.name + ' may ' + variables.workloadChange
    {{- range $rows }}
    - expression: >-
        !({{ .when }}) || authorizer.group('{{ .group | default "" }}').resource('{{ .resource }}')
        {{- with .subresource }}.subresource('{{ . }}'){{ end }}
        {{- if not .clusterWide }}.namespace(variables.scope){{ end }}
        {{- with .name }}.name({{ . }}){{ end }}.check('{{ .verb }}').allowed()
      reason: Forbidden
      {{- if .name }}
      messageExpression: {{ printf "'only someone who may %s ' + %s + ' may %s'" .what .name .to | quote }}
      {{- else if .clusterWide }}
      message: {{ printf "only someone who may %s may %s" .what .to | quote }}
      {{- else }}
      messageExpression: {{ printf "'only someone who may %s in ' + (variables.isPolicy ? 'every' : 'this') + ' namespace may %s'" .what .to | quote }}
      {{- end }}
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tranche-author-rights
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  policyName: tranche-author-rights
  validationActions: [Deny]
