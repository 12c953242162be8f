package wasi

import (
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/rung/rung/tiers"
	"github.com/rung/rung/wasm/memfs"
)

func onFolder(call descriptorCall) func(*System, memory, []uint64) error {
	return onDescriptor(func(s *System, d *descriptor, m memory, a []uint64) error {
		if d.node == nil || !d.node.IsDir() {
			return syscall.ENOTDIR
		}
		return call(s, d, m, a)
	})
}

// path reads the address and length at the front of a, but no more than shows it too long.
func (m memory) path(a []uint64) string { return string(m.at(a[0], min(a[1], tiers.MaxPathBytes))) }

// streamPaths name the standard streams, from the root.
var streamPaths = []string{"dev/stdin", "dev/stdout", "dev/stderr"}

func open(s *System, dir *descriptor, m memory, a []uint64) error {
	const wantsFolder = 1 << 1
	d := &descriptor{readable: a[5]&rightRead != 0, writable: a[5]&rightWrite != 0 && a[4]&wantsFolder == 0, appends: a[7]&flagAppend != 0}
	flags := 0
	for bit, flag := range []int{os.O_CREATE, syscall.O_DIRECTORY, os.O_EXCL, os.O_TRUNC} {
		flags |= flag * int(a[4]>>bit&1)
	}
	if d.writable {
		flags |= os.O_WRONLY
	}
	if len(s.descriptors) < maxDescriptors && !slices.Contains(s.descriptors, nil) {
		s.descriptors = append(s.descriptors, nil)
	}
	fd := slices.Index(s.descriptors, nil)
	if fd < 0 {
		s.lacks("more open files")
		return syscall.EMFILE
	}
	var err error
	path := m.path(a[2:])
	if stream := slices.Index(streamPaths, path); stream >= 0 && dir.node == s.FS.Root {
		d = &descriptor{stream: stream, readable: stream == 0, writable: stream > 0}
	} else if d.node, err = s.FS.Open(dir.node, path, flags); err != nil {
		return err
	}
	s.descriptors[fd] = d
	m.put32(a[8], fd)
	return nil
}

func mkdir(s *System, dir *descriptor, m memory, a []uint64) error {
	return s.FS.Mkdir(dir.node, m.path(a[1:]))
}

func remove(isDir bool) descriptorCall {
	return func(s *System, dir *descriptor, m memory, a []uint64) error {
		return s.FS.Remove(dir.node, m.path(a[1:]), isDir)
	}
}

func rename(s *System, dir *descriptor, m memory, a []uint64) error {
	return onFolder(func(_ *System, to *descriptor, _ memory, b []uint64) error {
		return s.FS.Rename(dir.node, m.path(a[1:]), to.node, m.path(b[1:]))
	})(s, m, a[3:])
}

func readLink(s *System, dir *descriptor, m memory, a []uint64) error {
	if _, err := s.FS.Lookup(dir.node, m.path(a[1:])); err != nil {
		return err
	}
	target, ok := s.FS.Link(dir.node, m.path(a[1:]))
	if !ok {
		return syscall.EINVAL
	}
	m.put32(a[5], copy(m.at(a[3], a[4]), target))
	return nil
}

// maxListed bounds the names that all open folders hold between them, in the host's memory.
const maxListed = 1 << 20

func (s *System) listed() (names int) {
	for _, d := range s.descriptors {
		if d != nil {
			names += len(d.listing)
		}
	}
	return names
}

func readDir(s *System, dir *descriptor, m memory, a []uint64) error {
	if a[3] == 0 || dir.listing == nil {
		names, err := dir.node.ListAsMade()
		if err != nil {
			return err
		}
		if dir.listing = nil; s.listed()+len(names) > maxListed {
			s.lacks("more open folders")
			return syscall.EMFILE
		}
		dir.listing = append([]string{".", ".."}, names...)
	}
	out, used := m.at(a[1], a[2]), 0
	for i := a[3]; i < uint64(len(dir.listing)) && used < len(out); i++ {
		name := dir.listing[i]
		node, err := s.FS.Lookup(dir.node, name)
		if err != nil {
			continue // It was removed since the listing began.
		}
		entry := order.AppendUint64(order.AppendUint64(nil, i+1), node.Inode+1)
		entry = order.AppendUint32(order.AppendUint32(entry, uint32(len(name))), uint32(fileType(node)))
		used += copy(out[used:], append(entry, name...))
	}
	m.put32(a[4], used)
	return nil
}

func fileType(node *memfs.Node) byte {
	const unknown, characterDevice, directory, regular = 0, 2, 3, 4
	switch {
	case node == nil:
		return unknown
	case node.IsDevice():
		return characterDevice
	case node.IsDir():
		return directory
	}
	return regular
}

func stat(node *memfs.Node, out []byte) {
	clear(out)
	out[16], out[24] = fileType(node), 1
	if node != nil {
		order.PutUint64(out[8:], node.Inode+1)
		order.PutUint64(out[32:], uint64(len(node.Bytes())))
		for _, at := range []int{40, 48, 56} {
			order.PutUint64(out[at:], uint64(node.Modified.UnixNano()))
		}
	}
}

func statDescriptor(_ *System, d *descriptor, m memory, a []uint64) error {
	stat(d.node, m.at(a[1], 64))
	return nil
}

func statPath(s *System, dir *descriptor, m memory, a []uint64) error {
	node, err := s.FS.Lookup(dir.node, m.path(a[2:]))
	if err != nil {
		return err
	}
	const follow, symbolicLink = 1, 7
	out := m.at(a[4], 64)
	stat(node, out)
	if a[1]&follow == 0 {
		if _, ok := s.FS.Link(dir.node, m.path(a[2:])); ok {
			out[16] = symbolicLink
		}
	}
	return nil
}

func (s *System) touch(node *memfs.Node, modified, flags uint64) {
	const given, present = 1 << 2, 1 << 3
	switch {
	case node == nil:
	case flags&given != 0:
		node.Modified = time.Unix(0, int64(modified))
	case flags&present != 0:
		node.Modified = s.Now()
	}
}

func touchDescriptor(s *System, d *descriptor, _ memory, a []uint64) error {
	s.touch(d.node, a[2], a[3])
	return nil
}

func touchPath(s *System, dir *descriptor, m memory, a []uint64) error {
	node, err := s.FS.Lookup(dir.node, m.path(a[2:]))
	s.touch(node, a[5], a[6])
	return err
}
