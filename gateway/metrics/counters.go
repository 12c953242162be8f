package metrics

import (
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rung/rung/api"
)

const (
	// maxTenants is how many tenants get a label of their own.
	maxTenants = 200
	// otherTenants labels the rest. No tenant can have this name.
	otherTenants = "(other)"
)

// counters are the metrics that runs add to.
type counters struct {
	all []prometheus.Collector

	runs, warm, cpu, climbs, standIns, refusals, tenantRequests *prometheus.CounterVec
	overrides, denials                                          prometheus.Counter
	duration, queue                                             *prometheus.HistogramVec

	tenants     sync.Map
	tenantCount atomic.Int64
}

func newCounters() *counters {
	c := new(counters)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		vec := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		c.all = append(c.all, vec)
		return vec
	}
	histogram := func(name, help string) *prometheus.HistogramVec {
		vec := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: []float64{
			.00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 120, 600,
		}}, []string{"tier"})
		c.all = append(c.all, vec)
		return vec
	}
	c.runs = counter("rung_runs_total", "Programs that ran, by the rung they ended on and how they ended.", "tier", "status")
	c.warm = counter("rung_warm_runs_total", "Runs that found a sandbox ready.", "tier")
	c.cpu = counter("rung_run_cpu_seconds_total", "CPU charged to runs, by the rung they ended on.", "tier")
	c.climbs = counter("rung_climbs_total", "Runs that started again on a higher rung.", "from", "to")
	c.standIns = counter("rung_stand_in_runs_total", "Runs that needed a microVM and got a stand-in.", "stand_in")
	c.overrides = counter("rung_override_runs_total", "Runs that pinned a rung with the override scope.").WithLabelValues()
	c.denials = counter("rung_egress_denials_total", "Connections that the egress proxy refused.").WithLabelValues()
	c.refusals = counter("rung_refusals_total", "Requests to run that got an error, by its code.", "code")
	c.tenantRequests = counter("rung_tenant_requests_total", "Requests to run, by tenant.", "tenant", "result")
	c.duration = histogram("rung_run_duration_seconds", "Time from admission to the answer.")
	c.queue = histogram("rung_queue_duration_seconds", "Time that runs waited for a sandbox.")

	// A series that begins at zero shows its first event to rate().
	for i, tier := range ladder {
		for _, status := range statuses {
			c.runs.WithLabelValues(string(tier), string(status))
		}
		if i > 0 {
			c.climbs.WithLabelValues(string(api.Wasm), string(tier))
		}
		c.warm.WithLabelValues(string(tier))
		c.cpu.WithLabelValues(string(tier))
		c.duration.WithLabelValues(string(tier))
		c.queue.WithLabelValues(string(tier))
	}
	for _, code := range codes {
		c.refusals.WithLabelValues(string(code))
	}
	for _, standIn := range standIns {
		c.standIns.WithLabelValues(string(standIn))
	}
	return c
}

func (c *counters) add(e event, record *api.AuditRecord) {
	if e.refusal != "" {
		c.refusals.WithLabelValues(string(e.refusal)).Inc()
		c.tenantRequests.WithLabelValues(c.tenantLabel(record.Tenant), "refused").Inc()
		return
	}
	tier := string(e.tier)
	c.tenantRequests.WithLabelValues(c.tenantLabel(record.Tenant), "ran").Inc()
	c.runs.WithLabelValues(tier, string(e.status)).Inc()
	c.cpu.WithLabelValues(tier).Add(max(record.Usage.CPUMS, 0) / 1e3)
	c.duration.WithLabelValues(tier).Observe(record.TotalMS / 1e3)
	c.queue.WithLabelValues(tier).Observe(record.Usage.QueueMS / 1e3)
	if e.warm {
		c.warm.WithLabelValues(tier).Inc()
	}
	if e.climbedFrom != "" {
		c.climbs.WithLabelValues(string(e.climbedFrom), tier).Inc()
	}
	if e.standIn != "" {
		c.standIns.WithLabelValues(string(e.standIn)).Inc()
	}
	if record.Override {
		c.overrides.Inc()
	}
}

func (c *counters) tenantLabel(tenant string) string {
	if _, ok := c.tenants.Load(tenant); ok {
		return tenant
	}
	if tenant == "" || c.tenantCount.Add(1) > maxTenants {
		return otherTenants
	}
	if _, raced := c.tenants.LoadOrStore(tenant, nil); raced {
		c.tenantCount.Add(-1)
	}
	return tenant
}
