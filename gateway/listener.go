package gateway

import (
	"errors"
	"net"
	"slices"
	"syscall"
	"time"
)

// maxConns bounds the open connections. More wait in the kernel's backlog.
const maxConns = 10_000

// listener hands fasthttp the gateway's own connections.
type listener struct {
	net.Listener
	server *Server
}

func (l *listener) Accept() (net.Conn, error) {
	s := l.server
	if s.conns.Acquire(s.working, 1) != nil {
		return nil, net.ErrClosed
	}
	for {
		socket, err := l.Listener.Accept()
		switch {
		case err == nil:
			return s.newConn(socket), nil
		case s.working.Err() != nil:
			err = net.ErrClosed
		case shortage(err):
			// fasthttp would stop serving for good.
			s.log.Warn("can't accept a connection just now", "error", err)
			time.Sleep(250 * time.Millisecond)
			continue
		}
		s.conns.Release(1)
		return nil, err
	}
}

func shortage(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return slices.Contains([]syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM}, errno)
}
