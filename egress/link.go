package egress

import (
	"context"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	unknownHost = "(unknown)"
	// lingerFor is how long a program may go on sending after the last reply.
	lingerFor = 5 * time.Second
	// halfClosedIdle replaces the idle limit for a request whose program has closed its end, and has probably left.
	halfClosedIdle = 30 * time.Second
)

// link is one connection from a program. It leads to one server at a time.
type link struct {
	gate *Gate
	raw  net.Conn
	// life's end closes the link's connections, which wakes whatever waits on them.
	life context.Context
	end  context.CancelFunc
	// close is end, but returns only once the program's connection is closed.
	close func()
	began time.Time

	// client and server belong to the goroutine that serves the link.
	client *stream
	server *server

	// asked is the host of the latest request.
	asked atomic.Pointer[string]
	route atomic.Pointer[route]
	// active is the time from began to the last byte.
	active atomic.Int64
	// halfClosed is set when the program ends its side in the middle of an
	// exchange, refused for the last reply, and finished once all is said.
	halfClosed, refused, finished atomic.Bool
}

// route is what a link was allowed, and must go on being allowed.
type route struct {
	to      target
	address netip.Addr
	// opaque is set for a tunnel, in which nothing is masked.
	opaque bool
	// sent names the secrets in the request under way.
	sent []string
}

func newLink(g *Gate, conn net.Conn) *link {
	l := &link{gate: g, raw: conn, began: time.Now()}
	l.life, l.end = context.WithCancel(g.life)
	l.close = sync.OnceFunc(func() {
		l.end()
		_ = conn.SetDeadline(time.Now())
		// A reset tells the program that it didn't get everything.
		if resettable, ok := conn.(interface{ Abort() }); ok && !l.finished.Load() {
			resettable.Abort()
		}
		conn.Close()
	})
	context.AfterFunc(l.life, l.close)
	l.client = newStream(metered{conn, l})
	l.asked.Store(new(unknownHost))
	return l
}

func (l *link) serve() {
	defer l.dropServer()
	l.refuse(l.serveRequests(nil))
}

// turnAway answers a request with a verdict that is settled already. It reads it to learn which host to name.
func (l *link) turnAway(v *verdict) {
	if r, _ := l.readRequest(true); r != nil && l.server == nil {
		_, _ = l.targetOf(r, nil)
	}
	l.refuse(v)
}

// refuse records a verdict, if there is one, and sends it as the link's last reply.
func (l *link) refuse(v *verdict) {
	if v != nil && l.note(v) {
		// It isn't counted, so that it gets through when the bytes are spent.
		l.refused.Store(true)
		_, _ = l.client.Write(v.reply(*l.asked.Load()))
	}
}

// cut ends the link where a reply can't be sent.
func (l *link) cut(v *verdict) {
	l.note(v)
	l.end()
}

// note records a verdict, unless it only follows from the link's end.
func (l *link) note(v *verdict) bool {
	if l.life.Err() != nil {
		return false
	}
	l.gate.record(*l.asked.Load(), v)
	return true
}

// linger lets the program read the last reply, which closing on unread bytes could destroy.
func (l *link) linger() {
	if l.life.Err() != nil {
		return
	}
	if l.finished.Store(true); closeWrite(l.raw) == nil {
		defer time.AfterFunc(lingerFor, l.end).Stop()
		_, _ = io.Copy(io.Discard, l.raw)
	}
}

// review holds an open link to its time limits and to the policy of the moment.
func (l *link) review(r *route, p policy, ended *verdict) *verdict {
	limits, age := l.gate.proxy.limits, time.Since(l.began)
	if l.halfClosed.Load() {
		limits.Idle = min(limits.Idle, halfClosedIdle)
	}
	switch {
	case age > limits.Lifetime:
		return timeLimit.because("a connection may last %v; open another", limits.Lifetime)
	case age-time.Duration(l.active.Load()) > limits.Idle:
		return idle.because("nothing was sent for %v", limits.Idle)
	case r == nil:
		return nil
	case ended != nil:
		return ended
	}
	pass, v := p.judge(r.to)
	if v != nil {
		return v
	}
	dropped := func(name string) bool {
		return !slices.ContainsFunc(pass.secrets, func(s Secret) bool { return s.Name == name })
	}
	if r.opaque && pass.brokered() || slices.ContainsFunc(r.sent, dropped) {
		return policyEnded.because("the secrets of this host have changed; connect again")
	}
	return l.gate.proxy.checkAddress(l.life, pass, r.address)
}

// metered counts a link's bytes as the program sees them, so after any decompression.
type metered struct {
	net.Conn
	link *link
}

func (m metered) Read(p []byte) (int, error) {
	n, err := m.Conn.Read(p)
	// The head of a first request is let in, so that the refusal can be a reply.
	if v := m.count(n); v != nil && m.link.route.Load() != nil {
		m.link.cut(v)
		return 0, net.ErrClosed
	}
	return n, err
}

func (m metered) Write(p []byte) (int, error) {
	if v := m.count(len(p)); v != nil && !m.link.refused.Load() {
		m.link.cut(v)
		return 0, net.ErrClosed
	}
	return m.Conn.Write(p)
}

func (m metered) CloseWrite() error { return closeWrite(m.Conn) }

func (m metered) count(n int) *verdict {
	if n == 0 {
		return nil
	}
	m.link.active.Store(int64(time.Since(m.link.began)))
	return m.link.gate.spend(n)
}
