//go:build !linux

package gateway

import "golang.org/x/sys/unix"

// macOS adds POLLHUP to POLLIN once the peer has stopped sending.
const pollHangUp = unix.POLLIN
