# Run with: promtool test rules deploy/prometheus/alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a node that is near every threshold, and never had microVMs, raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="rung"}', values: 1+0x30}
      - {series: 'rung_store_up{job="rung"}', values: 1+0x30}
      - {series: 'rung_tier_available{job="rung",tier="microvm"}', values: 0+0x30}
      - {series: 'rung_queue_duration_seconds_bucket{job="rung",tier="gvisor",le="1"}', values: 0+91x30}
      - {series: 'rung_queue_duration_seconds_bucket{job="rung",tier="gvisor",le="2.5"}', values: 0+100x30}
      - {series: 'rung_queue_duration_seconds_bucket{job="rung",tier="gvisor",le="+Inf"}', values: 0+100x30}
      - {series: 'rung_tier_demand_per_second{job="rung",tier="gvisor"}', values: 7+0x30}
      - {series: 'rung_tier_refill_per_second{job="rung",tier="gvisor"}', values: 10+0x30}
      - {series: 'rung_tier_demand_per_second{job="rung",tier="wasm"}', values: 900+0x30}
      - {series: 'rung_tier_refill_per_second{job="rung",tier="wasm"}', values: 0+0x30}
      - {series: 'rung_tenant_requests_total{job="rung"}', values: 0+100x30}
      - {series: 'rung_refusals_total{job="rung",code="overloaded"}', values: 0+4x30}
      - {series: 'rung_refusals_total{job="rung",code="rate_limited"}', values: 0+50x30}
      - {series: 'rung_refusals_total{job="rung",code="internal"}', values: 3+0x30}
      - {series: 'rung_audit_dropped_total{job="rung"}', values: 3+0x30}
      - {series: 'rung_stand_in_runs_total{job="rung",stand_in="gvisor"}', values: 3+0x30}
      - {series: 'rung_override_runs_total{job="rung"}', values: 3+0x30}
      - {series: 'rung_tls_expiry_timestamp_seconds{job="rung"}', values: 700000+0x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 25m, exp_samples: []}

  - name: one that is past them all raises every alert
    interval: 1m
    input_series:
      - {series: 'up{job="rung"}', values: 0+0x30}
      - {series: 'rung_store_up{job="rung"}', values: 0+0x30}
      - {series: 'rung_tier_available{job="rung",tier="microvm"}', values: 1 0+0x30}
      - {series: 'rung_queue_duration_seconds_bucket{job="rung",tier="gvisor",le="1"}', values: 0+89x30}
      - {series: 'rung_queue_duration_seconds_bucket{job="rung",tier="gvisor",le="2.5"}', values: 0+100x30}
      - {series: 'rung_queue_duration_seconds_bucket{job="rung",tier="gvisor",le="+Inf"}', values: 0+100x30}
      - {series: 'rung_tier_demand_per_second{job="rung",tier="gvisor"}', values: 9+0x30}
      - {series: 'rung_tier_refill_per_second{job="rung",tier="gvisor"}', values: 10+0x30}
      - {series: 'rung_tenant_requests_total{job="rung"}', values: 0+100x30}
      - {series: 'rung_refusals_total{job="rung",code="overloaded"}', values: 0+6x30}
      - {series: 'rung_refusals_total{job="rung",code="internal"}', values: 0+0x20 1+0x10}
      - {series: 'rung_audit_dropped_total{job="rung"}', values: 0+0x20 1+0x10}
      - {series: 'rung_stand_in_runs_total{job="rung",stand_in="gvisor"}', values: 0+0x20 1+0x10}
      - {series: 'rung_override_runs_total{job="rung"}', values: 0+0x20 1+0x10}
      - {series: 'rung_tls_expiry_timestamp_seconds{job="rung"}', values: 600000+0x30}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 25m
        exp_samples: [{labels: "{}", value: 11}]
