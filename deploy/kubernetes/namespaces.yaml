# Pod Security is set for a namespace, so the privileged pods have one to themselves.
apiVersion: v1
kind: Namespace
metadata:
  name: rung
  labels:
    rung/nodes: "true"
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: v1
kind: Namespace
metadata:
  name: rung-sandboxes
  labels:
    rung/nodes: "true"
    pod-security.kubernetes.io/enforce: privileged
