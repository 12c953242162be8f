package socketpair

import "syscall"

// Descriptors returns the two ends of a stream, which close on exec.
func Descriptors() ([2]int, error) {
	return syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
}
