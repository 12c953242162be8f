package soak

import (
	"fmt"
	"slices"
)

// gauge is something that must come back to its starting level.
type gauge struct {
	name string
	// slack is how far above its start it may end.
	slack int64
	// each is added to that for every ready worker or sandbox that the node holds beyond those at the start.
	each int64
}

// The gauges of a node. docs/soak.md gives the reason for each tolerance.
var (
	heap         = gauge{name: "live heap, KiB", slack: 4 << 10, each: 256}
	resident     = gauge{name: "resident memory, KiB", slack: 64 << 10}
	workerMemory = gauge{name: "largest Wasm worker, KiB", slack: 32 << 10}
	descriptors  = gauge{name: "descriptors", slack: 6, each: 8}
	goroutines   = gauge{name: "goroutines", slack: 10, each: 8}
	// These three leave out what belongs to the ready workers and sandboxes that /capacity counts.
	processes = gauge{name: "other processes"}
	cgroups   = gauge{name: "other cgroups"}
	files     = gauge{name: "other files and folders"}
	mounts    = gauge{name: "mounts"}
	disk      = gauge{name: "disk, KiB", slack: 16, each: 64}
	// These two are reported, and set the others' tolerance.
	readyWorkers   = gauge{name: "ready Wasm workers", each: 1}
	readySandboxes = gauge{name: "ready sandboxes", each: 1}
)

// The gauges of the whole service.
var (
	orphans = gauge{name: "orphaned processes"}
	// Each node is entered as a holder of quotas only at its first use of one.
	redisEntries = gauge{name: "lasting entries in Redis", slack: 2}
)

var gauges = []gauge{readyWorkers, readySandboxes, heap, resident, workerMemory, descriptors, goroutines, processes, cgroups, mounts, files, disk, orphans, redisEntries}

// levels is one reading of some gauges.
type levels map[gauge]int64

// most is the highest that a gauge may end at.
func (start levels) most(g gauge, end levels) int64 {
	surplus := max(0, end[readyWorkers]-start[readyWorkers]) + max(0, end[readySandboxes]-start[readySandboxes])
	return start[g] + g.slack + g.each*surplus
}

// leaks names the gauges that haven't come back.
func (start levels) leaks(end levels) (found []string) {
	for g := range start {
		if level, read := end[g]; !read || level > start.most(g, end) {
			found = append(found, fmt.Sprintf("%s: %d at the start and %d at the end, where %d is the most", g.name, start[g], level, start.most(g, end)))
		}
	}
	slices.Sort(found)
	return found
}
