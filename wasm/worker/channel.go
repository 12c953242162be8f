package worker

import (
	"errors"
	"io"
	"os"
	"time"
	"unsafe"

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

// await reports whether there is something to read, waiting at most d. It may
// return early. The runtime isn't told, which spares it waking its monitor thread.
func (socket) await(d time.Duration) bool {
	fds, timeout := unix.PollFd{Fd: 0, Events: unix.POLLIN}, unix.NsecToTimespec(int64(d))
	n, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&fds)), 1, uintptr(unsafe.Pointer(&timeout)), 0, 0, 0)
	return errno == 0 && n > 0
}

func (s socket) Read(p []byte) (int, error) {
	s.await(patience)
	for {
		switch n, err := unix.Read(0, p); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return 0, err
		case n == 0:
			return 0, io.EOF
		default:
			return n, nil
		}
	}
}

func (socket) Write(p []byte) (int, error) { return os.Stdin.Write(p) }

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
