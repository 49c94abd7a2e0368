apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 7
  serviceName: db
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
        - name: db
          image: registry.example/db:1
          readinessProbe:
            tcpSocket: {port: 5432}
