package gateway

import (
	"sync"
	"sync/atomic"

	"github.com/valyala/fasthttp"
)

// bridgeBody is a request's body as an adapter reads it. The watch for a client
// that leaves starts when nothing more is to be read from the connection.
type bridgeBody struct {
	wire *upload
	// unread is true while part of the body is on the connection.
	unread atomic.Bool

	mu                           sync.Mutex
	header                       *fasthttp.RequestHeader
	unlimited, watching, stopped bool
}

func (b *bridgeBody) open(ctx *fasthttp.RequestCtx) {
	c := connOf(ctx)
	b.wire, b.header = newUpload(ctx, c.server.maxBody), &ctx.Request.Header
	b.unread.Store(b.wire.paced)
	if b.watching = !b.wire.paced; b.watching {
		c.startWatch()
	}
}

// Read charges the budget, as whoever reads a limited body is likely to keep it.
func (b *bridgeBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.refusalLocked(); err != nil {
		return 0, err
	}
	n, err := b.wire.Read(p)
	b.watchLocked()
	if c := b.wire.conn; !b.unlimited {
		if err := c.server.bodies.take(&c.exchange, int64(n)); err != nil {
			b.wire.fail(err)
			return 0, err
		}
	}
	return n, err
}

func (b *bridgeBody) readAll() ([]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.refusalLocked(); err != nil || b.wire.declared == 0 {
		return nil, err
	}
	defer b.watchLocked()
	return b.wire.conn.server.readWhole(b.wire, b.header)
}

func (b *bridgeBody) refusalLocked() error {
	switch {
	case b.stopped:
		return errUploadStopped
	case b.wire.declared > b.wire.limit:
		return b.wire.conn.server.tooLarge("the body")
	}
	return nil
}

func (b *bridgeBody) watchLocked() {
	if !b.watching && b.wire.done() {
		b.watching = true
		b.unread.Store(false)
		b.wire.conn.startWatch()
	}
}

func (b *bridgeBody) unlimit() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unlimited, b.wire.limit = true, unbounded
}

// Close leaves the rest of the body to the end of the request.
func (*bridgeBody) Close() error { return nil }

// stop takes the connection back from any reader, and from the watch.
func (b *bridgeBody) stop() {
	b.wire.stop()
	b.mu.Lock()
	defer b.mu.Unlock()
	if c := b.wire.conn; !b.stopped {
		if b.stopped, c.bodyRead = true, !b.unread.Load(); b.watching {
			c.stopWatch()
		}
	}
}
