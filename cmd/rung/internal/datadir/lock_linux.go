package datadir

import (
	"os"

	"golang.org/x/sys/unix"
)

const testLock = unix.F_OFD_GETLK

// lock takes a lock that, unlike flock's, others can test without taking it.
func lock(f *os.File) error {
	return unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
}
