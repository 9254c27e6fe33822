# Generation 1.
apiVersion: asya.sh/v1alpha1
kind: AsyncActor
metadata:
  name: resize
  namespace: photos
spec:
  transport: rabbitmq
  scaling:
    enabled: true
    minReplicas: 1
  workload:
    template:
      spec:
        containers:
          - name: asya-runtime
            image: resize
---
# Generation 3, with a flavor.
apiVersion: asya.sh/v1alpha1
kind: AsyncActor
metadata:
  name: caption-eu
  namespace: photos
  labels:
    asya.sh/flow: album
  annotations:
    actorscaler.dev/takeover: "{queue: {connection: aws}, scaling: {concurrency: 2}}"
spec:
  actor: caption
  image: caption
  handler: caption.run
  flavors:
    - gpu
---
apiVersion: apiextensions.crossplane.io/v1beta1
kind: EnvironmentConfig
metadata:
  name: gpu
data:
  scaling:
    maxReplicaCount: 4
    queueLength: 1
