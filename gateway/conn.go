package gateway

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"io"
	"net"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tenants"
)

const (
	// paceBytes of a body or a reply must move in each period of patience.
	paceBytes = 64 << 10
	// lingerSilence ends a linger on a client that has stopped sending.
	lingerSilence = 5 * time.Second
)

// longAgo, as a deadline, interrupts a read.
var longAgo = time.Unix(1, 0)

// conn is a client's connection, with the state of its current request.
type conn struct {
	net.Conn
	exchange
	server *Server
	// ctx ends when the client is seen to have gone, or a shutdown stops waiting.
	ctx    context.Context
	cancel context.CancelFunc
	watch  watch
	paced  pacedSocket

	heard   bool
	lingers bool
	release func()
}

// exchange is what the gateway knows of one request.
type exchange struct {
	id string
	// route is the pattern and not the path, where a key may be put by mistake.
	route string
	// admitted is false for a request that came after a shutdown began.
	admitted bool
	// headersOnly is true while the client waits for 100 Continue.
	headersOnly bool
	bodyRead    bool
	// muted is true once an adapter has written the reply itself.
	muted bool
	// caller is nil except on the routes that take a tenant's key.
	caller *tenants.Caller
	// admin is true once the key of a route behind the admin key has passed.
	admin bool
	// action is nil except on those routes.
	action *api.AuditRecord
	// query is nil except behind withQuery.
	query *query
	// held is the request's part of the budget for bodies.
	held int64
}

// tenant is "" on the routes that take no tenant's key.
func (e *exchange) tenant() string {
	if e.caller == nil {
		return ""
	}
	return e.caller.Tenant.Name
}

func newID(prefix string) string {
	var random [12]byte
	_, _ = rand.Read(random[:])
	return prefix + hex.EncodeToString(random[:])
}

func connOf(ctx *fasthttp.RequestCtx) *conn { return ctx.Conn().(*conn) }

func (s *Server) newConn(socket net.Conn) *conn {
	if s.tls != nil {
		socket = s.secure(socket)
	}
	c := &conn{Conn: socket, server: s, paced: pacedSocket{Conn: socket}}
	c.ctx, c.cancel = context.WithCancel(s.working)
	c.watch.attach(watchable(socket), c.cancel)
	spareReads := context.AfterFunc(s.working, func() { _ = socket.SetReadDeadline(longAgo) })
	spareSocket := context.AfterFunc(s.alive, func() { socket.Close() })
	c.release = sync.OnceFunc(func() {
		spareReads()
		spareSocket()
		c.cancel()
		s.conns.Release(1)
	})
	return c
}

// SetReadDeadline can't undo a shutdown's interruption.
func (c *conn) SetReadDeadline(deadline time.Time) error {
	err := c.Conn.SetReadDeadline(deadline)
	if c.server.working.Err() != nil {
		return c.Conn.SetReadDeadline(longAgo)
	}
	return err
}

// Read reports a connection that never spoke as closed, since it is owed no reply.
func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.heard = c.heard || n > 0; err != nil && !c.heard {
		return 0, io.EOF
	}
	return n, err
}

// Write goes on for as long as the client keeps pace.
func (c *conn) Write(p []byte) (int, error) {
	if c.muted {
		return len(p), nil
	}
	return c.paced.Write(p)
}

// hangUp makes this reply the connection's last.
func hangUp(ctx *fasthttp.RequestCtx) {
	ctx.SetConnectionClose()
	connOf(ctx).lingers = true
}

func (c *conn) Close() error {
	defer c.release()
	if c.lingers {
		c.linger()
	}
	return c.Conn.Close()
}

// linger discards what the client is still sending. Closing over unread bytes
// would reset the connection, and a client that reads only once it has sent
// its whole body would see a broken pipe and not the reply.
func (c *conn) linger() {
	if closeWrite(c.Conn) != nil {
		return
	}
	discard := make([]byte, paceBytes)
	for end := time.Now().Add(patience); time.Now().Before(end); {
		_ = c.Conn.SetReadDeadline(time.Now().Add(lingerSilence))
		if _, err := c.Conn.Read(discard); err != nil {
			return
		}
	}
}
