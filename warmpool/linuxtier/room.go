package linuxtier

import "github.com/rung/rung/api"

// minHeadroomMB is the least that a Box's programs may run past their limit, in the time that it takes to stop one.
const minHeadroomMB = 192

// contents is limits with MemoryMB raised to all that a sandbox may hold. A
// layer's files are memory, and a Box's workspace has room of its own.
func contents(limits api.Limits, layerBytes int64, kept bool) api.Limits {
	limits.MemoryMB += (layerBytes + 1<<20 - 1) >> 20
	if kept {
		limits.MemoryMB += limits.WorkspaceMB
	}
	return limits
}

// outerLimits are those that the host holds a machine to. Passing them loses all of it.
func outerLimits(limits api.Limits, layerBytes int64, kept bool) api.Limits {
	outer := contents(limits, layerBytes, kept)
	if kept {
		outer.MemoryMB += max(minHeadroomMB, limits.MemoryMB/4)
	}
	return outer
}
