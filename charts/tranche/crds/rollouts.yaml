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
    - jsonPath: .spec.workloadRef.name
      name: Workload
      type: string
    - jsonPath: .status.overview.state
      name: State
      type: string
    - jsonPath: .status.overview.since
      name: Since
      type: date
    - jsonPath: .status.replicas
      name: Desired
      type: integer
    - jsonPath: .status.readyReplicas
      name: Ready
      type: integer
    - jsonPath: .status.updatedReplicas
      name: Updated
      type: integer
    - jsonPath: .status.release.step
      name: Step
      type: integer
    - jsonPath: .status.overview.notes
      name: Notes
      type: string
    - jsonPath: .spec.workloadRef.kind
      name: Kind
      priority: 1
      type: string
    - jsonPath: .status.phase
      name: Phase
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Protected")].status
      name: Protected
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: 1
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
                  Rollouts in this namespace that release first. While one of them releases or
                  has failed, this Rollout replaces no pod.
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
                  The webhooks to tell, by their names in the chart's values. Without this field,
                  the default webhooks are told.
                items:
                  maxLength: 63
                  minLength: 1
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 10
                type: array
              objectRef:
                description: An OpenKruise field. Tranche refuses it.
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
                  include:
                    description: >-
                      The ConfigMaps that the agent reads through the API as it starts. An argument
                      or a variable that names one is given its snapshot's name.
                    items:
                      maxLength: 253
                      minLength: 1
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      type: string
                    maxItems: 20
                    type: array
                  secrets:
                    description: >-
                      The Secrets to stage, of those that the pod template refers to. The chart value
                      stageConfig.secretNamespaces must list this namespace. A rollback brings back a
                      Secret's earlier content.
                    items:
                      maxLength: 253
                      minLength: 1
                      pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                      type: string
                    maxItems: 8
                    type: array
                type: object
                x-kubernetes-validations:
                - message: list a ConfigMap in include or in except, and not in both
                  rule: "!has(self.include) || !has(self.except) || self.include.all(name, !(name in self.except))"
              strategy:
                description: The steps, and what stops them.
                properties:
                  blueGreen:
                    description: An OpenKruise field. Tranche refuses it.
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
                                  description: The endpoint's name, from the chart value endpoints.
                                  maxLength: 63
                                  minLength: 1
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  type: string
                              required:
                              - endpoint
                              type: object
                            interval:
                              description: "How often the check is run: seconds as a number, or 90s, 10m, 1h30m. The default is 30s."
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
                            logs:
                              description: Fails the release if the new pods log many more errors than the stable ones.
                              properties:
                                container:
                                  description: The container whose log is read. The default is the pod's first four.
                                  maxLength: 63
                                  minLength: 1
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  type: string
                                max:
                                  description: The most such lines in a second that pass, whatever the stable pods log.
                                  minimum: 0
                                  type: number
                                maxRatio:
                                  description: How many times the expected rate the new pods may have. The default is 1.5.
                                  maximum: 1000000
                                  minimum: 1
                                  type: number
                                pattern:
                                  description: >-
                                    A regular expression for the lines to count. The default matches the error
                                    lines of common log formats.
                                  maxLength: 256
                                  minLength: 1
                                  type: string
                                  x-kubernetes-validations:
                                  - message: write pattern as a regular expression that does not match an empty line
                                    rule: "!''.matches(self)"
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
                              description: >-
                                Fails the release if other workloads' pods fail more on the updated nodes than
                                on the rest.
                              properties:
                                maxFailing:
                                  description: "How many more pods may fail on the updated nodes than the other nodes' rate predicts: a count, or a percentage. The default is 1."
                                  maxLength: 24
                                  pattern: ^([1-9]?[0-9]|100)%$
                                  x-kubernetes-int-or-string: true
                                  x-kubernetes-validations:
                                  - message: write maxFailing as a count, such as 0 or 3, or a percentage from 0% to 100%
                                    rule: "type(self) in [int] ? self >= 0 && self <= 1000000 : self.endsWith('%')"
                              type: object
                            podMetric:
                              description: >-
                                A counter or a gauge on the pods' own metrics page, which must not be much
                                higher on the new pods.
                              properties:
                                labels:
                                  additionalProperties:
                                    type: string
                                  description: Only the series that have these labels count.
                                  maxProperties: 10
                                  type: object
                                max:
                                  description: The highest figure that passes, whatever the stable pods have.
                                  type: number
                                maxRatio:
                                  description: >-
                                    How many times the expected figure the new pods may have. The default is 1.5,
                                    or no limit if min is set.
                                  maximum: 1000000
                                  minimum: 1
                                  type: number
                                min:
                                  description: "The lowest figure that passes: a gauge's value, or a counter's rise in a second."
                                  type: number
                                name:
                                  description: The name of a counter or a gauge. Its series are added up.
                                  maxLength: 256
                                  minLength: 1
                                  pattern: ^[a-zA-Z_:][a-zA-Z0-9_:]*$
                                  type: string
                                path:
                                  description: Where that port serves metrics over plain HTTP. The default is /metrics.
                                  maxLength: 256
                                  pattern: ^/[-_./a-zA-Z0-9]*$
                                  type: string
                                port:
                                  description: The name or number of a port that the pods declare. The default is metrics.
                                  maxLength: 24
                                  pattern: ^[-a-z0-9]{1,15}$
                                  x-kubernetes-int-or-string: true
                                  x-kubernetes-validations:
                                  - message: write port as the name of a port, or as a number from 1 to 65535
                                    rule: "type(self) in [int] ? self >= 1 && self <= 65535 : true"
                              required:
                              - name
                              type: object
                              x-kubernetes-validations:
                              - message: give a min that is at most max
                                rule: "!has(self.min) || !has(self.max) || self.min <= self.max"
                            prometheus:
                              description: A query for the Prometheus in the chart's values, and the answers that pass.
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
                            resourceUsage:
                              description: >-
                                Fails the release if the new pods use far more CPU or memory than the stable
                                ones, or leak memory.
                              properties:
                                maxCpu:
                                  description: The most CPU that a new pod may use, such as 500m, whatever the stable pods use.
                                  maxLength: 24
                                  pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGT]|[KMGT]i)?$
                                  x-kubernetes-int-or-string: true
                                  x-kubernetes-validations:
                                  - message: write maxCpu as a quantity, such as 500m
                                    rule: "type(self) in [int] ? self >= 1 : true"
                                maxMemory:
                                  description: >-
                                    The most memory that a new pod may use, such as 256Mi, whatever the stable pods
                                    use.
                                  maxLength: 24
                                  pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGT]|[KMGT]i)?$
                                  x-kubernetes-int-or-string: true
                                  x-kubernetes-validations:
                                  - message: write maxMemory as a quantity, such as 256Mi
                                    rule: "type(self) in [int] ? self >= 1 : true"
                                maxRatio:
                                  description: How many times the expected CPU or memory a new pod may use. The default is 2.
                                  maximum: 1000000
                                  minimum: 1
                                  type: number
                              type: object
                          required:
                          - name
                          type: object
                          x-kubernetes-validations:
                          - message: >-
                              give each check exactly one of prometheus, otherPods, nodeConditions, job,
                              http, podMetric, resourceUsage and logs
                            rule: "[has(self.prometheus), has(self.otherPods), has(self.nodeConditions), has(self.job), has(self.http), has(self.podMetric), has(self.resourceUsage), has(self.logs)].exists_one(given, given)"
                        maxItems: 10
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      disableGenerateCanaryService:
                        description: An OpenKruise field. Tranche refuses it.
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
                        description: An OpenKruise field. Tranche refuses it.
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
                      prepareNode:
                        description: >-
                          Empties each node before its pod is replaced. For a DaemonSet only. It needs
                          the chart value prepareNode.enabled.
                        properties:
                          deleteEmptyDirData:
                            description: Evicts pods that have an emptyDir too, whose data is lost.
                            type: boolean
                          force:
                            description: Evicts pods that have no controller too, which nothing creates again.
                            type: boolean
                          mode:
                            description: >-
                              Drain, the default, cordons the node and evicts its pods. Cordon waits for them
                              to end by themselves. WaitForDrain takes a node only while someone else has
                              cordoned and emptied it.
                            enum:
                            - Drain
                            - Cordon
                            - WaitForDrain
                            type: string
                          podSelector:
                            description: >-
                              The pods that must leave first, in any namespace. By default, all that kubectl
                              drain would evict.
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
                          timeout:
                            description: >-
                              How long a node may stay cordoned before it is empty. It is then given back.
                              The default is 30m.
                            maxLength: 24
                            pattern: ^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: write timeout as a number of seconds, or as 90s, 10m or 1h30m
                              rule: "type(self) in [int] ? self >= 0 && self <= 2147483647 : self.endsWith('s') || self.endsWith('m') || self.endsWith('h')"
                        type: object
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
                        description: "For this long after a release has ended, going back to the revision that was stable before it is a rollback: seconds as a number, or 90s, 10m, 1h30m."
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
                                The new pods get each request that fits any of these matches. On an HTTPRoute,
                                traffic is then ignored.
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
                                          description: The header's value, or a regular expression for it.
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
                                    description: An OpenKruise field. Tranche refuses it.
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    x-kubernetes-validations:
                                    - message: "remove path: a step's matches take headers only"
                                      rule: "false"
                                  queryParams:
                                    description: An OpenKruise field. Tranche refuses it.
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
                              description: An OpenKruise field. Tranche refuses it.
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
                              description: An OpenKruise field. Tranche refuses it.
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
                        description: An OpenKruise field. Tranche refuses it.
                        type: string
                        x-kubernetes-validations:
                        - message: "remove trafficRoutingRef: there is no TrafficRouting object; use trafficRoutings"
                          rule: size(self) == 0
                      trafficRoutings:
                        description: The route by which steps send requests to the new pods. Not for a DaemonSet.
                        items:
                          properties:
                            customNetworkRefs:
                              description: An OpenKruise field. Tranche refuses it.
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
                              description: >-
                                How long the proxy takes to follow a change. The default is 3, or 5 with an
                                Ingress.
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
                    description: >-
                      Stops a release where it is. The change stays held. A rollback goes on
                      regardless.
                    type: boolean
                  windows:
                    description: >-
                      The times at which pods may be replaced. The default is any time. A rollback
                      goes on regardless.
                    items:
                      properties:
                        days:
                          description: The days on which the window opens. The default is every day.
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
                          description: >-
                            When the window closes. If end is not later than start, the window closes on
                            the next day.
                          pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                          type: string
                        start:
                          description: When the window opens, such as "09:00".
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
            - message: "remove prepareNode: only a DaemonSet's pods belong to nodes"
              rule: "!has(self.workloadRef) || !has(self.strategy.canary) || self.workloadRef.kind == 'DaemonSet' || !has(self.strategy.canary.prepareNode)"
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
                      description: For a DaemonSet, the node's name. For any other kind, the pod's name.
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
                  Ready, Reconciling and Stalled follow the phase. Protected says whether the
                  next change would be held. The conditions ConfigStaged, Guarded, Notifying, Ordered
                  and Supported are present only where they apply.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                    message:
                      description: The cause, in a sentence.
                      type: string
                    observedGeneration:
                      description: The generation of the object that this condition describes.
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
                description: What the controller has last seen of the staged ConfigMaps.
                properties:
                  drafts:
                    description: The revisions that Kubernetes recorded before their stamp. They are deleted.
                    items:
                      type: string
                    type: array
                  found:
                    description: >-
                      The workload and its live ConfigMaps as they were when the controller first saw
                      the guard.
                    properties:
                      content:
                        additionalProperties:
                          type: string
                        description: The live ConfigMaps at that time, as a stamp.
                        type: object
                      generation:
                        description: The generation in the guard, which tells this guard from a later one.
                        type: integer
                      version:
                        description: The workload's resourceVersion at that time.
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
                    description: >-
                      The last stamp that was made from the live ConfigMaps. It names a snapshot of
                      each.
                    type: object
                  pending:
                    description: A change that has yet to be stamped.
                    properties:
                      changedAt:
                        description: When the digest last changed.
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
                      The last ten stable revisions, newest first. If the workload goes back to one
                      of them, it keeps that revision's snapshots until a ConfigMap is edited again.
                    items:
                      type: string
                    type: array
                  replacement:
                    description: The last replacement of a pod that read the live content.
                    properties:
                      at:
                        description: When the controller decided to replace the pod.
                        type: string
                      inVain:
                        description: >-
                          How many replacements in a row have given another pod that read the live
                          ConfigMaps.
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
                      The ConfigMaps whose edits last restarted the release, and how many times in a
                      row each has done so.
                    type: object
                  seen:
                    additionalProperties:
                      type: string
                    description: >-
                      The live ConfigMaps as they were last seen. It is kept while a guard stands or
                      the Rollout is disabled, to notice an edit.
                    type: object
                type: object
              cordonedNodes:
                description: How many nodes prepareNode has cordoned, if any.
                minimum: 0
                type: integer
              failedRevisions:
                description: >-
                  The last ten revisions that failed or were aborted, newest first. None is
                  released again until a person runs kubectl tranche recheck.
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
              failingReplicas:
                description: >-
                  How many pods of any revision are in a crash loop, cannot start, or are unready
                  at two minutes old or more.
                minimum: 0
                type: integer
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
                    freezes:
                      description: The last five freezes that stopped it or let it through, oldest first.
                      items:
                        description: A freeze that stopped a release, or the exception that let it through.
                        properties:
                          at:
                            description: When the controller saw it.
                            type: string
                          by:
                            description: The person's user name. The API server refuses anyone else's.
                            maxLength: 1024
                            type: string
                          letThrough:
                            description: Whether the release was let through, and not stopped.
                            type: boolean
                          reason:
                            description: Why the person did this.
                            maxLength: 240
                            minLength: 1
                            type: string
                        required:
                        - reason
                        - at
                        type: object
                      type: array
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
                      description: Who approved, promoted, paused, aborted, retried or rechecked it, oldest first.
                      items:
                        description: Something that a person told a release to do.
                        properties:
                          action:
                            description: What the person did.
                            enum:
                            - Approved
                            - Promoted
                            - Aborted
                            - Retried
                            - Rechecked
                            - Paused
                            type: string
                          at:
                            description: When the controller saw it.
                            type: string
                          by:
                            description: The person's user name, if they acted through kubectl tranche.
                            type: string
                          step:
                            description: The step that the release was at.
                            minimum: 0
                            type: integer
                          target:
                            description: >-
                              The gate, release or verdict that the person named. For a pause, it is the
                              Rollout's generation.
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
                    description: >-
                      Whether an approval ended the hold, as it does for a Deployment whose strategy
                      is Recreate.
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
                description: The notices that have yet to reach their webhooks, oldest first.
                items:
                  properties:
                    at:
                      description: When it happened.
                      type: string
                    event:
                      description: What has happened.
                      enum:
                      - AwaitingApproval
                      - Failed
                      - RolledBack
                      - Completed
                      - Replaced
                      type: string
                    id:
                      description: >-
                        The notice's identifier. It is the same in each attempt, so that a receiver can
                        tell a repeat.
                      type: string
                    images:
                      description: That revision's first ten images.
                      items:
                        type: string
                      type: array
                    message:
                      description: The notice's text.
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
              overview:
                description: What kubectl get and kubectl tranche list show.
                properties:
                  notes:
                    description: What is broken, and what the release waits for, in a few words.
                    type: string
                  since:
                    description: When the Rollout entered that state.
                    type: string
                  state:
                    description: >-
                      The phase, with its reason if the phase alone does not say what is happening.
                      In place of Healthy, it is PodsFailing if some pods fail, or RolledBack while the
                      pods do not run what was last applied.
                    type: string
                type: object
              pause:
                description: Who set strategy.paused, and when. It is absent while the Rollout is not paused.
                properties:
                  action:
                    description: What the person did.
                    enum:
                    - Approved
                    - Promoted
                    - Aborted
                    - Retried
                    - Rechecked
                    - Paused
                    type: string
                  at:
                    description: When the controller saw it.
                    type: string
                  by:
                    description: The person's user name, if they acted through kubectl tranche.
                    type: string
                  step:
                    description: The step that the release was at.
                    minimum: 0
                    type: integer
                  target:
                    description: >-
                      The gate, release or verdict that the person named. For a pause, it is the
                      Rollout's generation.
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
              phase:
                description: >-
                  Where the release stands, in one word. Healthy means that no release is in
                  flight and the workload serves.
                enum:
                - Healthy
                - Progressing
                - Paused
                - RollingBack
                - Degraded
                - Disabled
                type: string
              previousStable:
                description: >-
                  The revision that was stable before the present one. Going back to it is a
                  rollback within rollbackWindow.
                properties:
                  replacedAt:
                    description: When the release that replaced it ended.
                    type: string
                  revision:
                    description: That revision's hash.
                    type: string
                required:
                - revision
                - replacedAt
                type: object
              readyReplicas:
                description: How many pods of any revision are ready, on nodes that are up.
                minimum: 0
                type: integer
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
                      When the release began. It is kept only while a node that had no pod then may
                      still have none. If admission is refusing pods, such nodes get this revision.
                    type: string
                  baselines:
                    additionalProperties:
                      additionalProperties:
                        properties:
                          cpu:
                            description: The cores of CPU that go with that memory.
                            type: number
                          seconds:
                            description: >-
                              For a rate, the seconds that it is the average of. Otherwise the pod's age in
                              seconds.
                            minimum: 0
                            type: integer
                          value:
                            description: A rate in a second, a gauge's value, or bytes of memory.
                            type: number
                        type: object
                      type: object
                    description: >-
                      What the checks that read pods found before this release replaced any, by a
                      digest of what each check reads.
                    type: object
                  beganEmpty:
                    description: Whether the workload wanted no pod when this release began.
                    type: boolean
                  checks:
                    description: The checks of the current step.
                    items:
                      properties:
                        failedAt:
                          description: >-
                            When the check last failed. The controller keeps it so that it counts each
                            failure once.
                          type: string
                        failures:
                          description: How many answers were out of bounds within this step.
                          minimum: 0
                          type: integer
                        measuring:
                          description: >-
                            Whether it is Pending only because it needs more readings. The progress
                            deadline does not run meanwhile.
                          type: boolean
                        message:
                          description: Why the check has not passed.
                          type: string
                        name:
                          description: The check's name.
                          type: string
                        result:
                          description: The check's latest result.
                          enum:
                          - Pending
                          - Passed
                          - Failed
                          - Error
                          - Waived
                          - NotRun
                          type: string
                        round:
                          description: >-
                            Names the check and the point of the release that the result is for. An older
                            result does not count.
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
                      revision has made one of them work, the others get it without waiting at a gate.
                    items:
                      type: string
                    type: array
                  errors:
                    description: The errors that are within errorGraceSeconds.
                    items:
                      description: An error that may yet heal.
                      properties:
                        cause:
                          description: The cause of failure that this error becomes if it lasts.
                          type: string
                        name:
                          description: For a DaemonSet, the node's name. For any other kind, the pod's name.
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
                          description: For a DaemonSet, the node's name. For any other kind, the pod's name.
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
                      The nodes whose new pod fails for a cause that a retry has overridden. The
                      release does not wait for them.
                    items:
                      type: string
                    type: array
                  freezes:
                    description: The last five freezes that stopped this release or let it through, oldest first.
                    items:
                      description: A freeze that stopped a release, or the exception that let it through.
                      properties:
                        at:
                          description: When the controller saw it.
                          type: string
                        by:
                          description: The person's user name. The API server refuses anyone else's.
                          maxLength: 1024
                          type: string
                        letThrough:
                          description: Whether the release was let through, and not stopped.
                          type: boolean
                        reason:
                          description: Why the person did this.
                          maxLength: 240
                          minLength: 1
                          type: string
                      required:
                      - reason
                      - at
                      type: object
                    type: array
                  gate:
                    description: The name of the gate that the release stands at. An approval must repeat it.
                    type: string
                  gateSince:
                    description: When the release reached that gate.
                    type: string
                  headStart:
                    description: >-
                      For a Deployment or a CloneSet, the share of the pods that became new although
                      no step asked for them.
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
                      The most new pods that have been available during this wait. A higher count
                      restarts the progress deadline.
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
                    description: Who has approved, promoted, paused, retried or rechecked it, oldest first.
                    items:
                      description: Something that a person told a release to do.
                      properties:
                        action:
                          description: What the person did.
                          enum:
                          - Approved
                          - Promoted
                          - Aborted
                          - Retried
                          - Rechecked
                          - Paused
                          type: string
                        at:
                          description: When the controller saw it.
                          type: string
                        by:
                          description: The person's user name, if they acted through kubectl tranche.
                          type: string
                        step:
                          description: The step that the release was at.
                          minimum: 0
                          type: integer
                        target:
                          description: >-
                            The gate, release or verdict that the person named. For a pause, it is the
                            Rollout's generation.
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
                  turn:
                    description: >-
                      Under a policy's maxConcurrentReleases, whether this release is running or
                      queued. It is absent for a release that needs no turn, such as one that waits for a
                      person.
                    enum:
                    - Queued
                    - Running
                    type: string
                  undrained:
                    additionalProperties:
                      description: A node that could not be emptied, and was given back.
                      properties:
                        at:
                          description: When it was given back.
                          type: string
                        reason:
                          description: The pod that was in the way, and why.
                          type: string
                      required:
                      - at
                      - reason
                      type: object
                    description: >-
                      The nodes that prepareNode could not empty. Each is tried again once the others
                      are done.
                    type: object
                  updatedOutsideSteps:
                    description: >-
                      How many pods got this revision without a step choosing them, as on a node that
                      joined.
                    minimum: 0
                    type: integer
                  waitingSince:
                    description: Since when the release has waited for the cluster with no progress.
                    type: string
                  withdrawnAt:
                    description: >-
                      When the controller began to remove the pods of this first install, because it
                      had failed.
                    type: string
                type: object
              replaced:
                description: >-
                  The protected DaemonSet that this one has replaced, by a rename or by being
                  created again.
                properties:
                  name:
                    description: The deleted DaemonSet's name.
                    type: string
                  stableRevision:
                    description: The hash of its stable revision, which kubectl tranche undo goes back to.
                    type: string
                required:
                - name
                - stableRevision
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
                  Whether the stable revision was only inferred from the pods, and never seen on
                  all of them. Going back to such a revision takes steps.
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
                        description: >-
                          How long the proxy takes to follow a change. The default is 3, or 5 with an
                          Ingress.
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
                description: How many pods with the workload's current template are available.
                minimum: 0
                type: integer
              updatedReplicas:
                description: How many pods have the workload's current template.
                minimum: 0
                type: integer
              waitingSince:
                description: >-
                  When the present wait began, to time the progress deadline. A step's wait for
                  its pods is timed in release.
                type: string
              workloadDeletedAt:
                description: >-
                  When the controller saw that the workload was gone. It is absent while the
                  workload exists.
                type: string
              workloadUID:
                description: The workload's UID.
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
