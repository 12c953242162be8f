package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rung/rung/api"
)

// Sources are read at each scrape. Capacity is required, and lists this node first.
type Sources struct {
	Capacity func() api.Capacity
	// Store returns an error while tenants and keys can't be read or changed.
	Store func() error
	// AuditDropped counts the audit records that were lost.
	AuditDropped func() int64
	// Sessions counts those that this node holds.
	Sessions func() (running, paused int)
	// CertificateExpiry is nil on a node that speaks plain HTTP.
	CertificateExpiry func() time.Time
}

// Handler serves this node's metrics to Prometheus. It checks no key.
func (r *Recorder) Handler(sources Sources) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(r.counters.all...)
	registry.MustRegister(
		state{r, sources}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// state collects the metrics that describe the present.
type state struct {
	recorder *Recorder
	Sources
}

func (s state) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(s, out) }

func (s state) Collect(out chan<- prometheus.Metric) {
	gauge := func(name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, value)
	}
	var self api.Node
	nodes := s.Capacity().Nodes
	if len(nodes) > 0 {
		self = nodes[0]
	}
	gauge("rung_info", "This node's name, zone and version.", 1,
		prometheus.Labels{"node": s.recorder.node, "zone": string(self.Zone), "version": s.recorder.version})
	gauge("rung_nodes", "Live nodes that this one knows of, itself included.", float64(len(nodes)), nil)
	gauge("rung_store_up", "1 if the store, embedded or Redis, answers.",
		oneIf(!s.recorder.cutOff.Load() && (s.Store == nil || s.Store() == nil)), nil)

	if s.CertificateExpiry != nil {
		gauge("rung_tls_expiry_timestamp_seconds", "When the certificate that is served expires.", float64(s.CertificateExpiry().Unix()), nil)
	}

	var dropped int64
	if s.AuditDropped != nil {
		dropped = s.AuditDropped()
	}
	out <- prometheus.MustNewConstMetric(
		prometheus.NewDesc("rung_audit_dropped_total", "Audit records that were lost.", nil, nil), prometheus.CounterValue, float64(dropped))

	var running, paused int
	if s.Sessions != nil {
		running, paused = s.Sessions()
	}
	for state, count := range map[api.SessionState]int{api.SessionRunning: running, api.SessionPaused: paused} {
		gauge("rung_sessions", "Sessions that this node holds.", float64(count), prometheus.Labels{"state": string(state)})
	}

	for _, name := range ladder {
		tier, label := self.Tiers[name], prometheus.Labels{"tier": string(name)}
		gauge("rung_tier_available", "1 if this node can run on the rung.", oneIf(tier.Available), label)
		gauge("rung_tier_warm", "Sandboxes that are ready.", float64(tier.Warm), label)
		gauge("rung_tier_busy", "Sandboxes that are running a program.", float64(tier.Busy), label)
		gauge("rung_tier_queued", "Runs that wait for a sandbox.", float64(tier.Queued), label)
		gauge("rung_tier_slots", "Runs that can go at once.", float64(tier.Slots), label)
		gauge("rung_tier_refill_per_second", "Sandboxes that can be started a second.", tier.RefillPerSecond, label)
		gauge("rung_tier_demand_per_second", "Runs that ask for the rung a second.", tier.DemandPerSecond, label)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
