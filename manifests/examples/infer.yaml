# Scales the Deployment "summarize" on the queue "summarize" of the connection "default".
apiVersion: actorscaler.dev/v1alpha1
kind: AsyncActor
metadata:
  name: summarize
spec:
  scaling:
    minReplicaCount: 0 # 1 keeps a pod warm
    maxReplicaCount: 50
    queueLength: 5
    cooldownPeriod: 300
