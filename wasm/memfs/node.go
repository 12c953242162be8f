package memfs

import (
	"cmp"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Node is a file, a folder or a device.
type Node struct {
	Inode    uint64
	Modified time.Time

	fs       *FS
	name     string
	parent   *Node
	children map[string]*Node
	data     []byte
	device   func([]byte)
	// random marks a device that reads as endless random bytes.
	random bool
	// free counts the bytes left in the workspace, /tmp or home, whichever holds the node.
	free *int64
	// partial marks a read-only folder that holds more in a Linux sandbox.
	partial bool
	// library is what the node is a run's view of, if anything.
	library *Library
	// readOnly marks a file that the request protects, and each folder above it.
	readOnly bool
	removed  bool
	handles  int
	// linked rises with each node that is put in a folder.
	linked uint64
}

// IsDir reports whether the node is a folder.
func (n *Node) IsDir() bool { return n.children != nil }

// IsDevice reports whether the node came from Attach.
func (n *Node) IsDevice() bool { return n.device != nil }

// Bytes is a file's content, until it next changes.
func (n *Node) Bytes() []byte { return n.data }

// Child returns a folder's entry, or nil.
func (n *Node) Child(name string) *Node { return n.find(name) }

// Path is where the node is, or last was.
func (n *Node) Path() string {
	names := []string{}
	for ; n != n.parent; n = n.parent {
		names = append(names, n.name)
	}
	slices.Reverse(names)
	return "/" + strings.Join(names, "/")
}

// List names a folder's entries, sorted.
func (n *Node) List() ([]string, error) {
	if !n.IsDir() {
		return nil, syscall.ENOTDIR
	}
	if n.partial {
		n.fs.foreign(n, "")
	}
	n.findAll()
	return slices.Sorted(maps.Keys(n.children)), nil
}

// ListAsMade is List in the order that the entries came, which is gVisor's.
func (n *Node) ListAsMade() ([]string, error) {
	names, err := n.List()
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(n.children[a].linked, n.children[b].linked) })
	return names, err
}

// ReadAt copies from the file at an offset, and returns how much there was.
func (n *Node) ReadAt(p []byte, offset int64) (int, error) {
	switch {
	case n.IsDir():
		return 0, syscall.EISDIR
	case offset < 0:
		return 0, syscall.EINVAL
	case n.random:
		return rand.Read(p)
	}
	return copy(p, n.data[min(offset, int64(len(n.data))):]), nil
}

// WriteAt writes all of p, or nothing.
func (n *Node) WriteAt(p []byte, offset int64) (int, error) {
	end := offset + int64(len(p))
	switch {
	case n.IsDevice():
		n.device(p)
		return len(p), nil
	case offset < 0 || end < 0:
		return 0, syscall.EINVAL
	case len(p) == 0:
		return 0, nil
	}
	if err := n.Truncate(max(end, int64(len(n.data)))); err != nil {
		return 0, err
	}
	return copy(n.data[offset:], p), nil
}

// Truncate cuts a file to a size, or fills it to there with zeros.
func (n *Node) Truncate(size int64) error {
	switch {
	case n.IsDevice():
		return nil
	case n.IsDir():
		return syscall.EISDIR
	case n.readOnly:
		return syscall.EACCES
	case size < 0:
		return syscall.EINVAL
	}
	more := size - int64(len(n.data))
	if more > *n.free {
		return syscall.ENOSPC
	}
	*n.free -= more
	n.fs.written += max(0, more)
	if more < 0 {
		n.data = append([]byte(nil), n.data[:size]...) // A copy, so that what the cap gets back is really freed.
	} else {
		n.data = append(n.data, make([]byte, more)...)
	}
	n.Modified = now()
	return nil
}

// Close ends a use that FS.Open began.
func (n *Node) Close() {
	n.handles--
	n.freeIfUnused()
}

func (n *Node) freeIfUnused() {
	if n.removed && n.handles == 0 {
		n.fs.nodes--
		*n.free += int64(len(n.data))
		n.data = nil
	}
}

func (n *Node) link(name string, child *Node) *Node {
	if child.Inode == 0 {
		n.fs.inodes++
		child.fs, child.Inode, child.Modified = n.fs, n.fs.inodes, now()
	}
	n.fs.links++
	child.linked = n.fs.links
	n.children[name], child.parent, child.name = child, n, strings.Clone(name)
	// Python's importer rereads a folder only if its time has moved, however little has passed.
	n.Modified = later(n.Modified.Add(time.Microsecond), now())
	return child
}

// now is as coarse as a Linux file system's clock, so that files make no fine timer.
func now() time.Time { return time.Now().Truncate(time.Millisecond) }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
