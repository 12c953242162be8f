package gateway

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"
	"syscall"
)

// recordBytes is the most that one TLS record carries.
const recordBytes = 16 << 10

// secureSocket is a TLS connection that does what the gateway expects of a plain
// one: a write can go on after its deadline, and the client's leaving can be watched for.
type secureSocket struct {
	*tls.Conn
	server *Server
	wire   *tlsWire
	shaken func() error
	// ahead is what the watch has read.
	ahead []byte
}

func (s *Server) secure(socket net.Conn) *secureSocket {
	wire := &tlsWire{Conn: socket}
	secure := &secureSocket{Conn: tls.Server(wire, s.tls), server: s, wire: wire}
	secure.shaken = sync.OnceValue(secure.handshake)
	return secure
}

func (s *secureSocket) Read(p []byte) (int, error) {
	if err := s.shaken(); err != nil {
		return 0, err
	}
	return readAfter(&s.ahead, s.Conn, p)
}

func readAfter(ahead *[]byte, conn net.Conn, p []byte) (int, error) {
	if len(*ahead) == 0 {
		return conn.Read(p)
	}
	n := copy(p, *ahead)
	*ahead = (*ahead)[n:]
	return n, nil
}

// Write counts a record that a deadline interrupted as written. The next Write, even an empty one, finishes it.
func (s *secureSocket) Write(p []byte) (sent int, err error) {
	for {
		if err := s.wire.flush(); err != nil || sent == len(p) {
			return sent, err
		}
		n, err := s.Conn.Write(p[sent:min(sent+recordBytes, len(p))])
		if sent += n; err != nil {
			return sent, err
		}
	}
}

func (s *secureSocket) CloseWrite() error {
	return errors.Join(s.Conn.CloseWrite(), closeWrite(s.wire.Conn))
}

// Close takes no leave of a client that has stopped reading.
func (s *secureSocket) Close() error {
	if s.wire.stalled() {
		return s.wire.Close()
	}
	return s.Conn.Close()
}

// bare is the socket under a connection's TLS, or else the connection.
func bare(conn net.Conn) net.Conn {
	if s, ok := conn.(*secureSocket); ok {
		return s.wire.Conn
	}
	return conn
}

// tlsWire is the socket as crypto/tls sees it. That gives up for good after a
// write has timed out, so the wire hides the timeout and keeps what is unsent.
type tlsWire struct {
	net.Conn
	// ahead is the byte that told TLS from plain HTTP.
	ahead []byte

	mu     sync.Mutex
	unsent []byte
}

func (w *tlsWire) Read(p []byte) (int, error) { return readAfter(&w.ahead, w.Conn, p) }

func (w *tlsWire) Write(p []byte) (n int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.unsent) == 0 {
		if n, err = w.Conn.Write(p); !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
	}
	// Only a client that keeps asking for new keys, and never reads, gets this far behind.
	if len(w.unsent) > paceBytes {
		return 0, os.ErrDeadlineExceeded
	}
	w.unsent = append(w.unsent, p[n:]...)
	return len(p), nil
}

func (w *tlsWire) flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.unsent) == 0 {
		return nil
	}
	n, err := w.Conn.Write(w.unsent)
	w.unsent = w.unsent[n:]
	return err
}

// stalled is true during a write, and after one that didn't finish.
func (w *tlsWire) stalled() bool {
	if !w.mu.TryLock() {
		return true
	}
	defer w.mu.Unlock()
	return len(w.unsent) > 0
}

// watchable is a connection as the watch takes it.
func watchable(conn net.Conn) net.Conn {
	if s, ok := conn.(*secureSocket); ok {
		return &tlsWatch{Conn: s.wire.Conn, secure: s}
	}
	return conn
}

// tlsWatch also sees a client leave that says so in TLS and keeps its socket
// open for the answer, as Python's asyncio does.
type tlsWatch struct {
	net.Conn
	secure *secureSocket
}

func (w *tlsWatch) SyscallConn() (syscall.RawConn, error) {
	socket, ok := w.Conn.(syscall.Conn)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	raw, err := socket.SyscallConn()
	return tlsRawWatch{raw, w.secure}, err
}

type tlsRawWatch struct {
	syscall.RawConn
	secure *secureSocket
}

// Read gives nil once the client has gone. After a pipelined request has begun, only the socket's state tells.
func (w tlsRawWatch) Read(hungUp func(fd uintptr) bool) error {
	if s := w.secure; len(s.ahead) == 0 {
		next := make([]byte, 1)
		n, err := s.Conn.Read(next)
		if s.ahead = next[:n]; errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		} else if err != nil {
			return nil
		}
	}
	return w.RawConn.Read(hungUp)
}
