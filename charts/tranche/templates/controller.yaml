{{- $controller := .Values.controller }}
{{- $prometheus := .Values.prometheus }}
{{- $webhooks := (.Values.notifications).webhooks }}
{{- $endpointSecrets := list }}
{{- range .Values.endpoints }}{{ if .secret }}{{ $endpointSecrets = append $endpointSecrets . }}{{ end }}{{ end }}
{{- $mountsPrometheus := or $prometheus.tokenSecret $prometheus.caSecret $prometheus.headersSecret }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tranche-controller
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  replicas: {{ $controller.replicas }}
  # On the host's network a new pod may need the port of an old one. A standby covers the gap.
  strategy:
    rollingUpdate: {maxUnavailable: 1, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "tranche.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "tranche.labels" . | nindent 8 }}
    spec:
      serviceAccountName: tranche-controller
      {{- if $controller.hostNetwork }}
      hostNetwork: true
      # The cluster's DNS runs on the pod network, so nothing but a check's server may be found through it.
      dnsPolicy: {{ if and (or $prometheus.url .Values.endpoints) (not (include "tranche.namesApiServer" .)) }}ClusterFirstWithHostNet{{ else }}Default{{ end }}
      {{- end }}
      priorityClassName: {{ quote $controller.priorityClassName }}
      imagePullSecrets: {{ toJson $controller.imagePullSecrets }}
      nodeSelector: {{ include "tranche.nodeSelector" . }}
      tolerations: {{ toJson $controller.tolerations }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "tranche.selector" . | nindent 20 }}
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: "{{ $controller.image.repository }}:{{ $controller.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ $controller.image.pullPolicy }}
          resources: {{ toJson $controller.resources }}
          securityContext:
            # The image names its own user, and OpenShift gives each namespace a range of its own.
            # On the pod, this would keep the usual images of `kubectl debug` from starting.
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          env:
            - {name: TRANCHE_LISTEN, value: "[::]:{{ $controller.port }}"}
            - {name: TRANCHE_KINDS, value: {{ join "," .Values.kinds | quote }}}
            - {name: TRANCHE_LOG_LEVEL, value: {{ $controller.logLevel | quote }}}
            - {name: TRANCHE_LEASE_NAMESPACE, value: {{ .Release.Namespace | quote }}}
            {{- if has "DaemonSet" .Values.kinds }}
            - {name: TRANCHE_POLICY_SERVER, value: {{ .Values.policy.server | quote }}}
            - {name: TRANCHE_POLICY_ACCOUNT, value: "{{ .Values.pinStable.serviceAccount.namespace }}/{{ .Values.pinStable.serviceAccount.name }}"}
            {{- end }}
            {{- if include "tranche.stagesConfig" . }}
            - {name: TRANCHE_STAGE_CONFIG, value: "true"}
            {{- with .Values.stageConfig.secretNamespaces }}
            - {name: TRANCHE_SECRET_NAMESPACES, value: {{ join "," . | quote }}}
            {{- end }}
            {{- end }}
            {{- if (.Values.clusterPolicies).enabled }}
            - {name: TRANCHE_CLUSTER_POLICIES, value: "true"}
            - {name: TRANCHE_KUBEWARDEN_NAMESPACE, value: {{ .Values.pinStable.serviceAccount.namespace | quote }}}
            {{- with .Values.policy.excludedNamespaces }}
            - {name: TRANCHE_EXCLUDED_NAMESPACES, value: {{ join "," . | quote }}}
            {{- end }}
            {{- end }}
            {{- if include "tranche.stagesFirstInstalls" . }}
            - {name: TRANCHE_FIRST_INSTALLS, value: "true"}
            {{- end }}
            {{- if (.Values.jobs).enabled }}
            - {name: TRANCHE_JOBS, value: "true"}
            {{- end }}
            {{- if (.Values.savedLogs).enabled }}
            - {name: TRANCHE_SAVE_LOGS, value: "true"}
            {{- end }}
            {{- if (.Values.prepareNode).enabled }}
            - {name: TRANCHE_PREPARE_NODE, value: "true"}
            {{- end }}
            {{- if (.Values.logChecks).enabled }}
            - {name: TRANCHE_LOG_CHECKS, value: "true"}
            {{- end }}
            {{- if .Values.controller.apiServer.http1 }}
            - {name: TRANCHE_HTTP1, value: "true"}
            {{- end }}
            {{- if (.Values.traffic).enabled }}
            - {name: TRANCHE_TRAFFIC, value: "true"}
            {{- end }}
            {{- with .Values.endpoints }}
            - {name: TRANCHE_ENDPOINTS, value: {{ toJson . | quote }}}
            {{- end }}
            {{- with $controller.apiServer.host }}
            - {name: KUBERNETES_SERVICE_HOST, value: {{ quote . }}}
            - {name: KUBERNETES_SERVICE_PORT, value: {{ quote $controller.apiServer.port }}}
            {{- end }}
            {{- with $prometheus.url }}
            - {name: TRANCHE_PROMETHEUS_URL, value: {{ quote . }}}
            - {name: TRANCHE_PROMETHEUS_TIMEOUT_SECONDS, value: {{ quote $prometheus.timeoutSeconds }}}
            {{- end }}
            {{- with $prometheus.headers }}
            {{- $lines := list }}
            {{- range $name, $value := . }}{{ $lines = append $lines (printf "%s: %s" $name $value) }}{{ end }}
            - {name: TRANCHE_PROMETHEUS_HEADERS, value: {{ join "\n" $lines | quote }}}
            {{- end }}
            {{- if include "tranche.findsService" . }}
            - {name: TRANCHE_PROMETHEUS_FIND_SERVICE, value: "true"}
            {{- end }}
            {{- if $prometheus.tokenSecret }}
            - {name: TRANCHE_PROMETHEUS_TOKEN_FILE, value: /etc/prometheus/token}
            {{- end }}
            {{- if $prometheus.headersSecret }}
            - {name: TRANCHE_PROMETHEUS_HEADERS_FILE, value: /etc/prometheus/headers}
            {{- end }}
            {{- if $prometheus.caSecret }}
            - {name: TRANCHE_PROMETHEUS_CA_FILE, value: /etc/prometheus/ca.crt}
            {{- end }}
            {{- if $webhooks }}
            {{- $settings := list }}
            {{- range $webhooks }}
            {{- $settings = append $settings (dict "name" .name "format" (.format | default "slack") "default" (dig "default" true .)) }}
            {{- end }}
            - {name: TRANCHE_WEBHOOKS, value: {{ toJson $settings | quote }}}
            - {name: TRANCHE_NOTICE_ATTEMPTS, value: {{ .Values.notifications.attempts | default 10 | quote }}}
            - {name: TRANCHE_CLUSTER_NAME, value: {{ .Values.notifications.cluster | default "" | quote }}}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ $controller.port }}}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          {{- if or $mountsPrometheus $webhooks $endpointSecrets }}
          volumeMounts:
            {{- range $endpointSecrets }}
            - {name: endpoint-{{ .name }}, mountPath: /etc/endpoints/{{ .name }}, readOnly: true}
            {{- end }}
            {{- range $webhooks }}
            - {name: webhook-{{ .name }}, mountPath: /etc/webhooks/{{ .name }}, readOnly: true}
            {{- end }}
            {{- if $mountsPrometheus }}
            - {name: prometheus, mountPath: /etc/prometheus, readOnly: true}
            {{- end }}
      volumes:
        {{- range $endpointSecrets }}
        - name: endpoint-{{ .name }}
          secret: {secretName: {{ quote .secret }}, optional: true}
        {{- end }}
        {{- range $webhooks }}
        # Optional, so that a missing Secret never keeps the controller from starting.
        - name: webhook-{{ .name }}
          secret: {secretName: {{ quote .secret }}, optional: true}
        {{- end }}
        {{- if $mountsPrometheus }}
        - name: prometheus
          projected:
            sources:
              {{- with $prometheus.tokenSecret }}
              - secret: {name: {{ quote . }}, items: [{key: token, path: token}]}
              {{- end }}
              {{- with $prometheus.headersSecret }}
              - secret: {name: {{ quote . }}, items: [{key: headers, path: headers}]}
              {{- end }}
              {{- with $prometheus.caSecret }}
              - secret: {name: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}
              {{- end }}
        {{- end }}
          {{- end }}
{{- if gt (int $controller.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tranche-controller
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "tranche.selector" . | nindent 6 }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: tranche-metrics
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "tranche.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector:
    {{- include "tranche.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ $controller.port }}, targetPort: http}
