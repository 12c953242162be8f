//go:build !linux

package confine

import "golang.org/x/sys/unix"

// Shortfall says what Apply and AllowMemory leave undone on this system.
const Shortfall = "only Linux filters a worker's system calls and caps all its memory, so here wazero is the one wall; use this host for development"

// Apply keeps this process from opening a file or a socket, forking, and
// dumping core. It can still delete files, send signals and become another program.
func Apply(bool) error {
	return forbid(unix.RLIMIT_CORE, unix.RLIMIT_NOFILE, unix.RLIMIT_NPROC)
}

// CapMemory ends this process soon after it holds more than size.
func CapMemory(size uint64) error {
	go exitAbove(size)
	return nil
}

// AllowMemory does nothing, as only Linux lets one process limit another.
func AllowMemory(int, uint64) error { return nil }
