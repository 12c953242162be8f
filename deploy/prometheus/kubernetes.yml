# Prometheus's configuration for deploy/kubernetes. The file that it names holds RUNG_METRICS_KEY.
rule_files: [alerts.yml]
scrape_configs:
  - job_name: rung
    scrape_interval: 15s
    authorization: {credentials_file: rung-metrics-key}
    kubernetes_sd_configs:
      - role: pod
        namespaces: {names: [rung, rung-sandboxes]}
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_container_port_name]
        regex: rung;api
        action: keep
      - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
