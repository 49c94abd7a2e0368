apiVersion: v1
kind: ServiceAccount
metadata:
  name: tranche-controller
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
---
# The policy tranche-confine-controller narrows the writes that this allows.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tranche-controller
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
rules:
  - apiGroups: [tranche.dev]
    resources: [rollouts]
    verbs: [list, watch, patch]
  - apiGroups: [tranche.dev]
    resources: [rollouts/status]
    verbs: [patch]
  - apiGroups: [tranche.dev]
    resources: [releasefreezes]
    verbs: [list, watch]
  {{- if (.Values.clusterPolicies).enabled }}
  # To keep the Rollouts that a ClusterRolloutPolicy asks for.
  - apiGroups: [tranche.dev]
    resources: [rollouts]
    verbs: [create, delete]
  - apiGroups: [tranche.dev]
    resources: [clusterrolloutpolicies]
    verbs: [list, watch]
  - apiGroups: [tranche.dev]
    resources: [clusterrolloutpolicies/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  {{- end }}
  {{- range include "tranche.groups" . | fromYamlArray }}
  - apiGroups: [{{ .group }}]
    resources: [{{ join ", " .resources }}]
    verbs: [get, list, watch, patch]
  {{- end }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  {{- if without .Values.kinds "Deployment" }}
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [get, list, watch]
  {{- end }}
  {{- if without .Values.kinds "Deployment" "CloneSet" }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  {{- end }}
  {{- if has "DaemonSet" .Values.kinds }}
  # To own the stable revision too, so that it outlives a DaemonSet that is renamed.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [patch]
  # To lend a pod for a surge, to hand it back, and to remove a scheduling gate.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  # To see whether the PolicyServer has the account that is given the policy's read access.
  - apiGroups: [policies.kubewarden.io]
    resources: [policyservers]
    resourceNames: [{{ .Values.policy.server | quote }}]
    verbs: [get]
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [{{ .Values.pinStable.serviceAccount.name | quote }}]
    verbs: [get]
  {{- end }}
  {{- with without .Values.kinds "CloneSet" }}
  # For the condition that Helm and Flux wait on. Also to keep a StatefulSet's currentRevision at the
  # stable revision, which Kubernetes does not do under OnDelete.
  - apiGroups: [apps]
    resources: [{{ join "s/status, " . | lower }}s/status]
    verbs: [patch]
  {{- end }}
  {{- if has "CloneSet" .Values.kinds }}
  # To keep currentRevision at the stable revision, once one that had every pod is given up.
  - apiGroups: [apps.kruise.io]
    resources: [clonesets/status]
    verbs: [patch]
  {{- end }}
  {{- if has "Deployment" .Values.kinds }}
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get, list, watch, create, patch]
  # To own a new ReplicaSet as Kubernetes would, where owner references are checked.
  - apiGroups: [apps]
    resources: [deployments/finalizers]
    verbs: [update]
  {{- end }}
  {{- if include "tranche.stagesConfig" . }}
  # Only snapshots are written.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch, delete]
  # To replace a pod that reads the live ConfigMaps.
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  {{- if without .Values.kinds "Deployment" "CloneSet" }}
  # To drop the revision of a draft.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [delete]
  {{- end }}
  {{- end }}
  {{- if include "tranche.findsService" . }}
  # To find Prometheus without the cluster's DNS.
  - apiGroups: [""]
    resources: [services]
    verbs: [get]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  {{- end }}
  {{- if (.Values.jobs).enabled }}
  # For pre-flight and Job checks.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch, create, delete]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get]
  {{- end }}
  {{- if (.Values.prepareNode).enabled }}
  # To cordon and drain a node before its pod is replaced.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  {{- end }}
  # For the check resourceUsage.
  - apiGroups: [metrics.k8s.io]
    resources: [pods]
    verbs: [get]
  {{- if or (.Values.savedLogs).enabled (.Values.logChecks).enabled }}
  # To count a log's errors, or to keep the last lines of a failed pod's log, which its rollback would destroy.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  {{- end }}
  {{- if (.Values.savedLogs).enabled }}
  - apiGroups: [logs.tranche.dev]
    resources: [savedlogs]
    verbs: [create, patch]
  {{- end }}
  {{- if (.Values.traffic).enabled }}
  # A release adds two Services, and perhaps an Ingress. Of the user's route, it writes one annotation.
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes]
    verbs: [list, watch, patch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  {{- end }}
  # Watched only during a release that respects them.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  # Why a pod was refused or preempted is told only in an event.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # These three explain a Protected condition that is False.
  - apiGroups: [policies.kubewarden.io]
    resources: [clusteradmissionpolicies]
    resourceNames: [tranche-hold]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [kw.cap.tranche-hold, clusterwide-tranche-hold]
    verbs: [get]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tranche-controller
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tranche-controller}
subjects:
  - {kind: ServiceAccount, name: tranche-controller, namespace: {{ .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tranche-controller
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [tranche-controller]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tranche-controller
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tranche-controller}
subjects:
  - {kind: ServiceAccount, name: tranche-controller, namespace: {{ .Release.Namespace }}}
{{- if include "tranche.stagesConfig" . }}
{{- range .Values.stageConfig.secretNamespaces | default list | uniq }}
---
# To stage Secrets. Only snapshots, and the key that names them, are written.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tranche-stage-secrets
  namespace: {{ quote . }}
  labels:
    {{- include "tranche.labels" $ | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tranche-stage-secrets
  namespace: {{ quote . }}
  labels:
    {{- include "tranche.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tranche-stage-secrets}
subjects:
  - {kind: ServiceAccount, name: tranche-controller, namespace: {{ $.Release.Namespace }}}
{{- end }}
{{- end }}
