# Gateways take every request, run Wasm themselves, and hand the rest to sandbox nodes.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
  namespace: rung
  labels: &labels {app.kubernetes.io/name: rung, app.kubernetes.io/component: gateway}
spec:
  selector: {matchLabels: *labels}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata: {labels: *labels}
    spec:
      # The sleep, the drain, and a minute for the rest.
      terminationGracePeriodSeconds: 190
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: *labels}}
      containers:
        - name: rung
          image: rung
          env:
            - {name: RUNG_TIERS, value: wasm}
            - {name: RUNG_STATELESS, value: "true"}
            # As many runs as fit in the memory below, at the default limit of 512 MiB.
            - {name: RUNG_WASM_SLOTS, value: "8"}
          resources:
            requests: {cpu: "1", memory: 2Gi, ephemeral-storage: 1Gi}
            limits: {cpu: "2", memory: 6Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          readinessProbe:
            httpGet: {path: /readyz, port: api}
            periodSeconds: 5
            timeoutSeconds: 5
          # SIGTERM makes it refuse new requests, so that waits until the Service has stopped sending them.
          lifecycle:
            preStop: {sleep: {seconds: 10}}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: rung, namespace: rung}
spec:
  selector: {app.kubernetes.io/name: rung, app.kubernetes.io/component: gateway}
  ports:
    - {name: api, port: 8080, targetPort: api}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: gateway, namespace: rung}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: rung, app.kubernetes.io/component: gateway}
