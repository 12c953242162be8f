package egress

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

// corporate is an upstream proxy that serves each tunnel itself, and gives what it was asked for.
func (r *rig) corporate(where string, config *tls.Config) <-chan string {
	asked := make(chan string, 16)
	listener := listen(r.t, func(conn net.Conn) {
		if config != nil {
			conn = tls.Server(conn, config)
		}
		s := newStream(conn)
		request, err := http.ReadRequest(s.in)
		if err != nil {
			return
		}
		asked <- request.Method + " " + request.RequestURI
		if request.Header.Get("Proxy-Authorization") != basic("me:p@ss") {
			_, _ = io.WriteString(s, "HTTP/1.1 407 "+request.Header.Get("Proxy-Authorization")+"\r\n\r\n")
			return
		}
		_, _ = io.WriteString(s, "HTTP/1.1 200 OK\r\n\r\nfrom upstream ")
		echo(s)
	})
	r.with(func() { r.servers[where] = listener })
	return asked
}

func TestAnUpstreamProxyIsAskedForTheCheckedAddress(t *testing.T) {
	for scheme, config := range map[string]*tls.Config{"http": nil, "https": certified(world, "corp.test")} {
		r := setUp(t, Options{Upstream: scheme + "://me:p%40ss@corp.test:3128", NoProxy: ".direct.test, 203.0.113.128/25"}, allow("*.test:7", "corp.test:3128"))
		asked := r.corporate("corp.test:3128", config)
		r.name("a.test", "203.0.113.50")
		r.connect("a.test:7").send("hi").expect("from upstream hi")
		is(t, <-asked, "CONNECT 203.0.113.50:7")
		r.name("lan.test", "10.0.0.1")
		r.refused(r.ask("CONNECT lan.test:7 HTTP/1.1"), "lan.test:7", privateAddress)
		r.refused(r.ask("CONNECT corp.test:3128 HTTP/1.1"), "corp.test:3128", ownService)
		is(t, strings.Contains(r.ask("CONNECT absent.test:7 HTTP/1.1").body, "RUNG_EGRESS_PROXY_RESOLVES"), true)

		r.name("near.test", "203.0.113.200")
		for _, where := range []string{"a.direct.test:7", "near.test:7"} {
			r.route(where, listen(t, echo))
			r.connect(where).send("hi").expect("hi")
		}
		is(t, len(asked), 0)
	}
}

func TestAnUpstreamProxyMayResolveNames(t *testing.T) {
	r := setUp(t, Options{Upstream: "me:p%40ss@corp.test:3128", UpstreamResolves: true}, allow("a.test:7", "10.0.0.1:7"))
	asked := r.corporate("corp.test:3128", nil)
	r.connect("a.test:7").expect("from upstream ")
	is(t, <-asked, "CONNECT a.test:7")
	r.refused(r.ask("CONNECT b.test:7 HTTP/1.1"), "b.test:7", notAllowed)
	r.refused(r.ask("CONNECT 10.0.0.1:7 HTTP/1.1"), "10.0.0.1:7", privateAddress)
	r.touched("", "corp.test:3128")
}

func TestAnUpstreamProxysFaultsShowNoLogin(t *testing.T) {
	r := setUp(t, Options{Upstream: "http://me:wrong@corp.test", UpstreamResolves: true}, allow("a.test:7"))
	r.refused(r.ask("CONNECT a.test:7 HTTP/1.1"), "a.test:7", upstreamFailed)
	r.corporate("corp.test:80", nil)
	is(t, r.ask("CONNECT a.test:7 HTTP/1.1").Status, "502 Rung could not reach a.test:7 (upstream_failed): the upstream proxy answered 407 Proxy Authentication Required")
	for _, bad := range []string{"socks5://me:hunter2@corp.test", "http://me:hunter2@", "http://me:hunter2@corp.test:x"} {
		if _, err := New(Options{Upstream: bad}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", bad, err)
		}
	}
}
