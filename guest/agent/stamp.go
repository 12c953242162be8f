package agent

import (
	"encoding/binary"
	"hash/fnv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/api"
)

// stamp tells whether an entry has changed, without reading it.
type stamp struct {
	inode, links            uint64
	size, modified, changed int64
	mode, owner             uint32
}

func stampOf(stat unix.Stat_t) stamp {
	//nolint:unconvert // Nlink's type differs between architectures.
	return stamp{stat.Ino, uint64(stat.Nlink), stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano(), stat.Mode, stat.Uid}
}

func (s stamp) kind() api.FileType {
	switch s.mode & unix.S_IFMT {
	case unix.S_IFREG:
		return api.TypeFile
	case unix.S_IFDIR:
		return api.TypeFolder
	case unix.S_IFLNK:
		return api.TypeLink
	}
	return api.TypeOther
}

// guarded is true for a read-only input and the folders above it. Nothing else in an area is root's.
func (s stamp) guarded() bool { return s.owner != sandboxID }

// rewritten is false where a new mode or a hard link accounts for the difference.
func (s stamp) rewritten(before stamp) bool {
	return s.inode != before.inode || s.size != before.size || s.modified != before.modified ||
		s.changed != before.changed && s.mode == before.mode && s.links == before.links
}

func (s stamp) version() uint64 {
	var fields []byte
	for _, n := range [...]uint64{s.inode, uint64(s.size), uint64(s.modified), uint64(s.changed)} {
		fields = binary.BigEndian.AppendUint64(fields, n)
	}
	hash := fnv.New64a()
	_, _ = hash.Write(fields)
	return hash.Sum64()
}

// settle returns once any further write would be stamped later than changed. Linux
// stamps files with the time of its last tick, so this takes at most one of those.
func settle(changed int64) {
	const longestTick = 20 * time.Millisecond
	for {
		var now unix.Timespec
		if unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) != nil || now.Nano() > changed || changed-now.Nano() > longestTick.Nanoseconds() {
			return
		}
		time.Sleep(time.Millisecond)
	}
}
