# Two warm replicas that reserve little while idle, and that also scale on the application's own metric.
# It needs features.nearZero and features.disruptionBudgets in the chart. See docs/passivation.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sessions
spec:
  selector:
    matchLabels: {app: sessions}
  template:
    metadata:
      labels: {app: sessions}
    spec:
      containers:
        - name: worker
          image: registry.example.com/sessions:1.0
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 1Gi}
---
apiVersion: actorscaler.dev/v1alpha1
kind: AsyncActor
metadata:
  name: sessions
spec:
  scaling:
    minReplicaCount: 2
    maxReplicaCount: 5
    cooldownPeriod: 180
    idleResources: {cpu: 100m}
    disruptionBudget: true
    additionalTriggers:
      - type: prometheus
        name: sessions
        metadata:
          serverAddress: http://prometheus.monitoring.svc:9090
          query: sum(active_sessions{app="sessions"})
          threshold: "100" # for each replica
