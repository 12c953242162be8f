package gateway

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/rung/rung/tenants"
)

// pacedSocket writes for as long as the client keeps pace, and no deadline has passed.
type pacedSocket struct {
	net.Conn
	// patience, unless it is zero, stands in for the usual one.
	patience time.Duration

	mu sync.Mutex
	// deadline is the adapter's, and due the pace's. The earlier one holds.
	deadline, due time.Time
}

func (s *pacedSocket) Write(p []byte) (int, error) {
	for sent := 0; ; {
		if err := s.move(&s.due, time.Now().Add(max(s.patience, patience))); err != nil {
			return sent, err
		}
		n, err := s.Conn.Write(p[sent:])
		if sent += n; n < paceBytes || !errors.Is(err, os.ErrDeadlineExceeded) {
			return sent, err
		}
	}
}

func (s *pacedSocket) SetWriteDeadline(t time.Time) error { return s.move(&s.deadline, t) }

func (s *pacedSocket) move(which *time.Time, to time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if *which = to; !s.deadline.IsZero() && s.deadline.Before(s.due) {
		return s.Conn.SetWriteDeadline(s.deadline)
	}
	return s.Conn.SetWriteDeadline(s.due)
}

// hijacked is a connection that an adapter has taken. Its request stays in flight until it is closed.
type hijacked struct {
	*pacedSocket
	conn   *conn
	once   sync.Once
	closed chan struct{}
}

// Hijack sends the head, if a status was set. What the client sent after its
// request without waiting for that is lost, which no WebSocket client does.
func (w *bridgeReply) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.status != 0 {
		w.sendLocked(nil, false)
	}
	if w.err != nil {
		return nil, nil, w.err
	}
	w.body.stop()
	h := &hijacked{pacedSocket: &w.socket, conn: w.conn, closed: make(chan struct{})}
	w.taken, w.err = h, http.ErrHijacked
	return h, bufio.NewReadWriter(bufio.NewReader(h), bufio.NewWriter(h)), h.SetReadDeadline(time.Time{})
}

func (h *hijacked) SetReadDeadline(t time.Time) error { return h.conn.SetReadDeadline(t) }

func (h *hijacked) SetDeadline(t time.Time) error {
	return errors.Join(h.SetReadDeadline(t), h.SetWriteDeadline(t))
}

// Close ends the request's context too.
func (h *hijacked) Close() error {
	h.once.Do(func() { close(h.closed) })
	h.conn.cancel()
	return h.Conn.Close()
}

func (h *hijacked) wait(working context.Context) {
	select {
	case <-h.closed:
	case <-working.Done():
	}
}

// hold is compat.Service's Hold. Each message counts as a body of its own, as it arrives.
func (s *Server) hold(caller *tenants.Caller, message io.Reader) (data []byte, release func(), err error) {
	e := &exchange{caller: caller}
	release = func() { s.bodies.release(e) }
	for {
		data = slices.Grow(data, bytes.MinRead)
		n, err := message.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		if err = cmp.Or(s.bodies.take(e, int64(n)), err); err == io.EOF { //nolint:errorlint // A wrapped one is a connection that broke.
			return data, release, nil
		} else if err != nil {
			release()
			return nil, nil, err
		}
	}
}
