---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: actorscaler
rules:
- apiGroups:
  - '*'
  resources:
  - '*/scale'
  verbs:
  - get
  - patch
- apiGroups:
  - actorscaler.dev
  resources:
  - asyncactors
  verbs:
  - list
  - watch
- apiGroups:
  - actorscaler.dev
  resources:
  - asyncactors/status
  verbs:
  - update
- apiGroups:
  - apps
  resources:
  - deployments
  - statefulsets
  verbs:
  - list
  - watch
- apiGroups:
  - keda.sh
  resources:
  - scaledobjects
  verbs:
  - create
  - delete
  - list
  - patch
  - watch
