package agent

import (
	"errors"
	"io"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An ordinary system call wakes Go's monitor thread, which then polls every 20 µs
// for as long as the agent is busy. Under gVisor that is a third of a short cell's
// cost. So short calls that can't block are made behind the runtime's back.

// maxQuiet reads in a row, and the next is an ordinary one: only the monitor can take the thread from a busy reader.
const maxQuiet = 8

// quietly reads or writes a descriptor that doesn't block.
func quietly(call, fd uintptr, p []byte) (int, error) {
	for {
		n, _, errno := unix.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
		if errno == 0 {
			return int(n), nil
		} else if errno != unix.EINTR {
			return 0, errno
		}
	}
}

// streak counts the reads since one last had to wait.
type streak int

func (s *streak) read(fd uintptr, p []byte) (n int, err error) {
	if *s++; *s <= maxQuiet {
		n, err = quietly(unix.SYS_READ, fd, p)
	} else {
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			n, err = unix.Read(int(fd), p)
		}
	}
	if err != nil {
		*s, n = 0, 0
	}
	return n, err
}

// quietFile is a file that doesn't block, with one reader.
type quietFile struct {
	*os.File
	raw    syscall.RawConn
	streak streak
}

func newQuietFile(f *os.File) *quietFile {
	raw, _ := f.SyscallConn() // This fails only for a nil file.
	return &quietFile{File: f, raw: raw}
}

func (q *quietFile) Read(p []byte) (n int, err error) {
	if waitErr := q.raw.Read(func(fd uintptr) bool {
		n, err = q.streak.read(fd, p)
		return !errors.Is(err, unix.EAGAIN)
	}); waitErr != nil {
		return 0, waitErr
	}
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

// Write may be called by one goroutine at a time.
func (q *quietFile) Write(p []byte) (n int, err error) {
	if len(p) < shortRead {
		_ = q.raw.Control(func(fd uintptr) { n, _ = quietly(unix.SYS_WRITE, fd, p) })
	}
	if n == len(p) {
		return n, nil
	}
	more, err := q.File.Write(p[n:])
	return n + more, err
}
