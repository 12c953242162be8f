package tenants

import (
	"cmp"

	"github.com/rung/rung/api"
)

const (
	// minMemoryMB is about what an idle interpreter takes.
	minMemoryMB = 16
	// minCPUs is the smallest quota that a cgroup accepts.
	minCPUs = 0.01
	// highestQuota, as seconds, still fits in a time.Duration.
	highestQuota = 1_000_000_000
)

// highestCeilings keep the arithmetic on limits far from overflow.
func highestCeilings() api.Limits {
	const week = 7 * 24 * 3600 * 1000
	return api.Limits{
		TimeoutMS: week, MemoryMB: 1 << 20, OutputBytes: 1 << 30,
		CPUs: 1024, Processes: 1 << 20, WorkspaceMB: 1 << 20, QueueTimeoutMS: week,
	}
}

// Ceilings are the tenant's, with every field set.
func (c *Caller) Ceilings() api.Limits { return c.Tenant.Limits.Or(api.DefaultCeilings()) }

// Limits fills what asked leaves unset from the key's defaults, then from the
// general ones, and lowers each to the tenant's ceiling.
func (c *Caller) Limits(asked api.Limits) api.Limits {
	l, most := asked.Or(c.Key.Defaults.Limits).Or(api.DefaultLimits()), c.Ceilings()
	return api.Limits{
		TimeoutMS:      min(l.TimeoutMS, most.TimeoutMS),
		MemoryMB:       min(l.MemoryMB, most.MemoryMB),
		OutputBytes:    min(l.OutputBytes, most.OutputBytes),
		CPUs:           min(l.CPUs, most.CPUs),
		Processes:      min(l.Processes, most.Processes),
		WorkspaceMB:    min(l.WorkspaceMB, most.WorkspaceMB),
		QueueTimeoutMS: min(l.QueueTimeoutMS, most.QueueTimeoutMS),
	}
}

// checkLimits holds each limit that is set between the least that works and most, which bound names.
func checkLimits(prefix string, l, most api.Limits, bound string) error {
	return cmp.Or(
		checkLimit(prefix, "timeout_ms", l.TimeoutMS, 1, most.TimeoutMS, bound),
		checkLimit(prefix, "memory_mb", l.MemoryMB, minMemoryMB, most.MemoryMB, bound),
		checkLimit(prefix, "output_bytes", l.OutputBytes, 1, most.OutputBytes, bound),
		checkLimit(prefix, "cpus", l.CPUs, minCPUs, most.CPUs, bound),
		checkLimit(prefix, "processes", l.Processes, 1, most.Processes, bound),
		checkLimit(prefix, "workspace_mb", l.WorkspaceMB, 1, most.WorkspaceMB, bound),
		checkLimit(prefix, "queue_timeout_ms", l.QueueTimeoutMS, 1, most.QueueTimeoutMS, bound),
	)
}

func checkLimit[T int64 | float64](prefix, name string, value, least, most T, bound string) error {
	if value == 0 || value >= least && value <= most {
		return nil
	}
	field := prefix + "limits." + name
	switch {
	case value > most:
		return invalid(field, "%v is above %s of %v; ask for less", value, bound, most)
	case value < 0:
		return invalid(field, "%v is negative; give at least %v, or leave it out", value, least)
	}
	return invalid(field, "%v is too small to work; give at least %v, or leave it out", value, least)
}

func checkQuotas(q api.Quotas) error {
	check := func(name string, value int64) error {
		if value < 0 || value > highestQuota {
			return invalid("quotas."+name, "%d is out of range; give 1 to %d, or leave it out for no limit", value, highestQuota)
		}
		return nil
	}
	return cmp.Or(
		check("requests_per_minute", q.RequestsPerMinute), check("concurrent_runs", q.ConcurrentRuns),
		check("sessions", q.Sessions), check("cpu_seconds_per_day", q.CPUSecondsPerDay),
	)
}
