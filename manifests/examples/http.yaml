# A model server with no broker in front of it. It needs parking.enabled in the chart.
apiVersion: actorscaler.dev/v1alpha1
kind: AsyncActor
metadata:
  name: chat
spec:
  http:
    hosts: [chat.example.com]
    port: 8000
    maxWait: 120      # longer than a cold start
  scaling:
    concurrency: 4    # requests that one pod gets at once
    queueLength: 4    # a pod for every four requests, parked or running
    maxReplicaCount: 8
