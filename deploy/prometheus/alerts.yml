# Alert rules for Rung. They expect the scrape job to be named "rung".
groups:
  - name: rung
    rules:
      - alert: RungNodeDown
        expr: up{job="rung"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} can't be scraped"
          description: The node is down, or refuses the key. Check its log and RUNG_METRICS_KEY.

      - alert: RungStoreUnreachable
        expr: rung_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} can't reach Redis"
          description: It serves known keys under local limits for RUNG_REDIS_GRACE, and then refuses them.

      - alert: RungTierLost
        expr: max by (job, tier) (rung_tier_available) == 0 and max by (job, tier) (max_over_time(rung_tier_available[6h])) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No node offers {{ $labels.tier }} any more"
          description: "`rung capacity` gives each node's reason."

      - alert: RungQueueing
        expr: |
          histogram_quantile(0.9, sum by (job, tier, le) (rate(rung_queue_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A tenth of runs wait over a second for {{ $labels.tier }}"
          description: Add a node that offers this rung, or give the busiest tenant a quota.

      - alert: RungLowHeadroom
        expr: |
          sum by (job, tier) (rung_tier_demand_per_second)
            / (sum by (job, tier) (rung_tier_refill_per_second) > 0) > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Demand for {{ $labels.tier }} is {{ $value | humanizePercentage }} of its refill rate"
          description: Warm sandboxes are about to run out. Add a node that offers this rung.

      - alert: RungRefusingRuns
        expr: |
          sum by (job) (rate(rung_refusals_total{code=~"overloaded|tier_unavailable"}[5m]))
            / sum by (job) (rate(rung_tenant_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests find no rung with room"
          description: "`rung capacity` shows which rung is full or missing."

      - alert: RungInternalErrors
        expr: increase(rung_refusals_total{code="internal"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Runs are failing inside {{ $labels.instance }}"
          description: Its log has each cause, under the run's id.

      - alert: RungAuditLoss
        expr: increase(rung_audit_dropped_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has lost audit records"
          description: Its buffer filled while the store was slow or out of reach.

      - alert: RungStandInUsed
        expr: sum by (job, stand_in) (increase(rung_stand_in_runs_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Runs that need a microVM are getting the stand-in {{ $labels.stand_in }}"
          description: No node offers real microVMs. Drop this rule if that is what you chose.

      - alert: RungOverrideUsed
        expr: sum by (job) (increase(rung_override_runs_total[10m])) > 0
        labels: {severity: info}
        annotations:
          summary: A key pinned gVisor against policy
          description: The audit trail marks those runs with "override".

      - alert: RungCertificateExpiring
        expr: rung_tls_expiry_timestamp_seconds - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The TLS certificate of {{ $labels.instance }} expires within a week"
          description: Renew its files. If they were renewed, its log says why it can't use them.
