package protocol

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
)

// Service says what a stream is for.
type Service byte

// The host opens streams for all of these but ServiceProxy.
const (
	ServiceCell Service = iota + 1
	ServiceFiles
	ServiceProcess
	// ServiceWire carries Wire, and is answered with a Failure or a clean end.
	ServiceWire
	// ServiceMount carries Mount and a tar archive, and is answered in the same way.
	ServiceMount
	// ServiceProxy is one connection from a program to its proxy.
	ServiceProxy
	// ServiceMemory is answered with Memory.
	ServiceMemory
)

// The frames of a stream. Their call number is the tunnel's id, then the stream's.
const (
	// KindOpen carries a Service.
	KindOpen Kind = iota + 128
	KindData
	// KindCredit carries how many more bytes the other end may send.
	KindCredit
	// KindEnd says that all has been sent.
	KindEnd
	// KindClose says that too, and that nothing more will be read.
	KindClose
	// KindAbort says that the stream was broken off.
	KindAbort
)

const (
	// A stream may have firstWindow bytes unread. That grows by what is read, up
	// to fullWindow, while the tunnel's streams have grown by less than sharedGrowth.
	firstWindow  = 32 << 10
	fullWindow   = 1 << 20
	sharedGrowth = 16 << 20
	// Writers wait while batch bytes are queued. Other frames never wait, and so are bounded by maxQueued.
	batch     = 256 << 10
	maxQueued = 4 << 20
)

// TunnelOptions describes one end of a tunnel.
type TunnelOptions struct {
	// ID is the host's choice. It tells this connection's frames from an earlier one's.
	ID   uint32
	Host bool
	// Serve gets each stream that the other end opens, in a goroutine of its own.
	// If it leaves the stream open, that is aborted.
	Serve func(Service, *Stream)
	// MaxServed bounds the calls of Serve that are under way. Further streams are aborted.
	MaxServed int
}

// Tunnel carries streams over one connection, each with flow control of its
// own. It has no timers, and only Stream's Read and Write ever wait for the peer.
type Tunnel struct {
	options TunnelOptions
	out     *Writer

	// mu guards the streams' state too.
	mu      sync.Mutex
	streams map[uint32]*Stream
	lastID  uint32
	served  int
	grown   int
	// queue holds encoded frames, and sending is true while earlier ones are being written.
	queue   []byte
	sending bool
	// queued wakes the sender, and room those who wait for it or for credit.
	queued, room sync.Cond
	err          error
}

// NewTunnel sends on out until it is closed. The connection's reader must feed it with Take.
func NewTunnel(out *Writer, options TunnelOptions) *Tunnel {
	t := &Tunnel{options: options, out: out, streams: map[uint32]*Stream{}}
	t.queued.L, t.room.L = &t.mu, &t.mu
	if options.Host {
		t.lastID = 1 // Its streams are odd, and the agent's even.
	}
	go t.send()
	return t
}

// TunnelOf gives the id of the tunnel that a frame belongs to, if it belongs to one.
func TunnelOf(f Frame) (id uint32, ok bool) { return uint32(f.Call >> 32), f.Kind >= KindOpen }

// Owns says whether a frame is for Take. A nil tunnel owns none.
func (t *Tunnel) Owns(f Frame) bool {
	id, ok := TunnelOf(f)
	return ok && t != nil && id == t.options.ID
}

// Open starts a stream, with no round trip.
func (t *Tunnel) Open(service Service) (*Stream, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err != nil {
		return nil, t.err
	}
	for t.lastID += 2; t.streams[t.lastID] != nil; {
		t.lastID += 2
	}
	s := t.addLocked(t.lastID)
	s.queueLocked(KindOpen, []byte{byte(service)})
	return s, nil
}

// Take handles a frame without waiting. After an error the peer can't be trusted with the connection.
func (t *Tunnel) Take(f Frame) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	id := uint32(f.Call)
	s := t.streams[id]
	switch {
	case t.err != nil:
	case len(t.queue) > maxQueued:
		return errors.New("the peer keeps sending, and doesn't read")
	case f.Kind == KindOpen && s == nil && len(f.Payload) == 1 && id%2 != t.lastID%2:
		t.serveLocked(Service(f.Payload[0]), t.addLocked(id))
	case s == nil && f.Kind != KindOpen: // It was under way when this end closed the stream.
	case f.Kind == KindData:
		return s.receiveLocked(f.Payload)
	case f.Kind == KindCredit && len(f.Payload) == 4:
		s.credit = min(s.credit+int(binary.BigEndian.Uint32(f.Payload)), fullWindow)
		t.room.Broadcast()
	case f.Kind == KindEnd:
		s.endInputLocked(nil)
	case f.Kind == KindClose:
		s.endInputLocked(nil)
		s.cutLocked(ErrUnread)
	case f.Kind == KindAbort:
		s.cutLocked(ErrAborted)
	default:
		return fmt.Errorf("the peer sent a stream a bad frame of kind %d", f.Kind)
	}
	return nil
}

func (t *Tunnel) serveLocked(service Service, s *Stream) {
	if t.served >= t.options.MaxServed {
		s.closeLocked(KindAbort)
		return
	}
	t.served++
	go func() {
		t.options.Serve(service, s)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.served--
		s.closeLocked(KindAbort)
	}()
}

// send writes what is queued. The connection's reader notices a broken channel too, and closes the tunnel.
func (t *Tunnel) send() {
	var frames []byte
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.err == nil {
		if len(t.queue) == 0 {
			t.queued.Wait()
			continue
		}
		frames, t.queue, t.sending = t.queue, frames[:0], true
		t.room.Broadcast()
		t.mu.Unlock()
		t.out.encoded(frames)
		t.mu.Lock()
		t.sending = false
		t.room.Broadcast()
	}
}

// Quiet aborts every stream, and returns once nothing is left to send.
func (t *Tunnel) Quiet() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.streams {
		s.queueLocked(KindAbort, nil)
		s.cutLocked(ErrAborted)
	}
	for t.err == nil && (t.sending || len(t.queue) > 0) {
		t.room.Wait()
	}
}

// Close fails every stream with why. What they have received can still be read.
func (t *Tunnel) Close(why error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err != nil {
		return
	}
	t.err, t.queue = why, nil
	for _, s := range t.streams {
		s.cutLocked(why)
	}
	t.queued.Signal()
	t.room.Broadcast()
}
