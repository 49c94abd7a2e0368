# Generated from the Rust types by `make crd`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rollouts.tranche.dev
spec:
  group: tranche.dev
  names:
    kind: Rollout
    plural: rollouts
    shortNames:
    - tranche
    singular: rollout
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.workloadRef.kind
      name: Kind
      type: string
    - jsonPath: .spec.workloadRef.name
      name: Workload
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.release.step
      name: Step
      type: integer
    - jsonPath: .status.updatedReplicas
      name: Updated
      type: integer
    - jsonPath: .status.replicas
      name: Desired
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Protected")].status
      name: Protected
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: Releases changes to one workload's pod template in steps.
        properties:
          metadata:
            type: object
          spec:
            description: How a change to one workload's pod template is released.
            properties:
              after:
                description: >-
                  Rollouts in this namespace that release first. While one releases or has
                  failed, no pod is replaced.
                items:
                  maxLength: 63
                  minLength: 1
                  pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 20
                type: array
              disabled:
                description: >-
                  Hands the workload back to Kubernetes, which finishes any release at its own
                  pace.
                type: boolean
              notify:
                description: >-
                  The webhooks to tell, by their names in the chart's values. Without it, the
                  default ones are.
                items:
                  maxLength: 63
                  minLength: 1
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 10
                type: array
              objectRef:
                description: An OpenKruise field that is refused.
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - message: >-
                    write spec.objectRef.workloadRef as spec.workloadRef, or have kubectl tranche
                    convert -f do it
                  rule: "false"
              stageConfig:
                description: >-
                  If present, a change to a ConfigMap that the pod template refers to is released
                  in steps too.
                properties:
                  activation:
                    description: >-
                      When staging begins. Immediate, the default, replaces the pods in steps now.
                      NextRelease restarts nothing, and begins with the next change to the pod template.
                    enum:
                    - Immediate
                    - NextRelease
                    type: string
                  except:
                    description: The ConfigMaps that stay live. kube-root-ca.crt always does.
                    items:
                      maxLength: 253
                      minLength: 1
                      type: string
                    maxItems: 100
                    type: array
                type: object
              strategy:
                description: The steps, and what stops them.
                properties:
                  blueGreen:
                    description: An OpenKruise field that is refused.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - message: "remove blueGreen: the nearest is a canary with enableExtraWorkloadForCanary"
                      rule: "false"
                  canary:
                    description: Releases the change to a growing share of the pods.
                    properties:
                      checks:
                        description: >-
                          What else to judge the new pods by. A gate stays shut until each has passed
                          within its step.
                        items:
                          properties:
                            failureLimit:
                              description: >-
                                How many answers within one step may be out of bounds before the release fails.
                                The default is 0.
                              maximum: 1000000
                              minimum: 0
                              type: integer
                            http:
                              description: An endpoint that is sent the release, and answers pass or fail.
                              properties:
                                endpoint:
                                  description: Its name in the chart value endpoints.
                                  maxLength: 63
                                  minLength: 1
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  type: string
                              required:
                              - endpoint
                              type: object
                            interval:
                              description: "How often to ask: seconds as a number, or 90s, 10m, 1h30m. The default is 30s."
                              maxLength: 24
                              pattern: ^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$
                              x-kubernetes-int-or-string: true
                              x-kubernetes-validations:
                              - message: write interval as a number of seconds, or as 90s, 10m or 1h30m
                                rule: "type(self) in [int] ? self >= 0 && self <= 2147483647 : self.endsWith('s') || self.endsWith('m') || self.endsWith('h')"
                            job:
                              description: A Job that must succeed on updated nodes.
                              properties:
                                cronJob:
                                  description: A suspended CronJob in this namespace, whose template is run.
                                  maxLength: 52
                                  minLength: 1
                                  pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                  type: string
                              required:
                              - cronJob
                              type: object
                            name:
                              description: The check's name in status and events.
                              maxLength: 63
                              minLength: 1
                              pattern: ^[A-Za-z0-9][-_.A-Za-z0-9]*$
                              type: string
                            nodeConditions:
                              description: Conditions that must not turn True on an updated node, such as KernelDeadlock.
                              items:
                                maxLength: 316
                                minLength: 1
                                type: string
                                x-kubernetes-validations:
                                - message: "remove Ready: name conditions that are True when something is wrong"
                                  rule: self != 'Ready'
                              maxItems: 20
                              minItems: 1
                              type: array
                            otherPods:
                              description: Judges the other pods on the updated nodes against those on the other nodes.
                              properties:
                                maxFailing:
                                  description: "How many may fail beyond what the other nodes show: a count, or a percentage. The default is 1."
                                  maxLength: 24
                                  pattern: ^([1-9]?[0-9]|100)%$
                                  x-kubernetes-int-or-string: true
                                  x-kubernetes-validations:
                                  - message: write maxFailing as a count, such as 0 or 3, or a percentage from 0% to 100%
                                    rule: "type(self) in [int] ? self >= 0 && self <= 1000000 : self.endsWith('%')"
                              type: object
                            prometheus:
                              description: What to ask the controller's Prometheus, and which answers pass.
                              properties:
                                max:
                                  description: The highest answer that passes.
                                  type: number
                                min:
                                  description: The lowest answer that passes.
                                  type: number
                                query:
                                  description: >-
                                    PromQL that gives one number. Inside double quotes it may use {{namespace}} and
                                    {{revision}}, and as regular expressions {{updatedNodes}}, {{otherNodes}},
                                    {{updatedPods}}, {{otherPods}}, {{updatedRevisions}} and {{otherRevisions}}.
                                  maxLength: 8192
                                  minLength: 1
                                  type: string
                                  x-kubernetes-validations:
                                  - message: >-
                                      use only {{namespace}}, {{revision}}, {{updatedNodes}}, {{otherNodes}},
                                      {{updatedPods}}, {{otherPods}}, {{updatedRevisions}} and {{otherRevisions}}, with no
                                      spaces
                                    rule: "!self.replace('{{namespace}}', '').replace('{{revision}}', '').replace('{{updatedNodes}}', '').replace('{{otherNodes}}', '').replace('{{updatedPods}}', '').replace('{{otherPods}}', '').replace('{{updatedRevisions}}', '').replace('{{otherRevisions}}', '').contains('{{')"
                              required:
                              - query
                              type: object
                              x-kubernetes-validations:
                              - message: give min, max or both, or the check could never fail
                                rule: has(self.min) || has(self.max)
                              - message: give a min that is at most max
                                rule: "!has(self.min) || !has(self.max) || self.min <= self.max"
                          required:
                          - name
                          type: object
                          x-kubernetes-validations:
                          - message: >-
                              give each check exactly one of prometheus, otherPods, nodeConditions, job and
                              http
                            rule: "[has(self.prometheus), has(self.otherPods), has(self.nodeConditions), has(self.job), has(self.http)].exists_one(given, given)"
                        maxItems: 10
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      disableGenerateCanaryService:
                        description: An OpenKruise field that is refused.
                        type: boolean
                        x-kubernetes-validations:
                        - message: "remove disableGenerateCanaryService: traffic always goes through Services that the release adds"
                          rule: "!self"
                      enableExtraWorkloadForCanary:
                        description: >-
                          Adds the new pods beside the full set of stable ones, until the last gate. For
                          a Deployment only.
                        type: boolean
                      errorGraceSeconds:
                        description: >-
                          How long an error that can heal may last before the pod has failed, such as a
                          registry that does not answer. The default is 90.
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      failureThreshold:
                        description: "How many new pods may fail before the release does: a count, or a percentage of the step. The default is 0."
                        maxLength: 24
                        pattern: ^([1-9]?[0-9]|100)%$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: >-
                            write failureThreshold as a count, such as 0 or 3, or a percentage from 0% to
                            100%
                          rule: "type(self) in [int] ? self >= 0 && self <= 1000000 : self.endsWith('%')"
                      maxRestarts:
                        description: >-
                          How often a container of a new pod may restart before the pod has failed. The
                          default is 2.
                        maximum: 1000000
                        minimum: 0
                        type: integer
                      onFailure:
                        description: "What a failed release does: Rollback to the stable revision, which is the default, or Pause."
                        enum:
                        - Pause
                        - Rollback
                        type: string
                      patchPodTemplateMetadata:
                        description: An OpenKruise field that is refused.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - message: "remove patchPodTemplateMetadata: the new pods have the workload's own template"
                          rule: "false"
                      preflight:
                        description: >-
                          Pulls the new images on a node, and checks that the new pod fits, before the
                          old pod goes. For a DaemonSet only.
                        type: boolean
                      progressDeadlineSeconds:
                        description: >-
                          The longest time without progress before the release fails. Pauses and
                          minReadySeconds do not count. The default is 600.
                        maximum: 2147483647
                        minimum: 1
                        type: integer
                      respectDisruptionBudgets:
                        description: Takes a ready pod away only if each PodDisruptionBudget that covers it allows.
                        type: boolean
                      rollbackWindow:
                        description: "For so long after a release has ended, going back to the revision that was stable before it is a rollback: seconds as a number, or 90s, 10m, 1h30m."
                        maxLength: 24
                        pattern: ^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: write rollbackWindow as a number of seconds, or as 90s, 10m or 1h30m
                          rule: "type(self) in [int] ? self >= 0 && self <= 2147483647 : self.endsWith('s') || self.endsWith('m') || self.endsWith('h')"
                      spreadBy:
                        description: >-
                          Node labels. Every combination of their values gets a new pod before any gets a
                          second. For a DaemonSet only.
                        items:
                          maxLength: 317
                          minLength: 1
                          type: string
                        maxItems: 8
                        type: array
                      steps:
                        description: >-
                          The steps, in order. If the last does not cover every pod, one more covers the
                          rest.
                        items:
                          properties:
                            matches:
                              description: >-
                                The new pods get the requests that have any of these. On an HTTPRoute, traffic
                                is then ignored.
                              items:
                                properties:
                                  headers:
                                    description: The headers that a request must all have.
                                    items:
                                      properties:
                                        name:
                                          description: >-
                                            The header's name. For an Ingress, canary-by-cookie matches the cookie that
                                            value names.
                                          maxLength: 256
                                          minLength: 1
                                          pattern: ^[-A-Za-z0-9_.]+$
                                          type: string
                                        type:
                                          description: Exact, the default, or RegularExpression.
                                          enum:
                                          - Exact
                                          - RegularExpression
                                          type: string
                                        value:
                                          description: Its value, or a regular expression for it.
                                          maxLength: 1024
                                          minLength: 1
                                          type: string
                                      required:
                                      - name
                                      - value
                                      type: object
                                    maxItems: 16
                                    minItems: 1
                                    type: array
                                    x-kubernetes-list-map-keys:
                                    - name
                                    x-kubernetes-list-type: map
                                  path:
                                    description: An OpenKruise field that is refused.
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    x-kubernetes-validations:
                                    - message: "remove path: a step's matches take headers only"
                                      rule: "false"
                                  queryParams:
                                    description: An OpenKruise field that is refused.
                                    items:
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    type: array
                                    x-kubernetes-validations:
                                    - message: "remove queryParams: a step's matches take headers only"
                                      rule: size(self) == 0
                                required: []
                                type: object
                                x-kubernetes-validations:
                                - message: give each of a step's matches a header
                                  rule: has(self.headers)
                              maxItems: 16
                              type: array
                            maxUnavailable:
                              description: >-
                                How many pods may be unavailable during this step, in place of the workload's
                                own budget.
                              maxLength: 24
                              pattern: ^([1-9][0-9]?|100)%$
                              x-kubernetes-int-or-string: true
                              x-kubernetes-validations:
                              - message: >-
                                  write maxUnavailable as a count from 1, such as 3, or a percentage from 1% to
                                  100%
                                rule: "type(self) in [int] ? self >= 1 && self <= 1000000 : self.endsWith('%')"
                            nodeSelector:
                              description: >-
                                Takes only the nodes that match, and counts replicas among them. For a
                                DaemonSet only.
                              properties:
                                matchExpressions:
                                  description: Requirements that must all hold.
                                  items:
                                    properties:
                                      key:
                                        description: The label's key.
                                        type: string
                                      operator:
                                        description: How the label relates to the values.
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        description: The values for In and NotIn.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                    x-kubernetes-validations:
                                    - message: give values with In and NotIn, and none with Exists and DoesNotExist
                                      rule: >-
                                        (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                        0)
                                  maxItems: 32
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: Labels that must have exactly these values.
                                  type: object
                              type: object
                            pause:
                              description: The gate after this step.
                              properties:
                                duration:
                                  description: "How long to wait: seconds as a number, or 90s, 10m, 1h30m. Without it the gate waits for an approval, unless this is the last step and it covers every pod."
                                  maxLength: 24
                                  pattern: ^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$
                                  x-kubernetes-int-or-string: true
                                  x-kubernetes-validations:
                                  - message: write duration as a number of seconds, or as 90s, 10m or 1h30m
                                    rule: "type(self) in [int] ? self >= 0 && self <= 2147483647 : self.endsWith('s') || self.endsWith('m') || self.endsWith('h')"
                              type: object
                            replicas:
                              description: "How many pods run the new revision once this step is done, those of earlier steps included: a count, or a percentage that is rounded up."
                              maxLength: 24
                              pattern: ^([1-9][0-9]?|100)%$
                              x-kubernetes-int-or-string: true
                              x-kubernetes-validations:
                              - message: write replicas as a count from 1, such as 3, or a percentage from 1% to 100%
                                rule: "type(self) in [int] ? self >= 1 && self <= 1000000 : self.endsWith('%')"
                            requestHeaderModifier:
                              description: An OpenKruise field that is refused.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              x-kubernetes-validations:
                              - message: "remove requestHeaderModifier: Tranche does not change requests"
                                rule: "false"
                            traffic:
                              description: >-
                                The percentage of requests that the new pods get once they are available. With
                                neither this nor matches, every pod gets its share.
                              pattern: ^([1-9]?[0-9]|100)%$
                              type: string
                            weight:
                              description: An OpenKruise field that is refused.
                              type: integer
                              x-kubernetes-validations:
                              - message: "write weight: 20 as replicas: 20% and, with trafficRoutings, traffic: 20%, or have kubectl tranche convert -f do it"
                                rule: "false"
                          required: []
                          type: object
                          x-kubernetes-validations:
                          - message: give each step its replicas
                            rule: has(self.replicas)
                        maxItems: 50
                        minItems: 1
                        type: array
                      trafficRoutingRef:
                        description: An OpenKruise field that is refused.
                        type: string
                        x-kubernetes-validations:
                        - message: "remove trafficRoutingRef: there is no TrafficRouting object; use trafficRoutings"
                          rule: size(self) == 0
                      trafficRoutings:
                        description: The route by which steps send requests to the new pods. Not for a DaemonSet.
                        items:
                          properties:
                            customNetworkRefs:
                              description: An OpenKruise field that is refused.
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                              x-kubernetes-validations:
                              - message: "remove customNetworkRefs: Tranche has no mesh or Lua providers"
                                rule: size(self) == 0
                            gateway:
                              description: An HTTPRoute of the Gateway API.
                              properties:
                                httpRouteName:
                                  description: The HTTPRoute, in this namespace.
                                  maxLength: 253
                                  minLength: 1
                                  pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                  type: string
                              required:
                              - httpRouteName
                              type: object
                            gracePeriodSeconds:
                              description: How long the proxy takes to follow a change. The default is 3.
                              maximum: 3600
                              minimum: 0
                              type: integer
                            ingress:
                              description: An Ingress whose controller knows ingress-nginx's canary annotations.
                              properties:
                                classType:
                                  description: Only nginx, which is the default.
                                  maxLength: 63
                                  type: string
                                  x-kubernetes-validations:
                                  - message: "write classType as nginx: Tranche has no Lua providers"
                                    rule: self in ['', 'nginx']
                                name:
                                  description: The Ingress, in this namespace.
                                  maxLength: 253
                                  minLength: 1
                                  pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                  type: string
                              required:
                              - name
                              type: object
                            service:
                              description: The Service that selects the workload's pods. It is never edited.
                              maxLength: 63
                              minLength: 1
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              type: string
                          required:
                          - service
                          type: object
                          x-kubernetes-validations:
                          - message: give trafficRoutings an ingress, a gateway or both
                            rule: has(self.ingress) || has(self.gateway)
                        maxItems: 1
                        type: array
                    required:
                    - steps
                    type: object
                  paused:
                    description: Stops a release where it is, still held. A rollback goes on regardless.
                    type: boolean
                  windows:
                    description: >-
                      If there are any, pods are replaced only inside one of these. A rollback goes
                      on regardless.
                    items:
                      properties:
                        days:
                          description: The days on which it opens. The default is every day.
                          items:
                            enum:
                            - Mon
                            - Tue
                            - Wed
                            - Thu
                            - Fri
                            - Sat
                            - Sun
                            type: string
                          maxItems: 7
                          minItems: 1
                          type: array
                        end:
                          description: When it closes. Unless that is later than start, it is on the next day.
                          pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                          type: string
                        start:
                          description: When it opens, such as "09:00".
                          pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                          type: string
                        timeZone:
                          description: An IANA name, such as Europe/Berlin. The default is UTC.
                          maxLength: 64
                          pattern: ^[A-Za-z][-+_/A-Za-z0-9]*$
                          type: string
                          x-kubernetes-validations:
                          - message: write timeZone as an IANA name, such as Europe/Berlin
                            rule: timestamp('2030-01-01T00:00:00Z').getHours(self) >= 0
                      required:
                      - start
                      - end
                      type: object
                    maxItems: 20
                    type: array
                required: []
                type: object
                x-kubernetes-validations:
                - message: add canary, with its steps
                  rule: has(self.canary)
              workloadRef:
                description: The workload to release, in this namespace. It cannot be changed.
                properties:
                  apiVersion:
                    description: apps/v1, or apps.kruise.io/v1alpha1 for a CloneSet.
                    enum:
                    - apps/v1
                    - apps.kruise.io/v1alpha1
                    type: string
                  kind:
                    description: The workload's kind.
                    enum:
                    - DaemonSet
                    - Deployment
                    - StatefulSet
                    - CloneSet
                    type: string
                  name:
                    description: The workload's name.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - apiVersion
                - kind
                - name
                type: object
                x-kubernetes-validations:
                - message: "create another Rollout for another workload: workloadRef cannot be changed"
                  rule: self == oldSelf
                - message: >-
                    write workloadRef.apiVersion as apps/v1, or as apps.kruise.io/v1alpha1 for a
                    CloneSet
                  rule: (self.kind == 'CloneSet') == (self.apiVersion != 'apps/v1')
            required:
            - strategy
            type: object
            x-kubernetes-validations:
            - message: "remove nodeSelector: only a DaemonSet's pods belong to nodes"
              rule: "!has(self.workloadRef) || !has(self.strategy.canary) || self.workloadRef.kind == 'DaemonSet' || self.strategy.canary.steps.all(step, !has(step.nodeSelector))"
            - message: "remove spreadBy: only a DaemonSet's pods belong to nodes"
              rule: "!has(self.workloadRef) || !has(self.strategy.canary) || self.workloadRef.kind == 'DaemonSet' || !has(self.strategy.canary.spreadBy)"
            - message: "remove preflight: only a DaemonSet's pods belong to nodes"
              rule: "!has(self.workloadRef) || !has(self.strategy.canary) || self.workloadRef.kind == 'DaemonSet' || !self.strategy.canary.?preflight.orValue(false)"
            - message: "remove enableExtraWorkloadForCanary: only a Deployment can have extra pods"
              rule: "!has(self.workloadRef) || !has(self.strategy.canary) || self.workloadRef.kind == 'Deployment' || !self.strategy.canary.?enableExtraWorkloadForCanary.orValue(false)"
            - message: "remove trafficRoutings: Tranche routes no traffic to a DaemonSet"
              rule: "!has(self.workloadRef) || !has(self.strategy.canary) || self.workloadRef.kind != 'DaemonSet' || size(self.strategy.canary.?trafficRoutings.orValue([])) == 0"
            - message: "remove stageConfig: a CloneSet may update a pod in place, and leave it its old config"
              rule: "!has(self.workloadRef) || !has(self.strategy.canary) || self.workloadRef.kind != 'CloneSet' || !has(self.stageConfig)"
            - message: add trafficRoutings, or remove each step's traffic and matches
              rule: "!has(self.workloadRef) || !has(self.strategy.canary) || size(self.strategy.canary.?trafficRoutings.orValue([])) > 0 || self.strategy.canary.steps.all(step, !has(step.traffic) && (!has(step.matches) || size(step.matches) == 0))"
            - message: "an Ingress takes one header and one canary-by-cookie: give each in a match of its own"
              rule: "!has(self.workloadRef) || !has(self.strategy.canary) || !has(self.strategy.canary.trafficRoutings) || !self.strategy.canary.trafficRoutings.exists(routing, has(routing.ingress)) || self.strategy.canary.steps.all(step, !has(step.matches) || step.matches.all(it, has(it.headers) && size(it.headers) == 1) && (size(step.matches) < 2 || size(step.matches) == 2 && step.matches.exists_one(it, it.headers[0].name == 'canary-by-cookie')))"
            - message: add workloadRef
              rule: has(self.workloadRef)
          status:
            description: >-
              What the controller last saw and decided. A restarted controller goes on from
              it.
            properties:
              blockers:
                description: Up to ten of the nodes or pods that the release is waiting for.
                items:
                  description: Something that is wrong in one place.
                  properties:
                    name:
                      description: "The place: a DaemonSet's node, and otherwise the pod."
                      type: string
                    node:
                      description: The node, if there is one.
                      type: string
                    pod:
                      description: The pod, if there is one.
                      type: string
                    reason:
                      description: What is wrong.
                      type: string
                  required:
                  - name
                  - reason
                  type: object
                type: array
              conditions:
                description: >-
                  Protected, Ready, Reconciling and Stalled, ConfigStaged with spec.stageConfig,
                  Notifying with spec.notify, Ordered with spec.after, Supported with what needs a
                  chart value, and Guarded after a rollback.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                    message:
                      description: The cause, in a sentence.
                      type: string
                    observedGeneration:
                      description: The generation of the Rollout that this condition describes.
                      type: integer
                    reason:
                      description: The cause, in one word.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Which condition this is.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - observedGeneration
                  - lastTransitionTime
                  type: object
                type: array
              config:
                description: The staging of ConfigMaps.
                properties:
                  drafts:
                    description: The revisions that Kubernetes recorded before their stamp. They are deleted.
                    items:
                      type: string
                    type: array
                  found:
                    description: How things stood when the guard on the workload was first seen.
                    properties:
                      content:
                        additionalProperties:
                          type: string
                        description: The live content then.
                        type: object
                      generation:
                        description: The generation that the guard names, which tells it from the next.
                        type: integer
                      version:
                        description: The workload's resourceVersion then.
                        minimum: 0
                        type: integer
                    required:
                    - generation
                    - version
                    - content
                    type: object
                  leftTemplate:
                    description: >-
                      A digest of the template that spec.disabled left stamped. The stamp goes once
                      the template or the content changes.
                    type: string
                  offered:
                    additionalProperties:
                      type: string
                    description: "The last stamp that was made from the live content: a snapshot for each ConfigMap."
                    type: object
                  pending:
                    description: A change that has yet to be stamped.
                    properties:
                      changedAt:
                        description: When that last changed.
                        type: string
                      digest:
                        description: A digest of the template and the live content.
                        type: string
                      since:
                        description: When the first of these changes was seen.
                        type: string
                    required:
                    - digest
                    - changedAt
                    - since
                    type: object
                  predatesSupport:
                    description: >-
                      Whether the Rollout asked for staging before the chart allowed it. Unless
                      activation is set, staging then begins with the next release, so that upgrading the
                      chart restarts no pod.
                    type: boolean
                  proven:
                    description: >-
                      The last ten stable revisions, newest first. Each stands with its own snapshots
                      until a ConfigMap is edited again.
                    items:
                      type: string
                    type: array
                  replacement:
                    description: The last replacement of a pod that read the live content.
                    properties:
                      at:
                        description: When it was decided.
                        type: string
                      inVain:
                        description: How many before it, in a row, gave another such pod.
                        minimum: 0
                        type: integer
                    required:
                    - at
                    - inVain
                    type: object
                  restarts:
                    additionalProperties:
                      minimum: 0
                      type: integer
                    description: >-
                      The ConfigMaps that restarted the release in flight last, each with how many
                      times running.
                    type: object
                  seen:
                    additionalProperties:
                      type: string
                    description: >-
                      The live content as it was last seen, while a guard or spec.disabled decides
                      what becomes of an edit.
                    type: object
                type: object
              failedRevisions:
                description: >-
                  The last ten revisions that failed or were aborted, newest first. None is
                  released again without a retry.
                items:
                  properties:
                    causes:
                      description: The kinds of fault that failed it.
                      items:
                        type: string
                      type: array
                    change:
                      description: >-
                        A digest of its pod spec and its config, by which it is known if it returns
                        with other annotations.
                      type: string
                    id:
                      description: The name of this verdict. A retry must repeat it.
                      type: string
                    message:
                      description: What happened, and where.
                      type: string
                    revision:
                      description: The revision that failed.
                      type: string
                    template:
                      description: A digest of its template, by which it is known if it returns under another name.
                      type: string
                  required:
                  - revision
                  - id
                  - causes
                  - message
                  type: object
                type: array
              history:
                description: The last ten releases, newest first.
                items:
                  properties:
                    automatic:
                      description: Whether it was a rollback that onFailure began.
                      type: boolean
                    endedAt:
                      description: When it ended.
                      type: string
                    id:
                      description: The workload's UID, and its generation when the release began.
                      type: string
                    images:
                      description: That revision's first ten images.
                      items:
                        type: string
                      type: array
                    outcome:
                      description: How it ended. Superseded means that another template came first.
                      enum:
                      - Completed
                      - RolledBack
                      - HandedBack
                      - Failed
                      - Aborted
                      - Superseded
                      type: string
                    revision:
                      description: The revision that it went to.
                      type: string
                    rollback:
                      description: Whether it was a rollback.
                      type: boolean
                    signals:
                      description: Who approved, promoted, aborted, retried or rechecked it, oldest first.
                      items:
                        description: Something that a person told a release to do.
                        properties:
                          action:
                            description: What they did.
                            enum:
                            - Approved
                            - Promoted
                            - Aborted
                            - Retried
                            - Rechecked
                            type: string
                          at:
                            description: When the controller saw it.
                            type: string
                          by:
                            description: Their user name, if they gave it.
                            type: string
                          step:
                            description: The step that the release was at.
                            minimum: 0
                            type: integer
                          target:
                            description: The gate, release or verdict that they named.
                            type: string
                          verdict:
                            description: The verdict that a retry or a recheck lifted.
                            type: string
                        required:
                        - action
                        - target
                        - step
                        - at
                        type: object
                      type: array
                    startedAt:
                      description: When it began.
                      type: string
                    step:
                      description: The step that it ended at.
                      minimum: 0
                      type: integer
                    verdict:
                      description: Why it failed, if it did.
                      type: string
                  required:
                  - id
                  - revision
                  - startedAt
                  - endedAt
                  - step
                  - outcome
                  type: object
                type: array
              lastRelease:
                description: The release that ended last.
                properties:
                  approved:
                    description: Whether it was handed back by an approval, as a Deployment that is Recreate is.
                    type: boolean
                  automatic:
                    description: Whether it was a rollback that onFailure began.
                    type: boolean
                  id:
                    description: The workload's UID, and its generation when that release began.
                    type: string
                  outcome:
                    description: How it ended.
                    enum:
                    - Completed
                    - RolledBack
                    - HandedBack
                    type: string
                  revision:
                    description: The revision that it released.
                    type: string
                  skipped:
                    description: Up to ten of the nodes that it skipped.
                    items:
                      type: string
                    type: array
                required:
                - id
                - revision
                - outcome
                type: object
              message:
                description: What is happening, or why nothing is.
                type: string
              notices:
                description: What the webhooks have yet to be told, oldest first.
                items:
                  properties:
                    at:
                      description: When.
                      type: string
                    event:
                      description: What has happened.
                      enum:
                      - AwaitingApproval
                      - Failed
                      - RolledBack
                      - Completed
                      type: string
                    id:
                      description: It is the same in each attempt, so that a receiver can tell a repeat.
                      type: string
                    images:
                      description: That revision's first ten images.
                      items:
                        type: string
                      type: array
                    message:
                      description: The details.
                      type: string
                    revision:
                      description: The revision that it is about.
                      type: string
                    to:
                      description: The webhooks that have yet to be told.
                      items:
                        type: string
                      type: array
                  required:
                  - id
                  - event
                  - at
                  - revision
                  - message
                  - to
                  type: object
                type: array
              observedGeneration:
                description: The generation of the Rollout that this status describes.
                type: integer
              observedWorkloadGeneration:
                description: The generation of the workload that this status describes.
                type: integer
              phase:
                description: The state in one word.
                enum:
                - Healthy
                - Progressing
                - Paused
                - RollingBack
                - Degraded
                - Disabled
                type: string
              previousStable:
                description: The revision that was stable before that one, for rollbackWindow.
                properties:
                  replacedAt:
                    description: When the release that replaced it ended.
                    type: string
                  revision:
                    description: Its hash.
                    type: string
                required:
                - revision
                - replacedAt
                type: object
              release:
                description: The release in flight.
                properties:
                  attempt:
                    description: How often this release has been retried.
                    minimum: 0
                    type: integer
                  automatic:
                    description: Whether it is a rollback that onFailure began.
                    type: boolean
                  bareSince:
                    description: >-
                      When the release began, for as long as a node that had no pod then may still
                      have none. If admission is refusing pods, such nodes get this revision.
                    type: string
                  beganEmpty:
                    description: Whether the workload wanted no pod when this release began.
                    type: boolean
                  checks:
                    description: The checks of the current step.
                    items:
                      properties:
                        failedAt:
                          description: >-
                            When the last answer that was out of bounds was taken, so that it is counted
                            once.
                          type: string
                        failures:
                          description: How many answers were out of bounds within this step.
                          minimum: 0
                          type: integer
                        message:
                          description: Why, unless it passed.
                          type: string
                        name:
                          description: The check's name.
                          type: string
                        result:
                          description: What its latest answer came to.
                          enum:
                          - Pending
                          - Passed
                          - Failed
                          - Error
                          - Waived
                          - NotRun
                          type: string
                        round:
                          description: "Identifies the question that the result is for: the check, at this point of the release."
                          type: string
                      type: object
                    type: array
                  defaultOnFailure:
                    description: >-
                      What a failure does if the spec has no onFailure. A release that an earlier
                      version began lacks this, and pauses.
                    enum:
                    - Pause
                    - Rollback
                    type: string
                  downBefore:
                    description: >-
                      The nodes or pods whose old pod was failing when the release began. Once this
                      revision has cured one, it goes to the others at no gate.
                    items:
                      type: string
                    type: array
                  errors:
                    description: The errors that are within errorGraceSeconds.
                    items:
                      description: An error that may yet heal.
                      properties:
                        cause:
                          description: The kind of fault that it will be if it lasts.
                          type: string
                        name:
                          description: "The place: a DaemonSet's node, and otherwise the pod."
                          type: string
                        since:
                          description: When it was first seen.
                          type: string
                      required:
                      - name
                      - cause
                      - since
                      type: object
                    type: array
                  everyNode:
                    description: Whether the current step has chosen every node, listed or not.
                    type: boolean
                  evictions:
                    additionalProperties:
                      description: How often a kubelet has evicted the new pod from one place.
                      properties:
                        count:
                          minimum: 0
                          type: integer
                        last:
                          description: The UID of the last of those pods.
                          type: string
                      required:
                      - count
                      - last
                      type: object
                    description: The evictions of new pods, by node or by a StatefulSet's pod.
                    type: object
                  excused:
                    description: >-
                      The nodes where an unready new pod is not held against the release, as the
                      stable pod was unready too.
                    items:
                      type: string
                    type: array
                  failures:
                    description: The new pods that have failed, whether or not they still exist.
                    items:
                      description: Something that is wrong in one place.
                      properties:
                        cause:
                          description: The kind of fault, in one word.
                          type: string
                        name:
                          description: "The place: a DaemonSet's node, and otherwise the pod."
                          type: string
                        node:
                          description: The node, if there is one.
                          type: string
                        pod:
                          description: The pod, if there is one.
                          type: string
                        reason:
                          description: What is wrong.
                          type: string
                      required:
                      - cause
                      - name
                      - reason
                      type: object
                    type: array
                  flaps:
                    additionalProperties:
                      description: How often a new pod has lost its readiness and regained it.
                      properties:
                        count:
                          description: How many times running.
                          minimum: 0
                          type: integer
                        pod:
                          description: The pod's UID.
                          type: string
                        readySince:
                          description: When the pod last turned ready, by its node's clock.
                          type: string
                        restarts:
                          description: The pod's restarts when the count began. A later restart is no flap.
                          minimum: 0
                          type: integer
                      required:
                      - count
                      - pod
                      - restarts
                      type: object
                    description: The new pods that have lost their readiness at a gate, by node or by pod.
                    type: object
                  forgiven:
                    description: >-
                      The nodes whose new pod a retry no longer waits for, while it fails in the
                      overridden way.
                    items:
                      type: string
                    type: array
                  gate:
                    description: The name of the gate that the release stands at. An approval must repeat it.
                    type: string
                  gateSince:
                    description: When the release reached that gate.
                    type: string
                  headStart:
                    description: >-
                      For a Deployment or a CloneSet, how many pods of how many are new with no step
                      asking for them.
                    items:
                      minimum: 0
                      type: integer
                    maxItems: 2
                    minItems: 2
                    type: array
                  id:
                    description: >-
                      The workload's UID, and its generation when this release began. It may end in a
                      revision number.
                    type: string
                  images:
                    description: That revision's first ten images.
                    items:
                      type: string
                    type: array
                  largestFleet:
                    description: >-
                      The most pods that the workload has wanted in this release. A last step must
                      cover that many to need no approval, so a fleet that shrinks opens no gate.
                    minimum: 0
                    type: integer
                  lost:
                    description: >-
                      The nodes that a step had taken, whose kubelet went silent before it started
                      the new pod.
                    items:
                      type: string
                    type: array
                  nodes:
                    description: >-
                      The nodes, or a StatefulSet's pods, that the steps so far have chosen. Each is
                      listed before it is touched.
                    items:
                      type: string
                    type: array
                  nodesOmitted:
                    description: >-
                      Whether the chosen nodes are too many to list. Every node that has a new pod,
                      or waits for one, then counts as chosen, and only those in flight are listed.
                    type: boolean
                  notifiedGate:
                    description: The last gate that the webhooks were told of.
                    type: string
                  overridden:
                    description: The causes of failure that a retry has overridden.
                    items:
                      type: string
                    type: array
                  pauseRestarts:
                    description: How often the pause of this step has started again.
                    minimum: 0
                    type: integer
                  pauseUntil:
                    description: When a timed pause ends.
                    type: string
                  progress:
                    description: >-
                      The most pods that have been available in this wait, of those that it is for.
                      Passing it is progress.
                    minimum: 0
                    type: integer
                  repairing:
                    description: >-
                      Whether most kubelets reported NotReady when a step began. Such nodes are then
                      not skipped, as this revision may be their cure.
                    type: boolean
                  repairs:
                    description: The nodes that were NotReady when their old pod was taken, and still are.
                    items:
                      type: string
                    type: array
                  restartsDigest:
                    description: A digest of the new pods' restarts as that pause began, to notice another.
                    type: string
                  revision:
                    description: The revision that is being released.
                    type: string
                  revisionNumber:
                    description: That revision's number, which rises if the same template is released again.
                    type: integer
                  rollback:
                    description: Whether this goes back to the stable revision, with no steps or pauses.
                    type: boolean
                  signals:
                    description: Who has approved, promoted, retried or rechecked it, oldest first.
                    items:
                      description: Something that a person told a release to do.
                      properties:
                        action:
                          description: What they did.
                          enum:
                          - Approved
                          - Promoted
                          - Aborted
                          - Retried
                          - Rechecked
                          type: string
                        at:
                          description: When the controller saw it.
                          type: string
                        by:
                          description: Their user name, if they gave it.
                          type: string
                        step:
                          description: The step that the release was at.
                          minimum: 0
                          type: integer
                        target:
                          description: The gate, release or verdict that they named.
                          type: string
                        verdict:
                          description: The verdict that a retry or a recheck lifted.
                          type: string
                      required:
                      - action
                      - target
                      - step
                      - at
                      type: object
                    type: array
                  skipped:
                    description: >-
                      The nodes that were down when a step began. They are left alone and use no
                      budget.
                    items:
                      type: string
                    type: array
                  stableDown:
                    description: >-
                      Whether the stable revision was failing when the release began, and has worked
                      nowhere since. Nothing is then rolled back to it, and no node is pinned to it.
                    type: boolean
                  stableTemplate:
                    description: >-
                      A copy of the stable pod template, which earlier versions wrote. It is neither
                      read nor kept.
                    type: string
                  stage:
                    description: How far the current step has come.
                    enum:
                    - Replacing
                    - Gate
                    - Restoring
                    type: string
                  startedAt:
                    description: When this release began.
                    type: string
                  step:
                    description: The current step, counted from 1.
                    minimum: 0
                    type: integer
                  steps:
                    description: How many steps there are.
                    minimum: 0
                    type: integer
                  stepsDigest:
                    description: A digest of the steps up to the current one, to notice an edit.
                    type: string
                  updatedOutsideSteps:
                    description: >-
                      How many pods got this revision without a step choosing them, as on a node that
                      joined.
                    minimum: 0
                    type: integer
                  waitingSince:
                    description: Since when the release has waited for the cluster with no progress.
                    type: string
                type: object
              replicas:
                description: How many pods the workload wants.
                minimum: 0
                type: integer
              selector:
                description: The workload's pod selector, kept to find lent pods after the workload is gone.
                type: string
              stableGuessed:
                description: >-
                  Whether that revision was only inferred from the pods, and never seen on all of
                  them. Going back to it is then released in steps. Where this is absent, it is
                  worked out again.
                type: boolean
              stableRevision:
                description: The revision that last finished. Going back to it is a rollback.
                type: string
              traffic:
                description: The routing of requests, while a release uses it.
                properties:
                  canary:
                    description: >-
                      What the new pods get, as of the last change that the proxy has had time to
                      follow.
                    type: string
                  routing:
                    description: >-
                      The routing that is in use. It is stored before its route is touched, and until
                      that is restored.
                    properties:
                      gateway:
                        description: An HTTPRoute of the Gateway API.
                        properties:
                          httpRouteName:
                            description: The HTTPRoute, in this namespace.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - httpRouteName
                        type: object
                      gracePeriodSeconds:
                        description: How long the proxy takes to follow a change. The default is 3.
                        maximum: 3600
                        minimum: 0
                        type: integer
                      ingress:
                        description: An Ingress whose controller knows ingress-nginx's canary annotations.
                        properties:
                          classType:
                            description: Only nginx, which is the default.
                            maxLength: 63
                            type: string
                          name:
                            description: The Ingress, in this namespace.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      service:
                        description: The Service that selects the workload's pods. It is never edited.
                        maxLength: 63
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - service
                    type: object
                required:
                - routing
                - canary
                type: object
              updateRevision:
                description: The revision of the workload's current template.
                type: string
              updatedAvailableReplicas:
                description: How many of those are available.
                minimum: 0
                type: integer
              updatedReplicas:
                description: How many pods run the update revision.
                minimum: 0
                type: integer
              waitingSince:
                description: >-
                  When the present wait began, if it has the progress deadline and is not the
                  wait for a step's pods.
                type: string
              workloadUID:
                description: The UID of the workload.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: "use a name of at most 63 characters: it becomes a label on the workload"
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
