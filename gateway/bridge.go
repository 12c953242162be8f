package gateway

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
	"github.com/rung/rung/tenants"
)

// mount is an adapter in its place.
type mount struct {
	compat.Adapter
	at string
}

func (s *Server) addAdapters(service *compat.Service) {
	for _, at := range slices.Sorted(maps.Keys(adapters)) {
		s.mounts = append(s.mounts, mount{adapters[at](service), at})
	}
}

// mountOf goes by the path as it was sent, as Fiber does.
func (s *Server) mountOf(ctx *fasthttp.RequestCtx) *mount {
	asked := ctx.URI().PathOriginal()
	for i, m := range s.mounts {
		if rest, ok := bytes.CutPrefix(asked, []byte(m.at)); ok && (len(rest) == 0 || rest[0] == '/') {
			return &s.mounts[i]
		}
	}
	return nil
}

// noAdapter doesn't quote the path, which is likely to hold a key.
func (s *Server) noAdapter() error {
	var places []string
	for _, m := range s.mounts {
		places = append(places, m.at)
	}
	return api.Errorf(api.CodeNotFound, "no adapter is at that path; use one of %s", strings.Join(places, ", "))
}

// bridge is one request to a net/http adapter, which is served on the
// connection's own goroutine. The adapter's other goroutines may outlive it.
type bridge struct {
	server  *Server
	mount   *mount
	conn    *conn
	id, key string
	caller  atomic.Pointer[tenants.Caller]
	request *http.Request
	body    bridgeBody
	reply   bridgeReply
}

func (s *Server) cross(ctx *fasthttp.RequestCtx, m *mount) {
	c := connOf(ctx)
	c.route = m.at
	b := &bridge{server: s, mount: m, conn: c, id: c.id}
	life, end := context.WithCancel(c.ctx)
	defer end()
	unreadable := b.translate(compat.WithExchange(life, b), ctx)
	b.body.open(ctx)
	b.reply.open(b)

	proceed := false
	b.protect(func() {
		if err := cmp.Or(unreadable, b.admit()); err != nil {
			compat.Fail(m, &b.reply, b.request, err)
		} else if proceed = c.headersOnly; !proceed {
			m.ServeHTTP(&b.reply, b.request)
		}
	})
	if proceed {
		b.body.stop()
		// fasthttp reads the start of the body next, and sets no deadline of its own.
		_ = c.SetReadDeadline(time.Now().Add(patience))
		ctx.SetStatusCode(http.StatusContinue)
		return
	}
	b.reply.finish(ctx)
	// The reply has been written, and fasthttp's own must go nowhere.
	c.muted = true
	b.body.stop()
	s.bodies.release(&c.exchange)
}

// translate copies the request out of fasthttp's buffers. One with an error is still good to be refused.
func (b *bridge) translate(life context.Context, ctx *fasthttp.RequestCtx) (err error) {
	header := &ctx.Request.Header
	r := http.Request{
		Method: string(header.Method()), Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: make(http.Header, 8),
		Host: string(ctx.Host()), RemoteAddr: b.conn.RemoteAddr().String(), Close: header.ConnectionClose(),
		Body: &b.body, ContentLength: int64(max(header.ContentLength(), 0)),
	}
	if secure, ok := b.conn.Conn.(*secureSocket); ok {
		r.TLS = new(secure.ConnectionState())
	}
	if !header.IsHTTP11() {
		r.Proto, r.ProtoMinor = "HTTP/1.0", 0
	}
	if header.ContentLength() == chunked {
		r.ContentLength, r.TransferEncoding = -1, []string{"chunked"}
	}
	for name, value := range header.All() {
		r.Header.Add(string(name), string(value))
	}
	delete(r.Header, "Host")
	delete(r.Header, "Transfer-Encoding")

	// A base URL that ends in a slash leaves one too many.
	rest := strings.TrimLeft(string(ctx.URI().PathOriginal()[len(b.mount.at):]), "/")
	if keyed, ok := strings.CutPrefix(rest, "key/"); ok {
		b.key, rest, _ = strings.Cut(keyed, "/")
	}
	if b.key == "" {
		b.key = headerKey(header)
	}
	if r.URL, err = url.ParseRequestURI("/" + strings.TrimLeft(rest, "/")); err != nil {
		r.URL, err = &url.URL{Path: "/"}, invalid("the path has a broken escape; percent-encode each name, and write %% as %%25")
	}
	r.URL.RawQuery = string(ctx.URI().QueryString())
	r.RequestURI = r.URL.RequestURI()
	b.request = r.WithContext(context.WithValue(life, http.LocalAddrContextKey, b.conn.LocalAddr()))
	return err
}

func (b *bridge) admit() error {
	if !b.conn.admitted {
		return errShuttingDown
	}
	err := b.identify()
	b.conn.caller = b.Caller()
	return err
}

func (b *bridge) identify() error {
	caller, err := b.mount.Identify(b.request, b.key)
	if err != nil {
		if b.key != "" {
			err = b.server.hint(b.conn, b.key, err)
		}
		return err
	}
	b.caller.Store(caller)
	return nil
}

// protect turns a panic into a refusal, or cuts off a reply that has begun.
func (b *bridge) protect(serve func()) {
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		if cause != http.ErrAbortHandler { //nolint:errorlint // net/http compares it in the same way.
			refusal := b.Judge(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
			if b.reply.retract() && b.refuse(refusal) {
				return
			}
		}
		b.reply.abort()
	}()
	serve()
}

// refuse is false if the adapter panics again.
func (b *bridge) refuse(refusal *api.Error) (ok bool) {
	defer func() { ok = recover() == nil }()
	b.mount.Refuse(&b.reply, b.request, refusal)
	return true
}

func (b *bridge) ID() string              { return b.id }
func (b *bridge) Protocol() string        { return path.Base(b.mount.at) }
func (b *bridge) Caller() *tenants.Caller { return b.caller.Load() }
func (b *bridge) Unlimit()                { b.body.unlimit() }

func (b *bridge) Judge(err error) *api.Error {
	// The connection may have gone on to another request.
	then := &conn{Conn: b.conn.Conn, ctx: b.conn.ctx, exchange: exchange{id: b.id, route: b.mount.at, caller: b.Caller()}}
	refusal, _ := b.server.judge(then, err)
	return &api.Error{Code: refusal.Code, Message: tenants.MaskKeys(refusal.Message), RetryAfter: refusal.RetryAfter}
}

// ReadBody identifies the caller again after an upload, during which its key may have been revoked.
func (b *bridge) ReadBody() ([]byte, error) {
	body, err := b.body.readAll()
	if err == nil && b.body.wire.paced {
		err = b.identify()
	}
	return body, err
}
