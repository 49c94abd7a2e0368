# The kinds of workload to manage. RBAC, admission rules and watches exist only for these.
# CloneSet can be added where OpenKruise is installed.
kinds: [DaemonSet, Deployment, StatefulSet]

policy:
  # Where Kubewarden pulls the module from, such as registry://registry.example.com/tranche-policy:0.2.0.
  module: ""
  # The PolicyServer that runs it.
  server: default
  timeoutSeconds: 10
  # Namespaces that the policy leaves alone. A Rollout in one reports Protected=False.
  excludedNamespaces: []
  # Refuses a template change of an opted-in workload that is not held after all mutation, such as
  # one that a later webhook makes. It adds a ValidatingAdmissionPolicy, which needs no server.
  refuseUnheld: true

# While a DaemonSet is held, gives the stable pod to nodes that the release has not reached.
pinStable:
  enabled: true
  # A pod that the policy has not answered for in this time is created as it is. Kubewarden takes no
  # shorter time. It also limits how long a rollback waits for the policy. Keep the PolicyServer's KUBEWARDEN_POLICY_TIMEOUT at least a second above it.
  timeoutSeconds: 2
  # The PolicyServer's ServiceAccount. It is given read access to what pinning and the rule against
  # narrowing look up.
  serviceAccount:
    name: policy-server
    namespace: kubewarden

# Lets a Rollout with spec.stageConfig release changes to ConfigMaps in steps. It adds the pod policy,
# which waits for pinStable.timeoutSeconds, and lets the controller read and write ConfigMaps.
stageConfig:
  enabled: true

# Lets a Rollout use pre-flight and Job checks. The controller may then create Jobs in any namespace.
jobs:
  enabled: true

# Lets a Rollout use trafficRoutings. It adds the route policy, and the controller may then write
# Services, Ingresses and HTTPRoutes in any namespace.
traffic:
  enabled: false

# What an HTTP check may ask. Each is {name: slo, url: "http://slo.monitoring/check", secret: slo}.
# The Secret may have the keys token and ca.crt, and url in place of the one here.
endpoints: []

# The Prometheus that checks ask.
prometheus:
  url: ""
  timeoutSeconds: 10
  # Sent with each query, such as {X-Scope-OrgID: team} for Mimir. They are not kept secret.
  headers: {}
  # A Secret with a bearer token under the key token.
  tokenSecret: ""
  # A Secret with a certificate authority under the key ca.crt.
  caSecret: ""

# Who is told of a gate that waits, a failure, a rollback and a completion.
notifications:
  # What a notice calls this cluster.
  cluster: ""
  # Each is {name: ops, secret: ops-webhook, format: slack, default: true}. The Secret has the key url,
  # and perhaps ca.crt. The other format is json. A Rollout with no spec.notify has the default ones.
  webhooks: []
  # How often a notice is tried. The wait between attempts doubles, from 1 s to 5 min.
  attempts: 10

# The ClusterRoles tranche-viewer, tranche-approver and tranche-editor, and the
# ValidatingAdmissionPolicy that limits an approver and checks recorded names.
roles:
  enabled: true

controller:
  image:
    repository: tranche-controller
    # Defaults to the chart's appVersion.
    tag: ""
    pullPolicy: IfNotPresent
  imagePullSecrets: []
  replicas: 2
  # Runs on the host's network, so that it can roll back a CNI that has broken pod networking.
  # The namespace must then allow the privileged pod security profile.
  hostNetwork: false
  # The API server's own address, for a CNI that also provides the kubernetes Service.
  apiServer:
    host: ""
    port: 6443
    # Speaks HTTP/1, for a server that takes fewer than 100 streams on a connection.
    http1: false
  # The port for metrics and probes. On the host's network, it must be free on the node.
  port: 9478
  # error, warn, info or debug.
  logLevel: info
  priorityClassName: system-cluster-critical
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 256Mi}
  nodeSelector:
    kubernetes.io/os: linux
  # A broken CNI leaves nodes NotReady, and the controller has to start on one to roll it back.
  tolerations:
    - {key: CriticalAddonsOnly, operator: Exists}
    - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
    - {key: node.kubernetes.io/not-ready, operator: Exists}
    - {key: node.kubernetes.io/network-unavailable, operator: Exists}
