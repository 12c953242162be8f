package main

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"
	"unsafe"
)

// socket is a TCP connection whose reader sleeps in the kernel, as a client written in C does. Go's own connections
// wait in its poller, which costs each reply a failed read, an epoll_wait and often the waking of a second thread.
type socket struct {
	*os.File
	fd     uintptr
	server net.Addr
}

// replyTimeout bounds each read and write.
const replyTimeout = 5 * time.Minute

// dial connects to an IPv4 address and port.
func dial(address string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	s, timeout := socket{os.NewFile(uintptr(fd), address), uintptr(fd), net.TCPAddrFromAddrPort(to)}, syscall.NsecToTimeval(int64(replyTimeout))
	// The timeouts come last: with one set, a signal would break off connect.
	err = errors.Join(
		syscall.Connect(fd, &syscall.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}),
		syscall.SetsockoptInt(fd, syscall.IPPROTO_TCP, syscall.TCP_NODELAY, 1),
		syscall.SetsockoptTimeval(fd, syscall.SOL_SOCKET, syscall.SO_RCVTIMEO, &timeout),
		syscall.SetsockoptTimeval(fd, syscall.SOL_SOCKET, syscall.SO_SNDTIMEO, &timeout))
	if err != nil {
		_ = s.Close()
		return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: s.server, Err: err}
	}
	return s, nil
}

func (socket) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (s socket) RemoteAddr() net.Addr           { return s.server }
func (socket) SetDeadline(time.Time) error      { return nil }
func (socket) SetReadDeadline(time.Time) error  { return nil }
func (socket) SetWriteDeadline(time.Time) error { return nil }

// Read first waits without telling Go's scheduler, whose monitor would otherwise wake several times for each reply.
// The signal by which Go takes a processor back ends that wait, and an ordinary read does the rest.
func (s socket) Read(p []byte) (int, error) {
	n, _, errno := syscall.RawSyscall(syscall.SYS_READ, s.fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
	if errno == 0 && n > 0 {
		return int(n), nil
	}
	return s.File.Read(p)
}
