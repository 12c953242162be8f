// Package linear gives a module its memory: a private mapping of a snapshot,
// which a reset restores by copying back only the pages that were written.
package linear

import (
	"errors"
	"unsafe"

	"github.com/tetratelabs/wazero/experimental"
	"golang.org/x/sys/unix"
)

// Max is the most that a 32-bit module can address.
const Max = 4 << 30

// privateCap is how many written bytes stay mapped between runs. They spare
// the next run its page faults, but each reset copies them all.
const privateCap = 3 << 20

// Memory is one instance's linear memory. It is its own wazero allocator.
type Memory struct {
	// Limit is the size that the memory may grow to.
	Limit uint64
	// Exceeded is called when it would grow beyond that.
	Exceeded func()

	snapshot *Snapshot
	region   []byte
	usable   uint64
	// written are the private parts as they were when the process had had this many page faults.
	written []span
	faults  int64
}

// New reserves a memory that starts as the snapshot, or empty if that is nil.
func New(snapshot *Snapshot) (*Memory, error) {
	region, err := unix.Mmap(-1, 0, Max, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return nil, err
	}
	m := &Memory{Limit: Max, Exceeded: func() {}, snapshot: snapshot, region: region}
	if snapshot == nil {
		return m, nil
	}
	m.usable = snapshot.Size()
	if err := m.mapSnapshot(); err != nil {
		return nil, errors.Join(err, unix.Munmap(region))
	}
	return m, nil
}

func (m *Memory) mapSnapshot() error {
	_, err := unix.MmapPtr(int(m.snapshot.file.Fd()), 0, unsafe.Pointer(&m.region[0]), uintptr(m.snapshot.Size()),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_FIXED)
	return err
}

// Allocate implements experimental.MemoryAllocator.
func (m *Memory) Allocate(_, _ uint64) experimental.LinearMemory { return m }

// Reallocate implements experimental.LinearMemory. The memory never moves.
func (m *Memory) Reallocate(size uint64) []byte {
	if size > m.usable {
		if size > m.Limit || unix.Mprotect(m.region[m.usable:size], unix.PROT_READ|unix.PROT_WRITE) != nil {
			m.Exceeded()
			return nil
		}
		m.usable = size
	}
	return m.region[:size:size]
}

// Free implements experimental.LinearMemory. It may be called more than once.
func (m *Memory) Free() {
	if m.region != nil {
		_ = unix.Munmap(m.region)
		m.region = nil
	}
}

// Size is the memory's present size.
func (m *Memory) Size() uint64 { return m.usable }

// Reset makes a memory that hasn't grown equal to its snapshot again.
func (m *Memory) Reset() error {
	if m.usable != m.snapshot.Size() {
		return errors.New("a memory that grew can't be reset")
	}
	if m.snapshot.remap {
		return m.mapSnapshot()
	}
	live := m.region[:m.usable]
	if !m.findWritten(live) {
		return unix.Madvise(live, unix.MADV_DONTNEED)
	}
	for _, s := range m.written {
		copy(live[s.start:s.end], m.snapshot.content[s.start:s.end])
	}
	return nil
}

// findWritten is false if the written pages aren't known, or are too many to copy.
// A page becomes private only through a fault, so with no fault since the last search its list stands.
func (m *Memory) findWritten(live []byte) bool {
	faults := m.snapshot.pages.faults()
	if faults != 0 && faults == m.faults {
		return true
	}
	m.faults = 0
	spans, err := m.snapshot.pages.private(live)
	total := 0
	for _, s := range spans {
		total += s.end - s.start
	}
	if err != nil || total > privateCap {
		return false
	}
	m.written, m.faults = append(m.written[:0], spans...), faults
	return true
}
