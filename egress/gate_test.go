package egress

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
)

func (r *rig) ask(head string) fetched { return r.wire().send(head + "\r\n\r\n").reply() }

func TestNamesAreCheckedBeforeDNS(t *testing.T) {
	r := setUp(t, Options{}, Policy{Allow: []string{"a.test", "*.b.test", "db.internal:5432", "own.test:9000"}, AllowPrivate: []string{"c.test"}})
	r.proxy.Forbid(func() []string { return []string{"own.test:9000"} })
	for host, want := range map[string]rule{
		"c.test:443": notAllowed, "a.test:22": notAllowed, "x.a.test:443": notAllowed, "b.test:80": notAllowed, "203.0.113.1:443": notAllowed,
		"db.internal:5432": privateAddress, "own.test:9000": ownService, "0x7f.1:80": badHost, "*.b.test:80": badHost,
	} {
		r.refused(r.ask("CONNECT "+host+" HTTP/1.1"), host, want)
		r.refused(r.ask("GET http://"+host+"/ HTTP/1.1"), host, want)
	}
	r.refused(r.ask("CONNECT a.test HTTP/1.1"), "a.test", badHost)
	r.refused(r.ask("CONNECT \u202eb.test:1 HTTP/1.1"), "?b.test:1", badHost)
	r.touched("", "")
}

func TestEveryAddressIsCheckedAndOnlyThoseAreDialled(t *testing.T) {
	r := setUp(t, Options{}, Policy{Allow: []string{"*.test:7"}, AllowPrivate: []string{"db.test:7"}})
	r.name("mixed.test", "203.0.113.1", "10.0.0.1")
	reply := r.ask("CONNECT mixed.test:7 HTTP/1.1")
	r.refused(reply, "mixed.test:7", privateAddress)
	is(t, strings.Contains(reply.body, "10.0.0.1"), false)
	r.touched("mixed.test", "")

	r.name("db.test", "10.0.0.1", "::ffff:10.0.0.2")
	r.route("10.0.0.2:7", listen(t, echo))
	r.connect("DB.test.:7").send("hi").expect("hi")
	r.touched("db.test", "10.0.0.1:7 10.0.0.2:7")
}

func TestFailuresAreExplained(t *testing.T) {
	r := setUp(t, Options{}, allow("*.test"))
	r.name("closed.test", "203.0.113.200")
	r.route("junk.test:80", listen(t, func(conn net.Conn) {
		_, _ = newStream(conn).peekHead()
		fmt.Fprintf(conn, "%s\r\n\r\n", value)
	}))
	r.refused(r.ask("CONNECT absent.test:443 HTTP/1.1"), "absent.test:443", resolveFailed)
	r.refused(r.ask("GET http://junk.test/ HTTP/1.1"), "junk.test:80", badReply)
	reply := r.ask("GET http://closed.test/ HTTP/1.1")
	r.refused(reply, "closed.test:80", connectFailed)
	is(t, strings.HasSuffix(reply.Status, "connection refused"), true)
	is(t, len(r.Denials()), 0)
}

func TestBadRequests(t *testing.T) {
	r := setUp(t, Options{}, allow("a.test"))
	for _, head := range []string{
		"GET / HTTP/1.1\r\nHost: a.test", "GET ftp://a.test/ HTTP/1.1", "\x16\x03\x01", "hello", "PRI * HTTP/2.0",
		"GET http://a.test/ HTTP/1.1\r\nHost: a.test\r\nHost: b.test",
		"POST http://a.test/ HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2",
		"GET http://a.test/ HTTP/1.1\r\nX: " + strings.Repeat("x", maxHeadBytes),
	} {
		r.refused(r.ask(head), unknownHost, badRequest)
	}
	r.touched("", "")
}

func TestDenialsAreCountedAndBounded(t *testing.T) {
	r := setUp(t, Options{}, Policy{})
	for i := range 2 * (maxDenials + 3) {
		r.record(fmt.Sprintf("h%d.test:80", i/2), notAllowed.because("no"))
	}
	got := r.Denials()
	is(t, len(got), maxDenials+1)
	is(t, got[0], api.Denial{Host: "h0.test:80", Rule: "not_allowed", Message: "no", Count: 2})
	is(t, got[maxDenials].Count, 6)
	is(t, len(r.Denials()), 0)
	for range 2 * loudLines {
		r.record("a.test:80", notAllowed.because("no"))
	}
	is(t, strings.Count(r.log.String(), "level=INFO msg=egress id=run_1 tenant=acme host=a.test:80 rule=not_allowed"), loudLines)
}

func TestCapsOnConnections(t *testing.T) {
	for _, limits := range []Limits{{Open: 2, Total: 3}, {NodeOpen: 2, Total: 3}} {
		r := setUp(t, Options{Limits: limits}, allow("a.test:7"))
		r.route("a.test:7", listen(t, echo))
		first, second := r.connect("a.test:7"), r.connect("a.test:7")
		r.refused(r.ask("CONNECT a.test:7 HTTP/1.1"), "a.test:7", connectionLimit)
		_, _ = first.CloseWrite(), second.CloseWrite()
		eventually(t, func() bool { return r.open.Load() == 0 && r.proxy.open.Load() == 0 })
		r.connect("a.test:7")
		r.refused(r.ask("CONNECT a.test:7 HTTP/1.1"), "a.test:7", connectionLimit)
	}
}

func TestTheCapOnBytes(t *testing.T) {
	const most = 1 << 20
	r := setUp(t, Options{Limits: Limits{Bytes: most}}, allow("a.test:7"))
	r.route("a.test:7", listen(t, func(conn net.Conn) { _, _ = conn.Write(make([]byte, 2*most)) }))
	if got := len(r.connect("a.test:7").rest()); got > most {
		t.Errorf("%d bytes came", got)
	}
	r.denied("a.test:7", byteLimit)
	r.refused(r.ask("CONNECT a.test:7 HTTP/1.1"), "a.test:7", byteLimit)
}

func TestCapsOnTime(t *testing.T) {
	r := setUp(t, Options{Limits: Limits{Lifetime: time.Nanosecond}}, Policy{})
	r.wire().rest()
	r.denied(unknownHost, timeLimit)

	r = setUp(t, Options{Limits: Limits{Idle: time.Nanosecond}}, Policy{})
	r.wire().rest()
	r.with(func() { is(t, strings.Contains(r.log.String(), "rule=idle"), true) })

	// A pipe's bytes are there from the start, so only the end of the head can be late.
	r = setUp(t, Options{Limits: Limits{Handshake: time.Millisecond}}, Policy{})
	near, far := net.Pipe()
	defer near.Close()
	go r.serve(replayed{far, multi("GET http://a.test/ HTTP/1.1\r\n", far)})
	r.refused(replyOn(t, newStream(near).in), unknownHost, timeLimit)
}

func TestOpenConnectionsEnd(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*rig)
		want   rule
	}{
		"the host is dropped":    {func(r *rig) { r.now.Allow = nil }, notAllowed},
		"it is no more private":  {func(r *rig) { r.now.AllowPrivate = nil }, privateAddress},
		"it gets a secret":       {func(r *rig) { r.now = withSecret(r.now, "a.test:7") }, policyEnded},
		"the key is revoked":     {func(r *rig) { r.policyErr = api.Errorf(api.CodeForbidden, "revoked") }, policyEnded},
		"a peer takes its place": {func(r *rig) { r.proxy.Forbid(func() []string { return []string{"10.0.0.1:7"} }) }, ownService},
		"the gate closes":        {func(r *rig) { r.Close() }, allowed},
	} {
		t.Run(name, func(t *testing.T) {
			r := setUp(t, Options{}, Policy{Allow: []string{"a.test:7"}, AllowPrivate: []string{"a.test:7"}})
			r.name("a.test", "10.0.0.1")
			ended := make(chan struct{})
			r.route("a.test:7", listen(t, func(conn net.Conn) { echo(conn); close(ended) }))
			w := r.connect("a.test:7")
			w.send("hi").expect("hi")
			r.with(func() { c.change(r) })
			is(t, w.rest(), "")
			if <-ended; c.want != allowed {
				r.denied("a.test:7", c.want)
			}
		})
	}
}
