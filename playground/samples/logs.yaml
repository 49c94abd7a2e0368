# Source: logs/templates/configmap.yaml
apiVersion: v1
kind: ConfigMap
metadata: {name: logs}
data:
  logs.conf: |
    input = /var/log/containers/*.log
    output = forward
---
# Source: logs/templates/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs}
spec:
  selector:
    matchLabels: {app: logs}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {app: logs}
    spec:
      containers:
        - name: logs
          image: registry.example/logs:1
          readinessProbe:
            httpGet: {path: /healthz, port: 2020}
          volumeMounts:
            - {name: config, mountPath: /etc/logs}
      volumes:
        - name: config
          configMap: {name: logs}
