# The kinds of workload to manage. RBAC, admission rules and watches exist only for these.
# Add CloneSet where OpenKruise is installed. Let a kind's releases end before you remove it.
kinds: [DaemonSet, Deployment, StatefulSet]

policy:
  # Where Kubewarden pulls the module from, such as registry://registry.example.com/tranche-policy:0.2.0.
  module: ""
  # The PolicyServer that runs it.
  server: default
  # How long the API server waits for the policy, before it refuses a write to a workload.
  timeoutSeconds: 10
  # Namespaces that the policy leaves alone. A Rollout in one reports Protected=False.
  excludedNamespaces: []
  # Refuses a template change of an opted-in workload that is not held after all mutation, such as
  # one that a later webhook makes. It adds a ValidatingAdmissionPolicy, which needs no server.
  refuseUnheld: true

# While a DaemonSet is held, gives the stable pod to nodes that the release has not reached.
# A node that has no stable pod gets one that waits behind a scheduling gate.
pinStable:
  enabled: true
  # If the policy has not answered in this time, the pod is created as it is, with the new revision.
  # A rollback waits for the policy for this long too. Kubewarden accepts no time below 2.
  # Keep the PolicyServer's KUBEWARDEN_POLICY_TIMEOUT at least a second above this.
  timeoutSeconds: 2
  # The PolicyServer's ServiceAccount. It is given read access to what pinning and the rule against
  # narrowing look up.
  serviceAccount:
    name: policy-server
    namespace: kubewarden

# Lets a ClusterRolloutPolicy keep a Rollout for each workload that it selects, and reports each
# DaemonSet that is not protected. The controller may then write such Rollouts, and watch namespaces.
# With pinStable, it also adds the policy that holds a new DaemonSet for its first install.
clusterPolicies:
  enabled: true

# Lets a Rollout with spec.stageConfig release changes to ConfigMaps in steps. It adds the pod policy,
# which waits for pinStable.timeoutSeconds, and lets the controller read and write ConfigMaps.
stageConfig:
  enabled: true
  # The namespaces in which a Rollout may stage Secrets. The controller may read every Secret in them.
  # Each must exist already.
  secretNamespaces: []

# Lets a Rollout use pre-flight and Job checks. The controller may then create Jobs in any namespace.
jobs:
  enabled: true

# Lets a Rollout with prepareNode cordon and drain nodes. The controller may then cordon any node, and evict any pod.
# Let such releases end before you turn it off.
prepareNode:
  enabled: false

# Keeps the last lines of a failed release's logs for `kubectl tranche logs`. The controller may then read
# any pod's log. Kubernetes' roles view, edit and admin, which may read pods' logs, may read these too.
savedLogs:
  enabled: true

# Lets a Rollout use the check logs, which counts matching lines. The controller may then read any pod's log.
logChecks:
  enabled: true

# Lets a Rollout use trafficRoutings. It adds the route policy, and the controller may then write
# Services, Ingresses and HTTPRoutes in any namespace. Let such releases end before you turn it off.
traffic:
  enabled: false

# The endpoints that an HTTP check may name. Each looks like
# {name: slo, url: "http://slo.monitoring/check", secret: slo}. The Secret is optional. It may have
# the keys token, ca.crt, headers and proxy. If the URL itself is secret, put it there under the key url.
endpoints: []

# The Prometheus that checks ask.
prometheus:
  url: ""
  timeoutSeconds: 10
  # Sent with each query, such as {X-Scope-OrgID: team} for Mimir. They are not kept secret.
  headers: {}
  # A Secret with more of them under the key headers, one on each line, such as "Authorization: Basic dTpw".
  headersSecret: ""
  # A Secret with a bearer token under the key token.
  tokenSecret: ""
  # A Secret with a certificate authority under the key ca.crt.
  caSecret: ""

# Who is told of a gate that waits, a failure, a rollback and a completion.
notifications:
  # What a notice calls this cluster.
  cluster: ""
  # Each looks like {name: ops, secret: ops-webhook, format: slack, default: true}. The Secret has the
  # key url, and may have ca.crt, headers and proxy. The format is slack or json. A Rollout with no spec.notify sends to
  # the webhooks that are default.
  webhooks: []
  # How often a notice is tried. The wait between attempts doubles, from 1 s to 5 min.
  attempts: 10

# Adds the ClusterRoles tranche-viewer, -approver, -editor, -querier and -freezer. It also
# adds the ValidatingAdmissionPolicy that limits an approver, and checks the names that are recorded.
roles:
  enabled: true

controller:
  image:
    repository: tranche-controller
    # Defaults to the chart's appVersion.
    tag: ""
    # The image's only architecture, such as amd64. The controller then runs only on such nodes.
    architecture: ""
    pullPolicy: IfNotPresent
  imagePullSecrets: []
  # One replica leads. With more than one, the chart adds a PodDisruptionBudget.
  replicas: 2
  # Runs on the host's network, so that it can roll back a CNI that has broken pod networking.
  # The namespace must then allow the privileged pod security profile.
  hostNetwork: false
  # The API server's own address, for a CNI that also provides the kubernetes Service.
  apiServer:
    host: ""
    port: 6443
    # Speaks HTTP/1, with a connection for each watch. Set it if the API server, or a proxy in front
    # of it, takes fewer than 100 HTTP/2 streams on a connection.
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
