package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Limits bounds a group. A zero field leaves that limit as it is.
type Limits struct {
	// MemoryBytes includes swap.
	MemoryBytes int64
	CPUs        float64
	// PIDs counts threads too.
	PIDs int64
}

const (
	periodMicros   = 100_000
	minQuotaMicros = 1000
)

// Set applies the limits for which the group has a controller.
func (g Group) Set(l Limits) error {
	var errs []error
	if dir := g.Dirs[Memory]; dir != "" && l.MemoryBytes > 0 {
		errs = append(errs, g.setMemory(dir, l.MemoryBytes))
	}
	if dir := g.Dirs[CPU]; dir != "" && l.CPUs > 0 {
		errs = append(errs, g.setCPU(dir, max(int64(l.CPUs*periodMicros), minQuotaMicros)))
	}
	if dir := g.Dirs[PIDs]; dir != "" && l.PIDs > 0 {
		errs = append(errs, write(dir, "pids.max", l.PIDs))
	}
	return errors.Join(errs...)
}

func (g Group) setMemory(dir string, bytes int64) error {
	if g.V2 {
		return errors.Join(optional(write(dir, "memory.swap.max", 0)), write(dir, "memory.max", bytes))
	}
	// The limit with swap may never be below the one without, so it is lifted meanwhile.
	const withSwap = "memory.memsw.limit_in_bytes"
	return errors.Join(
		optional(write(dir, withSwap, -1)), write(dir, "memory.limit_in_bytes", bytes), optional(write(dir, withSwap, bytes)),
		optional(write(dir, "memory.swappiness", 0)),
	)
}

func (g Group) setCPU(dir string, quota int64) error {
	if g.V2 {
		return write(dir, "cpu.max", fmt.Sprint(quota, periodMicros))
	}
	err := write(dir, "cpu.cfs_quota_us", quota)
	if errors.Is(err, syscall.EINVAL) {
		// v1 refuses a quota above an ancestor's, which then holds the group to less.
		return write(dir, "cpu.cfs_quota_us", -1)
	}
	return err
}

// optional forgives a file that the kernel was built or booted without.
func optional(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// CPUTime is what the group has used since it was made.
func (g Group) CPUTime() time.Duration {
	if !g.V2 {
		return time.Duration(number(read(g.Dirs[cpuacct], "cpuacct.usage")))
	}
	if dirs := g.dirs(); len(dirs) > 0 {
		return time.Duration(field(read(dirs[0], "cpu.stat"), "usage_usec")) * time.Microsecond
	}
	return 0
}

// Memory is what the group holds now, with the page cache that it read first.
func (g Group) Memory() int64 { return number(g.readMemory("memory.usage_in_bytes", "memory.current")) }

// Unreclaimable is Memory without the page cache and the kernel's own. It is slower to read.
func (g Group) Unreclaimable() int64 {
	stat := read(g.Dirs[Memory], "memory.stat")
	if g.V2 {
		return field(stat, "anon") + field(stat, "shmem")
	}
	return field(stat, "rss") + field(stat, "shmem")
}

// PeakMemory is the most that the group has held. On v2 it takes Linux 5.19.
func (g Group) PeakMemory() int64 {
	return number(g.readMemory("memory.max_usage_in_bytes", "memory.peak"))
}

// OOMKilled says whether the kernel has killed one of the group's processes for lack of memory.
func (g Group) OOMKilled() bool {
	return field(g.readMemory("memory.oom_control", "memory.events"), "oom_kill") > 0
}

func (g Group) readMemory(v1, v2 string) string {
	if g.V2 {
		return read(g.Dirs[Memory], v2)
	}
	return read(g.Dirs[Memory], v1)
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return n
}

// field reads one of a file's "name value" lines.
func field(text, name string) int64 {
	for line := range strings.Lines(text) {
		if value, ok := strings.CutPrefix(line, name+" "); ok {
			return number(value)
		}
	}
	return 0
}
