package agent

import (
	"encoding/binary"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// A folder's watch fires once and is set again when the folder is read, so
// however busy a program is between cells, few events wait in the kernel.
const watchMask = unix.IN_ONESHOT | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE

// ledger is a session's workspace as the host last heard of it. Only the
// folders that inotify names, or can't watch, are compared with it.
type ledger struct {
	top     *record
	events  int
	watches map[int32]*record
}

type record struct {
	stamp
	// The rest is for folders.
	above   *record
	entries map[string]*record
	// stale is true if the folder must be read, and staleBelow if one inside it must.
	stale, staleBelow bool
}

// changes is what a review found.
type changes struct {
	any bool
	// written holds what is new or rewritten, but for folders.
	written []string
	latest  int64
}

func newLedger() *ledger {
	l := &ledger{top: &record{entries: map[string]*record{}, stale: true}, watches: map[int32]*record{}}
	l.events, _ = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC) // Without it every folder stays stale.
	return l
}

func (n *record) doubt() {
	for n.stale = true; n.above != nil; n = n.above {
		n.above.staleBelow = true
	}
}

func (l *ledger) takeEvents() {
	var buffer [4096]byte
	for {
		n, _ := quietly(unix.SYS_READ, uintptr(l.events), buffer[:])
		if n <= 0 {
			return
		}
		for p := buffer[:n]; len(p) > 0; p = p[unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(p[12:]):] {
			watch := int32(binary.NativeEndian.Uint32(p))
			if folder := l.watches[watch]; folder != nil {
				folder.doubt()
				delete(l.watches, watch)
			} else if watch < 0 { // The queue overflowed.
				for _, folder := range l.watches {
					folder.doubt()
				}
				clear(l.watches)
			}
		}
	}
}

// review brings the ledger up to date with the folder that it describes.
func (l *ledger) review(top int) (found changes) {
	l.takeEvents()
	l.visit(l.top, top, ".", "", &found)
	return found
}

func (l *ledger) visit(n *record, in int, name, prefix string, found *changes) {
	if !n.stale && !n.staleBelow || len(prefix) > tiers.MaxPathBytes {
		return
	}
	folder, err := openFolder(in, name)
	if err != nil {
		n.doubt()
		return
	}
	defer unix.Close(folder)
	if n.staleBelow = false; n.stale {
		l.read(n, folder, prefix, found)
	}
	for name, entry := range n.entries {
		if entry.entries != nil {
			l.visit(entry, folder, name, prefix+name+"/", found)
		}
	}
}

func (l *ledger) read(n *record, folder int, prefix string, found *changes) {
	n.stale = false
	if watch, err := unix.InotifyAddWatch(l.events, descriptorPath(folder), watchMask); err == nil {
		l.watches[int32(watch)] = n
	} else {
		n.doubt()
	}
	names, _ := readFolder(folder) // Only a folder that has been removed fails.
	known := n.entries
	n.entries = make(map[string]*record, len(names))
	for _, name := range names {
		stat, err := place{folder: folder, name: name}.stat()
		now, entry := stampOf(stat), known[name]
		isFolder := now.kind() == api.TypeFolder
		if err != nil || isFolder && name == "__pycache__" {
			continue
		}
		isNew := entry == nil || entry.inode != now.inode
		if isNew {
			entry = n.newEntry(now)
		}
		if !isFolder && (isNew || now.rewritten(entry.stamp)) {
			found.written, found.latest = append(found.written, prefix+name), max(found.latest, now.changed)
		}
		found.any = found.any || isNew || now.mode != entry.mode || !isFolder && now != entry.stamp
		entry.stamp, n.entries[name] = now, entry
		delete(known, name)
	}
	found.any = found.any || len(known) > 0
}

func (n *record) newEntry(s stamp) *record {
	if s.kind() != api.TypeFolder {
		return &record{stamp: s}
	}
	return &record{stamp: s, above: n, entries: map[string]*record{}, stale: true}
}

func descriptorPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// detach takes what is at a path out of the ledger, and returns it if there was any.
func (l *ledger) detach(at string) *record {
	n := l.top
	for name := range strings.SplitSeq(path.Dir(at), "/") {
		if name != "." && n != nil {
			n = n.entries[name]
		}
	}
	if n == nil {
		return nil
	}
	defer delete(n.entries, path.Base(at))
	return n.entries[path.Base(at)]
}

// accept records what the host itself has put at a path, and the folders above
// it, so that no review finds them. moved is what was known of it elsewhere, or nil.
func (l *ledger) accept(top int, at string, moved *record) {
	n, walked := l.top, "."
	for name := range strings.SplitSeq(at, "/") {
		walked = path.Join(walked, name)
		// A link that a program slips in can only spoil the ledger, which the next review mends.
		stat, err := place{folder: top, name: walked}.stat()
		if err != nil || n.entries == nil || name == "." || name == "__pycache__" {
			return
		}
		entry := n.entries[name]
		if walked == at && moved != nil {
			entry, moved.above = moved, n
		}
		if entry == nil || entry.inode != stat.Ino {
			entry = n.newEntry(stampOf(stat))
		}
		if entry.stale || entry.staleBelow {
			entry.doubt()
		}
		entry.stamp, n.entries[name] = stampOf(stat), entry
		n = entry
	}
}
