package egress

import (
	"bufio"
	"bytes"
	"errors"
	"net"
	"sync"
)

const (
	// maxHeadBytes bounds a request's or a reply's first line and headers together.
	maxHeadBytes = 64 << 10
	copyBytes    = 256 << 10
)

var (
	errLongHead = errors.New("the headers are too long")

	buffers = sync.Pool{New: func() any { return new([copyBytes]byte) }}
)

// stream is a connection whose next bytes can be looked at before they are taken.
type stream struct {
	net.Conn
	in *bufio.Reader
	// stirred is closed once there is something to read, or an error. Until then, listen's goroutine has in.
	stirred chan struct{}
}

func newStream(conn net.Conn) *stream {
	s := &stream{Conn: conn, in: bufio.NewReaderSize(conn, maxHeadBytes), stirred: make(chan struct{})}
	close(s.stirred)
	return s
}

// listen waits for the next byte in the background. It calls ended, if set, should the stream end first.
func (s *stream) listen(ended func()) {
	in, stirred := s.reader(), make(chan struct{})
	s.stirred = stirred
	go func() {
		defer close(stirred)
		if _, err := in.Peek(1); err != nil && ended != nil {
			ended()
		}
	}()
}

// quiet reports whether listen is still waiting.
func (s *stream) quiet() bool {
	select {
	case <-s.stirred:
		return false
	default:
		return true
	}
}

func (s *stream) reader() *bufio.Reader {
	<-s.stirred
	return s.in
}

func (s *stream) Read(p []byte) (int, error) { return s.reader().Read(p) }

func (s *stream) CloseWrite() error { return closeWrite(s.Conn) }

// peek returns all that has arrived, once that is more than seen bytes.
func (s *stream) peek(seen int) ([]byte, error) {
	in := s.reader()
	if _, err := in.Peek(seen + 1); err != nil {
		return nil, err
	}
	return in.Peek(in.Buffered())
}

// peekHead returns an HTTP message up to its empty line. Parsers that read it afterwards are thereby bounded.
func (s *stream) peekHead() ([]byte, error) {
	for seen, line := 0, 0; seen < maxHeadBytes; {
		data, err := s.peek(seen)
		if err != nil {
			return nil, err
		}
		for {
			i := bytes.IndexByte(data[seen:], '\n')
			if i < 0 {
				break
			}
			if seen += i + 1; seen-line == 1 || seen-line == 2 && data[line] == '\r' {
				return data[:seen], nil
			}
			line = seen
		}
		seen = len(data)
	}
	return nil, errLongHead
}

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.Join(errors.ErrUnsupported, conn.Close())
}
