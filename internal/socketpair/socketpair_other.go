//go:build !linux

package socketpair

import "syscall"

// Descriptors returns the two ends of a stream, which close on exec.
func Descriptors() ([2]int, error) {
	// A worker that was forked before they are marked would hold another tenant's channel.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	return fds, err
}
