package egress

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

func TestEachRequestOfAConnectionIsJudged(t *testing.T) {
	r := setUp(t, Options{}, allow("a.test", "b.test"))
	r.web("a.test:80", mirror)
	r.web("b.test:443", mirror)
	w := r.wire()
	is(t, w.send("GET http://a.test/x%2f|?q=%zz HTTP/1.1\r\nHost: a.test\r\n\r\n").reply().body, "GET a.test /x%2f|?q=%zz  ")
	w.send("POST http://a.test?q HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi\r\nPUT http://a.test HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n")
	is(t, w.reply().body, "POST a.test /?q  hi")
	is(t, w.reply().body, "PUT a.test /  ab")
	w.send("HEAD http://a.test/ HTTP/1.1\r\n\r\n")
	is(t, strings.Contains(string(sure(w.peekHead())), "Content-Length: 15\r\n"), true)
	sure(w.in.Discard(len(sure(w.peekHead()))))
	is(t, w.send("GET https://b.test/ HTTP/1.1\r\n\r\n").reply().body, "GET b.test /  ")
	r.refused(w.send("GET http://c.test/ HTTP/1.1\r\n\r\n").reply(), "c.test:80", notAllowed)
	r.touched("a.test b.test", "203.0.113.1:80 203.0.113.2:443")
}

func TestAnotherHostInARequestIsRefused(t *testing.T) {
	r := setUp(t, Options{}, allow("a.test", "b.test", "a.test:81"))
	r.web("a.test:80", mirror)
	r.web("a.test:81", mirror)
	r.refused(r.ask("GET http://a.test/ HTTP/1.1\r\nHost: b.test"), "a.test:80", hostMismatch)
	r.refused(r.ask("GET http://a.test/ HTTP/1.1\r\nHost: a.test:81"), "a.test:80", hostMismatch)
	r.touched("", "")
	for _, where := range []string{"a.test:80", "a.test:81"} {
		for _, head := range []string{"GET / HTTP/1.1\r\nhost: b.test", "GET http://b.test/ HTTP/1.1\r\nHost: a.test"} {
			w := r.connect(where)
			is(t, w.send("GET / HTTP/1.1\r\nHost: "+where+"\r\n\r\n").reply().body, "GET "+where+" /  ")
			r.refused(w.send(head+"\r\n\r\n").reply(), where, hostMismatch)
		}
		r.refused(r.connect(where).send("CONNECT b.test:80 HTTP/1.1\r\n\r\n").reply(), where, badRequest)
	}
	r.touched(strings.Repeat("a.test ", 5)+"a.test", strings.Repeat("203.0.113.1:80 ", 3)+strings.Repeat("203.0.113.1:81 ", 2)+"203.0.113.1:81")
}

// verbatim answers one request with a fixed reply, and gives the head that it got.
func (r *rig) verbatim(where, reply string) <-chan string {
	heads := make(chan string, 16)
	r.route(where, listen(r.t, func(conn net.Conn) {
		s := newStream(conn)
		if head, err := s.peekHead(); err == nil {
			heads <- string(head)
			_, _ = io.WriteString(conn, reply)
			_ = s.CloseWrite()
			_, _ = io.Copy(io.Discard, s)
		}
	}))
	return heads
}

func TestTheProxyWritesTheFramingItself(t *testing.T) {
	r := setUp(t, Options{}, allow("a.test"))
	heads := r.verbatim("a.test:80", "HTTP/1.0 200 Fine\r\n\r\nto the end")
	reply := r.wire().send("POST http://a.test/ HTTP/1.1\r\nConnection: Content-Length, Upgrade\r\nUpgrade: h2c\r\nContent-Length: 2\r\n" +
		"Transfer-Encoding : chunked\r\nHost : b.test\r\nProxy-Authorization: x\r\nX-Kept: 1\r\n\r\nhi").reply()
	is(t, <-heads, "POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 2\r\nX-Kept: 1\r\n\r\n")
	is(t, reply.Status+" "+reply.body, "200 Fine to the end")
	is(t, r.wire().send("GET http://a.test/ HTTP/1.0\r\n\r\n").rest(), "HTTP/1.1 200 Fine\r\nConnection: close\r\n\r\nto the end")

	r.verbatim("a.test:80", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n")
	is(t, strings.HasSuffix(r.wire().send("GET http://a.test/ HTTP/1.1\r\n\r\n").rest(), "0\r\n\r\n"), false)
	r.verbatim("a.test:80", "HTTP/1.1 101 Switching\r\n\r\n")
	r.refused(r.ask("GET http://a.test/ HTTP/1.1"), "a.test:80", badReply)
	r.verbatim("a.test:80", "HTTP/1.1 200 OK\r\nX: "+strings.Repeat("x", maxHeadBytes)+"\r\n\r\n")
	r.refused(r.ask("GET http://a.test/ HTTP/1.1"), "a.test:80", badReply)
}

func TestExpectAndUpgrade(t *testing.T) {
	r := setUp(t, Options{}, allow("a.test"))
	r.web("a.test:80", func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Upgrade") == "" {
			mirror(w, req)
			return
		}
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nfirst")
		echo(conn)
	})
	w := r.wire().send("PUT http://a.test/ HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n")
	w.expect("HTTP/1.1 100 Continue\r\n\r\n")
	is(t, w.send("hi").reply().body, "PUT a.test /  hi")
	is(t, w.send("GET http://a.test/ HTTP/1.1\r\nConnection: keep-alive, Upgrade\r\nUpgrade: websocket\r\n\r\n").reply().StatusCode, 101)
	w.expect("first")
	w.send("frame").expect("frame")
}

// resettable notes a reset, as a sandbox's stream would pass one on.
type resettable struct {
	*net.TCPConn
	reset  *atomic.Bool
	closed chan struct{}
}

func (r resettable) Abort() { r.reset.Store(true) }

func (r resettable) Close() error {
	close(r.closed)
	return r.TCPConn.Close()
}

func TestOnlyAReplyThatBreaksOffIsReset(t *testing.T) {
	r := setUp(t, Options{}, allow("a.test"))
	for body, want := range map[string]bool{"whole": false, "half": true} {
		reset, closed := new(atomic.Bool), make(chan struct{})
		r.address = listen(t, func(conn net.Conn) { r.serve(resettable{conn.(*net.TCPConn), reset, closed}) })
		r.verbatim("a.test:80", "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n"+body)
		w := r.wire().send("GET http://a.test/ HTTP/1.0\r\n\r\n")
		w.rest()
		w.Close()
		<-closed
		is(t, reset.Load(), want)
	}
}

func TestARefusedUploadStillGetsItsAnswer(t *testing.T) {
	r := setUp(t, Options{}, Policy{})
	w := r.wire().send("POST http://a.test/ HTTP/1.1\r\nContent-Length: 200000\r\n\r\n" + strings.Repeat("x", 200000))
	r.refused(w.reply(), "a.test:80", notAllowed)
}
