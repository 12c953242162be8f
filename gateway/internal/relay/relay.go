// Package relay carries a reply that is made piece by piece, from the goroutine
// that makes it to the one that writes to the client. It knows no protocol.
package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime/debug"
	"sync"
	"time"

	"github.com/rung/rung/api"
)

// Stream describes a reply.
type Stream struct {
	ContentType string
	// Produce makes the pieces, in a goroutine that outlives the handler: it must
	// use nothing of the request that wasn't copied. ctx ends if the client goes.
	Produce func(ctx context.Context, out *Out) error
	// Heartbeat, which may be nil, is sent during silence, before the first piece too.
	Heartbeat []byte
	// Failure makes the last piece, of an error that comes once the reply has begun.
	Failure func(*api.Error) []byte
}

// Out is the producer's end of a Stream.
type Out struct {
	pieces chan []byte
	// gone is closed once nothing more will be written.
	gone chan struct{}

	mu     sync.Mutex
	header map[string]string
}

// Header sets a header of the reply, or of its refusal, unless those have been sent.
func (o *Out) Header(name, value string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.header[name] = value
}

// Send hands over a piece, which is flushed at once and mustn't be changed
// afterwards. It waits while the one before is being written.
func (o *Out) Send(piece []byte) error {
	select {
	case o.pieces <- piece:
		return nil
	case <-o.gone:
		return errGone
	}
}

var errGone = fmt.Errorf("the client stopped reading: %w", context.Canceled)

// Relay is the writer's end of a Stream. It belongs to one goroutine, which must Close it.
type Relay struct {
	stream  Stream
	out     Out
	silence time.Duration
	cancel  context.CancelFunc
	first   []byte

	// ended is closed once Produce has returned err.
	ended chan struct{}
	err   error
}

// Start runs the producer. A heartbeat follows each period of silence.
func Start(ctx context.Context, stream Stream, silence time.Duration) *Relay {
	r := &Relay{
		stream: stream, silence: silence, ended: make(chan struct{}),
		out: Out{pieces: make(chan []byte), gone: make(chan struct{}), header: map[string]string{}},
	}
	ctx, r.cancel = context.WithCancel(ctx)
	go func() {
		defer close(r.ended)
		defer func() {
			if cause := recover(); cause != nil {
				r.err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
		}()
		r.err = stream.Produce(ctx, &r.out)
	}()
	return r
}

// Begin waits for the first piece or heartbeat, and returns the headers. After
// an error nothing has been sent, so that the request can still be refused.
func (r *Relay) Begin() (header map[string]string, err error) {
	var more bool
	if r.first, more = r.next(); !more {
		err = r.takeErr()
	}
	r.out.mu.Lock()
	defer r.out.mu.Unlock()
	return maps.Clone(r.out.header), err
}

func (r *Relay) next() (piece []byte, more bool) {
	var beat <-chan time.Time
	if r.stream.Heartbeat != nil {
		timer := time.NewTimer(r.silence)
		defer timer.Stop()
		beat = timer.C
	}
	select {
	case piece := <-r.out.pieces:
		return piece, true
	case <-beat:
		return r.stream.Heartbeat, true
	case <-r.ended:
		return nil, false
	}
}

// takeErr gives the producer's error only once.
func (r *Relay) takeErr() (err error) {
	err, r.err = r.err, nil
	return err
}

// Copy writes each piece with one Write, until the producer has returned or w
// fails. judge says what the client may hear of the producer's error.
func (r *Relay) Copy(w io.Writer, judge func(error) *api.Error) error {
	for piece, more := r.first, true; more; piece, more = r.next() {
		r.first = nil
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	if err := r.takeErr(); err != nil {
		_, err = w.Write(r.stream.Failure(judge(err)))
		return err
	}
	return nil
}

// Close cancels the producer and waits for it. It returns a fault that no one has heard of.
func (r *Relay) Close() error {
	close(r.out.gone)
	r.cancel()
	<-r.ended
	if err := r.takeErr(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}
