# The configuration of prometheus-adapter that gives deploy/kubernetes/scaling.yaml its metrics:
# each pod's sum over its rungs, averaged over a minute. In that project's Helm chart, the list is rules.custom.
rules:
  - seriesQuery: '{__name__=~"rung_tier_queued|rung_tier_busy",namespace!="",pod!=""}'
    resources:
      overrides:
        namespace: {resource: namespace}
        pod: {resource: pod}
    metricsQuery: sum by (<<.GroupBy>>) (avg_over_time(<<.Series>>{<<.LabelMatchers>>}[1m]))
