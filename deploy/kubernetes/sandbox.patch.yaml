# What both kinds of sandbox node have.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      nodeSelector: {rung/kvm: "true"}
      tolerations:
        - {key: rung/kvm, operator: Exists, effect: NoSchedule}
      containers:
        - name: rung
          env:
            - {name: RUNG_TIERS, value: "gvisor,microvm"}
            # docs/operations.md works the memory out from these.
            - {name: RUNG_GVISOR_SLOTS, value: "10"}
            - {name: RUNG_MICROVM_SLOTS, value: "10"}
          # It makes namespaces, mounts and cgroups, and gives each VM a user of its own.
          securityContext: {privileged: true, runAsUser: 0, runAsGroup: 0}
          # A peer's rungs don't count here, so a rollout waits for each node's own set-up.
          readinessProbe:
            httpGet: {path: "/readyz?tier=microvm", port: api}
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: kvm, mountPath: /dev/kvm}
      volumes:
        - name: kvm
          hostPath: {path: /dev/kvm, type: CharDevice}
