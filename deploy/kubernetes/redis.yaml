# One Redis, with no replica and no TLS. While it restarts, nodes serve the keys that they know.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: redis
  namespace: rung
  labels: &labels {app.kubernetes.io/name: redis}
spec:
  serviceName: redis
  selector: {matchLabels: *labels}
  template:
    metadata: {labels: *labels}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7
          command: [redis-server]
          args: [--requirepass, $(REDISCLI_AUTH), --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction, --maxmemory, 3gb]
          workingDir: /data
          env:
            - name: REDISCLI_AUTH
              valueFrom: {secretKeyRef: {name: secrets, key: RUNG_REDIS_PASSWORD}}
          ports:
            - {name: redis, containerPort: 6379}
          resources:
            requests: {cpu: 250m, memory: 3Gi}
            # Rewriting its log can take as much again.
            limits: {memory: 6Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          readinessProbe:
            exec: {command: [sh, -c, "redis-cli ping | grep -q PONG"]}
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 20Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: redis, namespace: rung}
spec:
  selector: {app.kubernetes.io/name: redis}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: redis, namespace: rung}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: redis}}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {rung/nodes: "true"}}
          podSelector: {matchLabels: {app.kubernetes.io/name: rung}}
      ports: [{port: 6379}]
