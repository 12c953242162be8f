package protocol

import (
	"encoding/json"
	"errors"
	"io"
	"sync"
)

// Writer sends messages, gathering small ones into one write. It is safe for
// concurrent use, by one goroutine for each call and kind. After an error it
// drops everything, and Flush keeps returning that error.
type Writer struct {
	mu      sync.Mutex
	out     io.Writer
	pending []byte
	err     error
}

// NewWriter writes frames to w.
func NewWriter(w io.Writer) *Writer { return &Writer{out: w} }

// Bytes queues a message of any length. Other calls' frames may pass between its own.
func (w *Writer) Bytes(call uint64, kind Kind, p []byte) {
	for more := true; more; {
		n := min(len(p), MaxPayload)
		more = n < len(p)
		w.Frame(Frame{Call: call, Kind: kind, More: more, Payload: p[:n]})
		p = p[n:]
	}
}

// JSON queues one of this package's messages.
func (w *Writer) JSON(call uint64, kind Kind, message any) {
	p, err := json.Marshal(message)
	if err != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.err = errors.Join(w.err, err)
		return
	}
	w.Bytes(call, kind, p)
}

// Frame queues one frame, whose payload is at most MaxPayload.
func (w *Writer) Frame(f Frame) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pending = appendFrame(w.pending, f); len(w.pending) >= MaxPayload {
		w.flushLocked()
	}
}

// Flush writes what is queued.
func (w *Writer) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.flushLocked()
	return w.err
}

// encoded writes frames that appendFrame has made.
func (w *Writer) encoded(frames []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		_, w.err = w.out.Write(frames)
	}
}

func (w *Writer) flushLocked() {
	if w.err == nil && len(w.pending) > 0 {
		_, w.err = w.out.Write(w.pending)
	}
	w.pending = w.pending[:0]
}

// ErrTooLong means that a message passed MaxMessage.
var ErrTooLong = errors.New("a message is too long")

// Joiner puts one message at a time back together.
type Joiner struct{ parts []byte }

// Add takes a frame. With the message's last, it returns the message and true.
func (j *Joiner) Add(f Frame) ([]byte, bool, error) {
	if len(j.parts)+len(f.Payload) > MaxMessage {
		return nil, false, ErrTooLong
	}
	if j.parts = append(j.parts, f.Payload...); f.More {
		return nil, false, nil
	}
	whole := j.parts
	j.parts = nil
	return whole, true, nil
}
