//go:build !linux

package worker

import (
	"time"

	"golang.org/x/sys/unix"
)

// await reports whether there is something to read, waiting at most d. It may
// return early. Unlike poll, select works in a process that may open nothing.
func (socket) await(d time.Duration) bool {
	var readable unix.FdSet
	readable.Set(0)
	timeout := unix.NsecToTimeval(int64(min(d, time.Hour)))
	n, err := unix.Select(1, &readable, nil, nil, &timeout)
	return err == nil && n > 0
}

// transfer reads or writes through libc, as macOS requires.
func (socket) transfer(call uintptr, p []byte) (int, error) {
	do := unix.Write
	if call == unix.SYS_READ {
		do = unix.Read
	}
	n, err := do(0, p)
	return max(n, 0), err
}
