# See docs/deploy.md. `deploy/secrets deploy/kubernetes/secrets.env` comes first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - namespaces.yaml
  - gateway.yaml
  - sandboxes.yaml
  - scaling.yaml
  - network.yaml
  # For a Redis of your own, remove this line, and change RUNG_REDIS_URL in settings.env.
  - redis.yaml

patches:
  - path: node.patch.yaml
    target: {labelSelector: app.kubernetes.io/name=rung, kind: Deployment|StatefulSet}
  - path: sandbox.patch.yaml
    target: {labelSelector: app.kubernetes.io/name=rung, kind: Deployment|StatefulSet, namespace: rung-sandboxes}

# Name the image that you built and pushed. This name can't resolve, so that no stranger's image is ever pulled.
images:
  - {name: rung, newName: registry.invalid/rung, newTag: unset}

configMapGenerator:
  - {name: settings, namespace: rung, envs: [settings.env]}
  - {name: settings, namespace: rung-sandboxes, envs: [settings.env]}

secretGenerator:
  - {name: secrets, namespace: rung, envs: [secrets.env]}
  - {name: secrets, namespace: rung-sandboxes, envs: [secrets.env]}
