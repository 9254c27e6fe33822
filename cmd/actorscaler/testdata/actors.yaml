# Everything left to its default.
apiVersion: actorscaler.dev/v1alpha1
kind: AsyncActor
metadata:
  name: plain
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: plain
---
apiVersion: actorscaler.dev/v1alpha1
kind: AsyncActor
metadata:
  name: infer
  namespace: ml
  labels:
    team: vision
    app.kubernetes.io/instance: models
  annotations:
    autoscaling.keda.sh/paused-replicas: "2"
    example.com/note: stays with the actor
spec:
  scaleTargetRef:
    kind: StatefulSet
    name: model
  queue:
    connection: aws
    name: images.fifo
  scaling:
    minReplicaCount: 1
    maxReplicaCount: 50
    queueLength: 2
    concurrency: 4
    pollingInterval: 15
    cooldownPeriod: 30
    fastPath: false
    fallback:
      failureThreshold: 3
      replicas: 6
    additionalTriggers:
      - type: cpu
        metricType: Utilization
        metadata:
          value: "60"
    advanced:
      horizontalPodAutoscalerConfig:
        behavior:
          scaleDown:
            policies:
              - type: Pods
                value: 2
                periodSeconds: 60
