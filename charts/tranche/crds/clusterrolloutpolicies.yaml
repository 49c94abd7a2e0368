# Generated from the Rust types by `make crd`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterrolloutpolicies.tranche.dev
spec:
  group: tranche.dev
  names:
    kind: ClusterRolloutPolicy
    plural: clusterrolloutpolicies
    singular: clusterrolloutpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.protected
      name: Protected
      type: integer
    - jsonPath: .status.unprotectedCount
      name: Unprotected
      type: integer
    - jsonPath: .status.stagesFirstInstalls
      name: First-installs
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: Keeps a Rollout for each workload that it selects.
        properties:
          metadata:
            type: object
          spec:
            description: Which workloads to protect, and with what Rollout.
            properties:
              firstInstall:
                description: >-
                  If present, a new DaemonSet's pods start in steps too. Without it, they start
                  on every node at once.
                properties:
                  minClusterAge:
                    description: "In a cluster that is younger than this, a new DaemonSet starts everywhere at once: seconds as a number, or 90s, 10m, 1h30m. The age is that of the namespace kube-system. The default is 1h."
                    maxLength: 24
                    pattern: ^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write minClusterAge as a number of seconds, or as 90s, 10m or 1h30m
                      rule: "type(self) in [int] ? self >= 0 && self <= 2147483647 : self.endsWith('s') || self.endsWith('m') || self.endsWith('h')"
                type: object
              kinds:
                description: The kinds of workload to protect. The default is DaemonSet.
                items:
                  enum:
                  - DaemonSet
                  - Deployment
                  - StatefulSet
                  - CloneSet
                  type: string
                maxItems: 4
                minItems: 1
                type: array
              maxConcurrentReleases:
                description: >-
                  How many of this policy's Rollouts may release at once. The others wait in the
                  order in which their changes came. The default is no limit.
                maximum: 1000000
                minimum: 1
                type: integer
              namespaceSelector:
                description: >-
                  The labels that a workload's namespace must have. The default selects every
                  namespace.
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
              selector:
                description: The labels that a workload must have. The default selects every workload.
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
              template:
                description: The spec of each Rollout, with no workloadRef.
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
                required:
                - strategy
                type: object
                x-kubernetes-validations:
                - message: "remove disabled: to leave a workload out, give it the label tranche.dev/opt-out=true"
                  rule: "!self.?disabled.orValue(false)"
                - message: "remove paused: to stop every release, run kubectl tranche freeze"
                  rule: "!self.strategy.?paused.orValue(false)"
                - message: "remove after: it names Rollouts of one namespace, so it needs a hand-written Rollout"
                  rule: size(self.?after.orValue([])) == 0
                - message: "remove trafficRoutings: it names one Service, so it needs a hand-written Rollout"
                  rule: size(self.strategy.?canary.?trafficRoutings.orValue([])) == 0
                - message: "remove each step's traffic and matches: they need a hand-written Rollout"
                  rule: "!self.strategy.?canary.?steps.hasValue() || self.strategy.canary.steps.all(step, !has(step.traffic) && (!has(step.matches) || size(step.matches) == 0))"
            required:
            - template
            type: object
            x-kubernetes-validations:
            - message: "remove nodeSelector, or select only DaemonSets: no other kind's pods belong to nodes"
              rule: "!has(self.kinds) || self.kinds.all(kind, kind == 'DaemonSet') || !self.template.strategy.?canary.?steps.hasValue() || self.template.strategy.canary.steps.all(step, !has(step.nodeSelector))"
          status:
            description: What the policy protects, and what in the cluster is not protected.
            properties:
              conditions:
                description: >-
                  Ready is true once every workload that falls to this policy is protected or
                  passed over.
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
              observedGeneration:
                description: The generation of the policy that this status describes.
                type: integer
              overridden:
                description: >-
                  How many workloads this policy selects that fall to a policy whose name sorts
                  earlier.
                minimum: 0
                type: integer
              protected:
                description: >-
                  How many of the workloads that fall to this policy are protected, by its
                  Rollouts or by hand-written ones.
                minimum: 0
                type: integer
              stagesFirstInstalls:
                description: >-
                  Whether a new DaemonSet's pods start in steps now. The condition Ready says why
                  not.
                type: boolean
              unprotected:
                description: >-
                  Each DaemonSet of the cluster that is not protected, and each such workload of
                  another kind that this policy selects. At most 200 are listed.
                items:
                  properties:
                    kind:
                      description: The workload's kind.
                      enum:
                      - DaemonSet
                      - Deployment
                      - StatefulSet
                      - CloneSet
                      type: string
                    message:
                      description: Why it is not protected, and what to do about that.
                      type: string
                    name:
                      description: The workload's name.
                      type: string
                    namespace:
                      description: The workload's namespace.
                      type: string
                    reason:
                      description: Why it is not protected, in one word.
                      enum:
                      - NotSelected
                      - OptedOut
                      - OnDelete
                      - Recreate
                      - KubewardenNamespace
                      - ExcludedNamespace
                      - TrancheItself
                      - RolloutDisabled
                      - RolloutRefused
                      - NotHeld
                      - Pending
                      type: string
                  required:
                  - kind
                  - namespace
                  - name
                  - reason
                  - message
                  type: object
                type: array
              unprotectedCount:
                description: How many workloads the list unprotected would have if it had no limit.
                minimum: 0
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: "use a name of at most 63 characters: it becomes a label on each Rollout"
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
