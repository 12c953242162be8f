// Package jsonlines streams values as JSON Lines, in few writes and with no long silence.
package jsonlines

import (
	"bytes"
	"io"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	// linger is how long a line waits for others to share its write.
	linger = 2 * time.Millisecond
	// fullBytes are written at once.
	fullBytes = 64 << 10
	// heartbeat becomes part of the next line, which is still JSON. An empty line wouldn't be.
	heartbeat = ' '
)

// Writer is safe for concurrent use.
type Writer struct {
	to      io.Writer
	format  json.Options
	silence time.Duration
	failed  func()

	mu      sync.Mutex
	pending bytes.Buffer
	timer   *time.Timer
	wrote   time.Time
	closed  bool
	err     error
}

// NewWriter makes a Writer that sends a heartbeat after each period of silence.
// At its first error it calls failed, and writes no more. It must be closed.
func NewWriter(to io.Writer, format json.Options, silence time.Duration, failed func()) *Writer {
	w := &Writer{to: to, format: format, silence: silence, failed: failed}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(silence, w.tick)
	return w
}

// Add sends a value as one line. It waits while the reader is behind.
func (w *Writer) Add(value any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return
	}
	if w.pending.Len() == 0 {
		w.timer.Reset(linger)
	}
	if w.err = json.MarshalWrite(&w.pending, value, w.format); w.err != nil {
		w.failed()
		return
	}
	if w.pending.WriteByte('\n'); w.pending.Len() >= fullBytes {
		w.flushLocked()
	}
}

func (w *Writer) tick() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return
	}
	// A tick for lines that have gone meanwhile finds none either.
	if w.pending.Len() == 0 && time.Since(w.wrote) >= w.silence {
		w.pending.WriteByte(heartbeat)
	}
	w.flushLocked()
}

func (w *Writer) flushLocked() {
	if w.err == nil && w.pending.Len() > 0 {
		if _, w.err = w.to.Write(w.pending.Bytes()); w.err != nil {
			w.failed()
		}
		w.wrote = time.Now()
	}
	if w.pending.Reset(); w.pending.Cap() > 4*fullBytes {
		w.pending = bytes.Buffer{}
	}
	w.timer.Reset(w.silence)
}

// Close writes what is left, and returns the first error.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.flushLocked()
	w.closed = true
	w.timer.Stop()
	return w.err
}
