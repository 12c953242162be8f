package protocol

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

func (s *Stream) receiveLocked(p []byte) error {
	if len(p) > s.allowed || s.readErr != nil {
		return errors.New("the peer sent a stream more than it was allowed to")
	}
	s.allowed -= len(p)
	s.arrived = append(s.arrived, p...)
	s.readable.Broadcast()
	return nil
}

// Read is net.Conn's.
func (s *Stream) Read(p []byte) (int, error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	if err := s.await(); err != nil {
		return 0, err
	}
	n := copy(p, s.unread)
	s.consume(n)
	return n, nil
}

// WriteTo hands w all that has arrived at once, which saves a copy and many system calls.
func (s *Stream) WriteTo(w io.Writer) (total int64, _ error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	for {
		if err := s.await(); errors.Is(err, io.EOF) {
			return total, nil
		} else if err != nil {
			return total, err
		}
		// Credit goes out between the parts, so that the peer needn't stop.
		n, err := w.Write(s.unread[:min(len(s.unread), fullWindow/2)])
		s.consume(n)
		if total += int64(n); err != nil {
			return total, err
		}
	}
}

// await returns once there are unread bytes, or with the reason why there won't be.
func (s *Stream) await() error {
	s.tunnel.mu.Lock()
	defer s.tunnel.mu.Unlock()
	for {
		switch {
		case s.closed:
			return net.ErrClosed
		case s.readBy.err != nil:
			return s.readBy.err
		case len(s.unread) > 0:
			return nil
		case len(s.arrived) > 0:
			s.taken, s.arrived = s.arrived, s.taken[:0]
			s.unread = s.taken
		case s.readErr != nil:
			return s.readErr
		default:
			s.readable.Wait()
		}
	}
}

// consume counts n bytes as read, and lets the peer send more once half of the window has been.
func (s *Stream) consume(n int) {
	s.unread = s.unread[n:]
	t := s.tunnel
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.owed += n; s.owed < s.window/2 || s.readErr != nil {
		return
	}
	growth := min(s.owed, fullWindow-s.window, sharedGrowth-t.grown)
	s.queueLocked(KindCredit, binary.BigEndian.AppendUint32(nil, uint32(s.owed+growth)))
	t.grown += growth
	s.window += growth
	s.allowed += s.owed + growth
	s.owed = 0
}

// deadline has an err once its time has passed.
type deadline struct {
	timer *time.Timer
	err   error
}

func (d *deadline) stop() {
	if d.timer != nil {
		d.timer.Stop()
	}
	*d = deadline{}
}

func (s *Stream) setDeadline(d *deadline, at time.Time, waiters *sync.Cond) error {
	s.tunnel.mu.Lock()
	defer s.tunnel.mu.Unlock()
	if s.closed {
		return net.ErrClosed
	}
	d.stop()
	pass := func() {
		d.err = os.ErrDeadlineExceeded
		waiters.Broadcast()
	}
	switch wait := time.Until(at); {
	case at.IsZero():
	case wait <= 0:
		pass()
	default:
		var timer *time.Timer
		timer = time.AfterFunc(wait, func() {
			s.tunnel.mu.Lock()
			defer s.tunnel.mu.Unlock()
			if d.timer == timer {
				pass()
			}
		})
		d.timer = timer
	}
	return nil
}
