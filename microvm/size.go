package microvm

import (
	"github.com/rung/rung/api"
	"github.com/rung/rung/warmpool/linuxtier"
)

// classes are the largest limits that each size of VM holds. They are few, since each has its own snapshots and pools.
// The first holds a default session, whose workspace counts too.
var classes = []struct{ memoryMB, cpus int64 }{{768, 1}, {2048, 2}, {4096, 4}, {8192, 4}, {16384, 8}}

// Size gives a VM more RAM than the limit, which is set inside: for the kernel
// and its table of pages, the agent, and the files that the agent writes.
func (b *backend) Size(limits api.Limits) (linuxtier.Size, error) {
	for _, class := range classes {
		if limits.MemoryMB <= class.memoryMB && limits.CPUs <= float64(class.cpus) {
			return linuxtier.Size{MemoryMB: class.memoryMB + class.memoryMB/32 + 240, CPUs: class.cpus}, nil
		}
	}
	largest := classes[len(classes)-1]
	return linuxtier.Size{}, api.Errorf(api.CodeTierUnsuitable,
		"the largest microVM has %d MiB and %d CPUs; lower limits.memory_mb or limits.cpus, or a session's limits.workspace_mb", largest.memoryMB, largest.cpus)
}
