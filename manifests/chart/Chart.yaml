apiVersion: v2
name: actorscaler
description: Scales Kubernetes workloads on their queues or HTTP requests, through KEDA
type: application
version: 0.1.0
appVersion: dev
# The preStop sleep and ValidatingAdmissionPolicy are on by default from 1.30.
kubeVersion: ">=1.30.0-0"
