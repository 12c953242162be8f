package api

import "time"

// Limits bounds a run. Zero means the default. On a tenant they are ceilings.
type Limits struct {
	// TimeoutMS doesn't count queueing.
	TimeoutMS int64 `json:"timeout_ms,omitempty"`
	MemoryMB  int64 `json:"memory_mb,omitempty"`
	// OutputBytes is how much of each stream is kept.
	OutputBytes    int64   `json:"output_bytes,omitempty"`
	CPUs           float64 `json:"cpus,omitempty"`
	Processes      int64   `json:"processes,omitempty"`
	WorkspaceMB    int64   `json:"workspace_mb,omitempty"`
	QueueTimeoutMS int64   `json:"queue_timeout_ms,omitempty"`
}

// DefaultLimits are those of a request that sets none.
func DefaultLimits() Limits {
	return Limits{
		TimeoutMS: 30_000, MemoryMB: 512, OutputBytes: 4 << 20,
		CPUs: 1, Processes: 128, WorkspaceMB: 256, QueueTimeoutMS: 10_000,
	}
}

// DefaultCeilings are those of a tenant that sets none.
func DefaultCeilings() Limits {
	return Limits{
		TimeoutMS: 600_000, MemoryMB: 4096, OutputBytes: 64 << 20,
		CPUs: 4, Processes: 1024, WorkspaceMB: 4096, QueueTimeoutMS: 600_000,
	}
}

// Or fills each unset limit from other.
func (l Limits) Or(other Limits) Limits {
	fill(&l.TimeoutMS, other.TimeoutMS)
	fill(&l.MemoryMB, other.MemoryMB)
	fill(&l.OutputBytes, other.OutputBytes)
	fill(&l.CPUs, other.CPUs)
	fill(&l.Processes, other.Processes)
	fill(&l.WorkspaceMB, other.WorkspaceMB)
	fill(&l.QueueTimeoutMS, other.QueueTimeoutMS)
	return l
}

func fill[T int64 | float64](limit *T, other T) {
	if *limit == 0 {
		*limit = other
	}
}

// Timeout is TimeoutMS as a duration.
func (l Limits) Timeout() time.Duration { return time.Duration(l.TimeoutMS) * time.Millisecond }

// QueueTimeout is QueueTimeoutMS as a duration.
func (l Limits) QueueTimeout() time.Duration {
	return time.Duration(l.QueueTimeoutMS) * time.Millisecond
}
