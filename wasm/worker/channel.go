package worker

import (
	"cmp"
	"errors"
	"io"
	"os"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/wasm/wasi"
	"github.com/rung/rung/wasm/wire"
	"golang.org/x/sys/unix"
)

const (
	// patience is how long output may wait to be sent, and a Stop to be noticed.
	patience = 2 * time.Millisecond
	// batchBytes of output are sent at once.
	batchBytes = 32 << 10
)

// socket is standard input, the worker's one way out. It is used without Go's
// poller, which would add a thread switch to each run.
type socket struct{}

func (s socket) Read(p []byte) (n int, err error) {
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		if s.await(patience) {
			n, err = s.transfer(unix.SYS_READ, p)
		} else {
			n, err = unix.Read(0, p) // The wait may be long, and the runtime's monitor should sleep through it.
		}
	}
	if n <= 0 {
		return 0, cmp.Or(err, io.EOF)
	}
	return n, nil
}

func (s socket) Write(p []byte) (sent int, err error) {
	for sent < len(p) {
		n, err := s.transfer(unix.SYS_WRITE, p[sent:])
		if err != nil && !errors.Is(err, unix.EINTR) {
			return sent, err
		}
		sent += n
	}
	return sent, nil
}

// channel is a run's wasi.Host: it sends the run's events, and listens for Stop.
type channel struct {
	conn *wire.Conn
	// eager sends each write at once, for a module that gives no later chance.
	eager bool

	// pending is output of one stream that isn't in a frame yet.
	pending []byte
	stream  wire.Kind
	checked time.Time
}

func (c *channel) Write(fd int, p []byte) {
	if stream := wire.Stdout + wire.Kind(fd-1); stream != c.stream {
		c.frame()
		c.stream = stream
	}
	for len(p) > 0 {
		n := min(len(p), batchBytes)
		c.pending, p = append(c.pending, p[:n]...), p[n:]
		if c.eager || len(c.pending)+c.conn.Queued() >= batchBytes {
			c.check(0)
		}
	}
}

func (c *channel) Result(bundle api.Bundle) {
	c.send(wire.Result, func(b []byte) []byte { return wire.AppendBundle(b, bundle) })
}

func (c *channel) Tick() {
	if time.Since(c.checked) >= patience {
		c.check(0)
	}
}

func (c *channel) Sleep(d time.Duration) {
	for until := time.Now().Add(d); d > 0; d = time.Until(until) {
		c.check(d)
	}
}

// check sends what is waiting, and ends the run if the host says anything within d: that can only be Stop.
func (c *channel) check(d time.Duration) {
	c.flush()
	c.checked = time.Now()
	if c.conn.Buffered() || (socket{}).await(d) {
		wasi.Abort(wasi.End{Killed: api.StatusCancelled})
	}
}

func (c *channel) frame() {
	if len(c.pending) > 0 {
		c.conn.Add(c.stream, func(b []byte) []byte { return append(b, c.pending...) })
		c.pending = c.pending[:0]
	}
}

func (c *channel) send(kind wire.Kind, fill func([]byte) []byte) {
	c.frame()
	if c.conn.Add(kind, fill); c.conn.Queued() >= batchBytes {
		c.flush()
	}
}

func (c *channel) flush() {
	if c.frame(); c.conn.Flush() != nil {
		os.Exit(0) // The host has gone.
	}
}
