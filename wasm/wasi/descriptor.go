package wasi

import (
	"errors"
	"io"
	"syscall"

	"github.com/rung/rung/wasm/memfs"
)

const maxDescriptors = 1024

// descriptor is an open node, or with no node a standard stream.
type descriptor struct {
	node                        *memfs.Node
	stream                      int
	offset                      int64
	readable, writable, appends bool
	preopen                     string
	// listing is the folder as it was when a listing began.
	listing []string
}

// descriptorCall is a call whose first argument is an open descriptor.
type descriptorCall func(s *System, d *descriptor, m memory, a []uint64) error

func (s *System) descriptor(fd uint64) *descriptor {
	if fd >= uint64(len(s.descriptors)) {
		return nil
	}
	return s.descriptors[fd]
}

func onDescriptor(call descriptorCall) func(*System, memory, []uint64) error {
	return func(s *System, m memory, a []uint64) error {
		d := s.descriptor(a[0])
		if d == nil {
			return syscall.EBADF
		}
		return call(s, d, m, a)
	}
}

func nothing(*System, *descriptor, memory, []uint64) error { return nil }

func closeDescriptor(s *System, d *descriptor, _ memory, a []uint64) error {
	if d.node != nil {
		d.node.Close()
	}
	s.descriptors[a[0]] = nil
	return nil
}

func renumber(s *System, d *descriptor, m memory, a []uint64) error {
	if a[0] == a[1] {
		return nil
	}
	if err := onDescriptor(closeDescriptor)(s, m, a[1:]); err != nil {
		return err
	}
	s.descriptors[a[0]], s.descriptors[a[1]] = nil, d
	return nil
}

// The rights and the flag that mean something here.
const rightRead, rightWrite, allRights, flagAppend = 1 << 1, 1 << 6, 1<<30 - 1, 1

func describe(_ *System, d *descriptor, m memory, a []uint64) error {
	out := m.at(a[1], 24)
	clear(out)
	out[0] = fileType(d.node)
	if d.appends {
		out[2] = flagAppend
	}
	rights := uint64(allRights)
	if !d.readable {
		rights &^= rightRead
	}
	if !d.writable {
		rights &^= rightWrite
	}
	order.PutUint64(out[8:], rights)
	order.PutUint64(out[16:], allRights)
	return nil
}

func setFlags(_ *System, d *descriptor, _ memory, a []uint64) error {
	d.appends = a[1]&flagAppend != 0
	return nil
}

func describePreopen(_ *System, d *descriptor, m memory, a []uint64) error {
	if d.preopen == "" {
		return syscall.EBADF
	}
	m.put64(a[1], uint64(len(d.preopen))<<32)
	return nil
}

func namePreopen(_ *System, d *descriptor, m memory, a []uint64) error {
	copy(m.at(a[1], a[2]), d.preopen)
	return nil
}

func read(s *System, d *descriptor, m memory, a []uint64) error {
	if !d.readable {
		return syscall.EBADF
	}
	return transfer(d, m, a, func(p []byte) (int, error) {
		if d.node != nil {
			return d.node.ReadAt(p, d.offset)
		}
		n := copy(p, s.Stdin)
		s.Stdin = s.Stdin[n:]
		return n, nil
	})
}

func write(s *System, d *descriptor, m memory, a []uint64) error {
	if !d.writable {
		return syscall.EBADF
	}
	return transfer(d, m, a, func(p []byte) (int, error) {
		if d.node == nil {
			s.Host.Write(d.stream, p)
			return len(p), nil
		}
		if d.appends {
			d.offset = int64(len(d.node.Bytes()))
		}
		n, err := d.node.WriteAt(p, d.offset)
		return n, s.checkHole(d.node, d.offset, err)
	})
}

// checkHole passes on the error of making a file reach an offset. Linux takes no space for a hole, and memfs does.
func (s *System) checkHole(node *memfs.Node, offset int64, err error) error {
	if errors.Is(err, syscall.ENOSPC) && offset > int64(len(node.Bytes())) {
		s.lacks("sparse files")
	}
	return err
}

// transfer moves each buffer of an I/O vector in turn, and reports the total.
func transfer(d *descriptor, m memory, a []uint64, move func([]byte) (int, error)) error {
	total := 0
	for vector := m.at(a[1], a[2]*8); len(vector) > 0; vector = vector[8:] {
		buffer := m.at(uint64(order.Uint32(vector)), uint64(order.Uint32(vector[4:])))
		n, err := move(buffer)
		if err != nil && total == 0 {
			return err
		}
		total += n
		d.offset += int64(n)
		if n < len(buffer) {
			break
		}
	}
	m.put32(a[3], total)
	return nil
}

// atOffset turns read or write into pread or pwrite.
func atOffset(call descriptorCall) descriptorCall {
	return func(s *System, d *descriptor, m memory, a []uint64) error {
		if d.node == nil {
			return syscall.ESPIPE
		}
		moved := *d
		moved.offset = int64(a[3])
		return call(s, &moved, m, []uint64{a[0], a[1], a[2], a[4]})
	}
}

func seek(_ *System, d *descriptor, m memory, a []uint64) error {
	if d.node == nil {
		return syscall.ESPIPE
	}
	offset := int64(a[1])
	switch a[2] {
	case io.SeekCurrent:
		offset += d.offset
	case io.SeekEnd:
		offset += int64(len(d.node.Bytes()))
	}
	if offset < 0 || a[2] > io.SeekEnd {
		return syscall.EINVAL
	}
	d.offset = offset
	m.put64(a[3], uint64(offset))
	return nil
}

func tell(s *System, d *descriptor, m memory, a []uint64) error {
	return seek(s, d, m, []uint64{a[0], 0, io.SeekCurrent, a[1]})
}

func truncate(s *System, d *descriptor, _ memory, a []uint64) error {
	if d.node == nil || !d.writable {
		return syscall.EINVAL
	}
	return s.checkHole(d.node, int64(a[1]), d.node.Truncate(int64(a[1])))
}

func allocate(s *System, d *descriptor, m memory, a []uint64) error {
	if d.node != nil && a[1]+a[2] <= uint64(len(d.node.Bytes())) {
		return nil
	}
	return truncate(s, d, m, []uint64{a[0], a[1] + a[2]})
}
