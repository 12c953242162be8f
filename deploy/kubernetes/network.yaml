# Label a namespace rung/client=true to let it call the API, and rung/monitor=true to let it scrape.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: deny, namespace: rung}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: deny, namespace: rung-sandboxes}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: gateway, namespace: rung}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: rung}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {rung/client: "true"}}
        - namespaceSelector: {matchLabels: {rung/monitor: "true"}}
      ports: [{port: 8080}]
    - from:
        - namespaceSelector: {matchLabels: {rung/nodes: "true"}}
          podSelector: {matchLabels: {app.kubernetes.io/name: rung}}
      ports: [{port: 8443}]
  egress:
    - to:
        - namespaceSelector: {matchLabels: {rung/nodes: "true"}}
          podSelector: {matchLabels: {app.kubernetes.io/name: rung}}
      ports: [{port: 8443}]
    # DNS and Redis, wherever they are: a cache on the node, or a Redis of your own.
    - ports: [{port: 53, protocol: UDP}, {port: 53}, {port: 6379}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: sandboxes, namespace: rung-sandboxes}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: rung}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {rung/monitor: "true"}}
      ports: [{port: 8080}]
    - from:
        - namespaceSelector: {matchLabels: {rung/nodes: "true"}}
          podSelector: {matchLabels: {app.kubernetes.io/name: rung}}
      ports: [{port: 8443}]
  egress:
    - to:
        - namespaceSelector: {matchLabels: {rung/nodes: "true"}}
          podSelector: {matchLabels: {app.kubernetes.io/name: rung}}
      ports: [{port: 8443}]
    # DNS and Redis, wherever they are: a cache on the node, or a Redis of your own.
    - ports: [{port: 53, protocol: UDP}, {port: 53}, {port: 6379}]
    # Public addresses: Debian, package indexes, and the hosts that tenants may reach. Add those of allow_private.
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock: {cidr: "2000::/3"}
