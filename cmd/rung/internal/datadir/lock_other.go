//go:build !linux

package datadir

import (
	"os"

	"golang.org/x/sys/unix"
)

// On macOS the two kinds of lock are one, so fcntl can test flock's without taking it.
const testLock = unix.F_GETLK

func lock(f *os.File) error { return unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) }
