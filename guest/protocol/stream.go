package protocol

import (
	"cmp"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

var (
	// ErrAborted means that a stream was broken off, so what came over it may be only a part.
	ErrAborted = errors.New("the stream was broken off")
	// ErrUnread is a write's error once the other end has closed the stream. Its answer can still be read.
	ErrUnread = errors.New("the stream's other end has stopped reading")
)

// Stream is a net.Conn in a Tunnel. However it ends, the reader first gets all
// that had arrived. It then gets io.EOF only if the other end called CloseWrite or Close.
type Stream struct {
	tunnel *Tunnel
	id     uint32
	done   chan struct{}

	// reading lets one Read or WriteTo at a time use unread, a part of taken. It comes before the tunnel's mu.
	reading       sync.Mutex
	taken, unread []byte
	writing       sync.Mutex

	// The tunnel's mu guards the rest.
	arrived  []byte
	readable sync.Cond
	// The peer may still send allowed bytes, out of window. owed have been read since it last got credit.
	window, allowed, owed int
	// credit is what this end may still send.
	credit            int
	readErr, writeErr error
	closed            bool
	readBy, writeBy   deadline
}

func (t *Tunnel) addLocked(id uint32) *Stream {
	s := &Stream{tunnel: t, id: id, done: make(chan struct{}), window: firstWindow, allowed: firstWindow, credit: firstWindow}
	s.readable.L = &t.mu
	t.streams[id] = s
	return s
}

func (s *Stream) queueLocked(kind Kind, payload []byte) {
	t := s.tunnel
	t.queue = appendFrame(t.queue, Frame{Call: uint64(t.options.ID)<<32 | uint64(s.id), Kind: kind, Payload: payload})
	t.queued.Signal()
}

// liveLocked is true while the peer still knows the stream.
func (s *Stream) liveLocked() bool { return s.tunnel.streams[s.id] == s }

// Write waits while the other end isn't reading. It holds up no other stream.
func (s *Stream) Write(p []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	t := s.tunnel
	t.mu.Lock()
	defer t.mu.Unlock()
	for sent := 0; ; {
		if err := cmp.Or(s.writeErr, s.writeBy.err); err != nil || sent == len(p) {
			return sent, err
		}
		n := min(len(p)-sent, s.credit, MaxPayload)
		if n == 0 || len(t.queue) >= batch {
			t.room.Wait()
			continue
		}
		s.queueLocked(KindData, p[sent:sent+n])
		s.credit -= n
		sent += n
	}
}

// CloseWrite tells the other end that all has been sent.
func (s *Stream) CloseWrite() error {
	s.tunnel.mu.Lock()
	defer s.tunnel.mu.Unlock()
	if s.writeErr != nil {
		return s.writeErr
	}
	s.queueLocked(KindEnd, nil)
	s.writeErr = net.ErrClosed
	s.tunnel.room.Broadcast()
	return nil
}

// Close ends the stream cleanly: the other end reads what was written, and then io.EOF. It never waits.
func (s *Stream) Close() error {
	s.tunnel.mu.Lock()
	defer s.tunnel.mu.Unlock()
	s.closeLocked(KindClose)
	return nil
}

// Abort is Close, but the other end reads ErrAborted in place of io.EOF. Whichever is called first counts.
func (s *Stream) Abort() {
	s.tunnel.mu.Lock()
	defer s.tunnel.mu.Unlock()
	s.closeLocked(KindAbort)
}

// Done is closed once either end has closed or aborted the stream, or the tunnel has ended.
func (s *Stream) Done() <-chan struct{} { return s.done }

func (s *Stream) closeLocked(how Kind) {
	if s.closed {
		return
	}
	if s.liveLocked() {
		s.queueLocked(how, nil)
	}
	s.cutLocked(net.ErrClosed)
	s.closed, s.arrived = true, nil
	s.tunnel.grown -= s.window - firstWindow
	s.readBy.stop()
	s.writeBy.stop()
}

// cutLocked ends both directions, where they haven't ended yet.
func (s *Stream) cutLocked(why error) {
	if !s.liveLocked() {
		return
	}
	delete(s.tunnel.streams, s.id)
	s.endInputLocked(why)
	s.writeErr = cmp.Or(s.writeErr, why)
	s.tunnel.room.Broadcast()
	close(s.done)
}

// endInputLocked sets what follows the last byte. A nil why is a clean end.
func (s *Stream) endInputLocked(why error) {
	s.readErr = cmp.Or(s.readErr, why, io.EOF)
	s.readable.Broadcast()
}

// SetDeadline is net.Conn's.
func (s *Stream) SetDeadline(at time.Time) error {
	return errors.Join(s.SetReadDeadline(at), s.SetWriteDeadline(at))
}

// SetReadDeadline is net.Conn's.
func (s *Stream) SetReadDeadline(at time.Time) error {
	return s.setDeadline(&s.readBy, at, &s.readable)
}

// SetWriteDeadline is net.Conn's.
func (s *Stream) SetWriteDeadline(at time.Time) error {
	return s.setDeadline(&s.writeBy, at, &s.tunnel.room)
}

// LocalAddr is net.Conn's. All streams have the same.
func (s *Stream) LocalAddr() net.Addr { return &net.UnixAddr{Net: "tunnel", Name: "sandbox"} }

// RemoteAddr is net.Conn's.
func (s *Stream) RemoteAddr() net.Addr { return s.LocalAddr() }
