# A gateway, a sandbox node and Redis on one host. See docs/deploy.md.
name: rung

x-settings: &settings
  RUNG_ADMIN_KEY: ${RUNG_ADMIN_KEY:?run deploy/secrets deploy/compose/.env}
  RUNG_CLUSTER_KEY: ${RUNG_CLUSTER_KEY:?run deploy/secrets deploy/compose/.env}
  RUNG_METRICS_KEY: ${RUNG_METRICS_KEY:?run deploy/secrets deploy/compose/.env}
  RUNG_SECRETS_KEY: ${RUNG_SECRETS_KEY:?run deploy/secrets deploy/compose/.env}
  RUNG_REDIS_PASSWORD: &password ${RUNG_REDIS_PASSWORD:?run deploy/secrets deploy/compose/.env}
  RUNG_REDIS_URL: redis://redis:6379
  RUNG_PEER_LISTEN: ":8443"
  RUNG_DRAIN_TIMEOUT: 1m
  RUNG_SESSION_SAVE_TIMEOUT: 5m

x-node: &node
  # Rung is in no registry, so a pull could only bring a stranger's image.
  image: rung
  pull_policy: never
  restart: unless-stopped
  networks: [default, store]
  depends_on:
    redis: {condition: service_healthy}
  # The drain, the pausing of sessions, and a minute for the rest.
  stop_grace_period: 7m
  healthcheck:
    test: [CMD, rung, capacity]
    interval: 15s
    start_period: 10m

services:
  gateway:
    <<: *node
    environment:
      <<: *settings
      RUNG_NODE: gateway
      RUNG_ADVERTISE_URL: https://gateway:8443
      RUNG_TIERS: wasm
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["gateway:/var/lib/rung"]
    tmpfs: [/tmp]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  sandbox:
    <<: *node
    environment:
      <<: *settings
      RUNG_NODE: sandbox
      RUNG_ADVERTISE_URL: https://sandbox:8443
      RUNG_TIERS: gvisor,microvm
    volumes: ["sandbox:/var/lib/rung"]
    # It makes namespaces, mounts and cgroups. This also gives it /dev/kvm, if the host has one.
    user: "0:0"
    privileged: true
    cgroup: private

  redis:
    image: redis:7
    command: [redis-server, --requirepass, *password, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    environment:
      REDISCLI_AUTH: *password
    restart: unless-stopped
    networks: [store]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 2s
      start_period: 5m

networks:
  store: {internal: true}

volumes:
  gateway:
  sandbox:
  redis:
