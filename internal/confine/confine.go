// Package confine takes from a process that handles users' code every way to
// reach the host but the descriptors it already holds. That needs Linux:
// elsewhere it does what it can, and Shortfall says what is left.
package confine

import (
	"fmt"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// forbid lowers limits to nothing, from where only root can raise them.
func forbid(resources ...int) error {
	time.AfterFunc(time.Hour, func() {}).Stop() // Go's first timer opens its poller.
	for _, resource := range resources {
		if err := unix.Setrlimit(resource, &unix.Rlimit{}); err != nil {
			return fmt.Errorf("lowering the resource limit %d: %w", resource, err)
		}
	}
	return nil
}

// exitAbove is CapMemory where the kernel has no such limit. It exits as Go does when memory runs out.
func exitAbove(size uint64) {
	var held runtime.MemStats
	for range time.Tick(50 * time.Millisecond) {
		if runtime.ReadMemStats(&held); held.Sys-held.HeapReleased > size {
			os.Exit(2)
		}
	}
}
