package cgroup

import (
	"os"
	"path/filepath"
	"time"
)

// Meter reads a group's figures through files that stay open, which is several
// times as fast as the group's own methods. Once closed, it measures nothing.
type Meter struct {
	v2        bool
	cpu, peak *os.File
}

// Meter opens a meter, which the caller must close.
func (g Group) Meter() *Meter {
	if !g.V2 {
		return &Meter{cpu: open(g.Dirs[cpuacct], "cpuacct.usage"), peak: open(g.Dirs[Memory], "memory.max_usage_in_bytes")}
	}
	m := &Meter{v2: true, peak: open(g.Dirs[Memory], "memory.peak")}
	if dirs := g.dirs(); len(dirs) > 0 {
		m.cpu = open(dirs[0], "cpu.stat")
	}
	return m
}

// CPUTime is as the group's.
func (m *Meter) CPUTime() time.Duration {
	if m.v2 {
		return time.Duration(field(reread(m.cpu), "usage_usec")) * time.Microsecond
	}
	return time.Duration(number(reread(m.cpu)))
}

// PeakMemory is as the group's.
func (m *Meter) PeakMemory() int64 { return number(reread(m.peak)) }

// Close may be called more than once.
func (m *Meter) Close() { _, _ = m.cpu.Close(), m.peak.Close() }

// open gives nil for a file that this kernel lacks.
func open(dir, name string) *os.File {
	if dir == "" {
		return nil
	}
	file, _ := os.Open(filepath.Join(dir, name))
	return file
}

// reread gives the start of a file, or "" if it is nil or closed.
func reread(file *os.File) string {
	var text [64]byte
	n, _ := file.ReadAt(text[:], 0)
	return string(text[:n])
}
