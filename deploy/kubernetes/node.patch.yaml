# What every pod of Rung has.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      automountServiceAccountToken: false
      # A Service named rung would otherwise set RUNG_PORT and more.
      enableServiceLinks: false
      containers:
        - name: rung
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: secrets}
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: RUNG_NODE
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            # Peers learn this address from Redis, and call it directly. The brackets suit IPv4 too.
            - {name: RUNG_PEER_LISTEN, value: "[$(POD_IP)]:8443"}
          ports:
            - {name: api, containerPort: 8080}
            - {name: peers, containerPort: 8443}
          # Nothing is answered until Wasm is compiled. The Linux rungs are set up behind, which only readiness waits for.
          startupProbe:
            httpGet: {path: /healthz, port: api}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: api}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          volumeMounts:
            - {name: state, mountPath: /var/lib/rung}
