// Package socketpair makes the channels between this process and its children.
package socketpair

import (
	"errors"
	"net"
	"os"
)

// End is this process's end of a pair.
type End struct{ *net.UnixConn }

// New returns the two ends of a stream. theirs is for a child to inherit, and the caller closes both.
func New() (ours End, theirs *os.File, err error) {
	fds, err := Descriptors()
	if err != nil {
		return End{}, nil, os.NewSyscallError("socketpair", err)
	}
	file, theirs := os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return End{}, nil, errors.Join(err, theirs.Close())
	}
	return End{conn.(*net.UnixConn)}, theirs, nil
}

// Lend returns a duplicate, which can be closed without the child seeing the stream end.
func (e End) Lend() (net.Conn, error) {
	file, err := e.File()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return net.FileConn(file)
}
