# These nodes hold sessions and files. A session's id names its node's disk, so they are never scaled down by themselves.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sandbox
  namespace: rung-sandboxes
  labels: &labels {app.kubernetes.io/name: rung, app.kubernetes.io/component: sandbox}
spec:
  replicas: 2
  serviceName: sandbox
  podManagementPolicy: Parallel
  selector: {matchLabels: *labels}
  template:
    metadata:
      labels: *labels
      annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}
    spec:
      # The drain, the pausing of sessions, and a minute for the rest.
      terminationGracePeriodSeconds: 480
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: *labels}}
      containers:
        - name: rung
          image: rung
          env:
            - {name: RUNG_SESSION_MAX_RUNNING, value: "16"}
          resources:
            limits: {cpu: "4", memory: 44Gi}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        # The default budgets of sessions, files and packages, and the cache.
        resources: {requests: {storage: 150Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: sandbox, namespace: rung-sandboxes}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: rung, app.kubernetes.io/component: sandbox}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: sandbox, namespace: rung-sandboxes}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: rung, app.kubernetes.io/component: sandbox}
---
# These take only runs outside sessions, so they can come and go with the load.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: burst
  namespace: rung-sandboxes
  labels: &burst {app.kubernetes.io/name: rung, app.kubernetes.io/component: burst}
spec:
  # Each new pod fetches the image from a peer and a kernel from Debian, and makes its snapshots.
  progressDeadlineSeconds: 1800
  selector: {matchLabels: *burst}
  template:
    metadata:
      labels: *burst
      annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}
    spec:
      # The drain, and a minute for the rest.
      terminationGracePeriodSeconds: 180
      containers:
        - name: rung
          image: rung
          env:
            - {name: RUNG_STATELESS, value: "true"}
          resources:
            requests: {ephemeral-storage: 25Gi}
            limits: {cpu: "4", memory: 26Gi}
      volumes:
        - {name: state, emptyDir: {}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: burst, namespace: rung-sandboxes}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: rung, app.kubernetes.io/component: burst}
