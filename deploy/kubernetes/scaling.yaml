# The Pods metrics come from deploy/prometheus/adapter.yml.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: gateway, namespace: rung}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: gateway}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Pods
      pods:
        metric: {name: rung_tier_queued}
        target: {type: AverageValue, averageValue: "2"}
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 80}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: burst, namespace: rung-sandboxes}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: burst}
  minReplicas: 1
  maxReplicas: 10
  metrics:
    - type: Pods
      pods:
        metric: {name: rung_tier_queued}
        target: {type: AverageValue, averageValue: "2"}
    # The queue is empty as soon as there are enough pods. This keeps them for as long as they are used.
    - type: Pods
      pods:
        metric: {name: rung_tier_busy}
        target: {type: AverageValue, averageValue: "6"}
  # A pod takes minutes to become useful, so few are added at a time, and none is given up in a hurry.
  behavior:
    scaleUp:
      policies: [{type: Pods, value: 2, periodSeconds: 180}]
    scaleDown:
      stabilizationWindowSeconds: 1800
      policies: [{type: Pods, value: 1, periodSeconds: 300}]
