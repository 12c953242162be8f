package egress

import (
	"cmp"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// exchange is one request and its reply.
type exchange struct {
	*link
	request *request
	// upgrade is the protocol that the request asks to switch to, if any.
	upgrade string
	// mask is nil unless the host has secrets.
	mask *mask
	// sent gives the outcome of sending the request, which goes on while the reply is read.
	sent chan error
}

// forward carries one request. It reports whether the link can take another.
func (l *link) forward(r *request, granted pass, secure bool) (more bool, _ *verdict) {
	x := &exchange{link: l, request: r, upgrade: upgradeOf(r.Header), sent: make(chan error, 1)}
	_, sized := r.Header["Content-Length"]
	dropHopHeaders(r.Header)
	var swapped []string
	if granted.brokered() {
		var v *verdict
		if swapped, v = x.broker(granted, secure); v != nil {
			return false, v
		}
	}
	if v := l.reach(granted, secure); v != nil {
		return false, v
	}
	l.route.Store(&route{to: granted.to, address: l.server.address, sent: swapped})
	l.gate.record(granted.to.String(), &verdict{rule: allowed}, "address", l.server.address, "carries", "http", "secrets", swapped)

	if sized || r.ContentLength != 0 {
		frame(r.Header, r.ContentLength)
	}
	if x.upgrade != "" {
		r.Header["Connection"], r.Header["Upgrade"] = []string{"Upgrade"}, []string{x.upgrade}
	}
	go x.send(l.client, l.server)
	return x.receive()
}

// upgradeOf passes over HTTP/2 and TLS, which would hide the hosts of later requests. A client then goes on without.
func upgradeOf(h http.Header) string {
	protocol := h.Get("Upgrade")
	if lower := strings.ToLower(protocol); !tokens(h, "Connection")["upgrade"] ||
		strings.Contains(lower, "h2") || strings.Contains(lower, "http/") || strings.Contains(lower, "tls") {
		return ""
	}
	return protocol
}

// reach gives the link a server that is waiting for a request, the one it has if that will do.
func (l *link) reach(granted pass, secure bool) *verdict {
	if s := l.server; s != nil && s.to == granted.to && s.secure == secure && s.quiet() {
		return l.gate.proxy.checkAddress(l.life, granted, s.address)
	}
	if v := l.dial(granted); v != nil || !secure {
		return v
	}
	return l.secure()
}

func (x *exchange) send(from *stream, to *server) {
	r := x.request
	var trailer func() http.Header
	if r.ContentLength == unknownLength {
		trailer = func() http.Header { return checksums(r.Trailer) }
	}
	host := cmp.Or(r.hostHeader, r.URL.Host, to.to.String())
	err := writeHead(to, r.Method+" "+r.path()+" HTTP/1.1\r\nHost: "+host, r.Header)
	if err == nil {
		err = copyBody(to, r.Body, trailer)
	}
	if err == nil {
		from.listen(func() { x.halfClosed.Store(true) })
	} else {
		x.halfClosed.Store(true)
		_ = to.CloseWrite()
	}
	x.sent <- err
}

// checksums keeps the trailers that uploads use. Others could be taken for headers, which were judged already.
func checksums(trailer http.Header) http.Header {
	for name := range trailer {
		if lower := strings.ToLower(name); !strings.Contains(lower, "checksum") && !strings.Contains(lower, "digest") {
			delete(trailer, name)
		}
	}
	return trailer
}

func (x *exchange) receive() (more bool, _ *verdict) {
	r := x.request
	// A program that is never told to continue may or may not send its body.
	unsure := tokens(r.Header, "Expect")["100-continue"]
	for {
		if _, err := x.server.peek(0); err != nil && x.server.used {
			// The server closed an idle connection just as it was used. Clients know what to do when that happens to them.
			return false, nil
		}
		reply, err := readReply(x.server.stream, r.Request) //nolint:bodyclose // Closing would read to its end; the server is dropped instead.
		switch {
		case err != nil:
			return false, badReply.because("the server sent no HTTP/1 reply with headers of up to %d bytes", maxHeadBytes).from(err)
		case reply.StatusCode == http.StatusSwitchingProtocols:
			return false, x.switchProtocols(reply)
		case reply.StatusCode >= http.StatusOK:
			return x.relay(reply, !unsure && !r.Close && !reply.Close && r.ProtoAtLeast(1, 1))
		}
		unsure = unsure && reply.StatusCode != http.StatusContinue
		dropHopHeaders(reply.Header)
		if x.mask.head(reply); r.ProtoAtLeast(1, 1) && x.writeHead(reply) != nil {
			return false, nil
		}
	}
}

// relay sends the final reply. If its body breaks off the link just ends, and the framing shows it.
func (x *exchange) relay(reply *http.Response, more bool) (bool, *verdict) {
	body, length := io.Reader(reply.Body), reply.ContentLength
	if x.mask != nil && reply.Body != http.NoBody {
		var v *verdict
		if body, length, v = x.mask.body(reply); v != nil {
			return false, v
		}
	}
	dropHopHeaders(reply.Header)
	x.mask.head(reply)
	var trailer func() http.Header
	switch {
	case x.request.Method == http.MethodHead || reply.StatusCode == http.StatusNoContent || reply.StatusCode == http.StatusNotModified:
	case length != unknownLength:
		frame(reply.Header, length)
	case x.request.ProtoAtLeast(1, 1):
		frame(reply.Header, length)
		trailer = func() http.Header { return x.mask.header(reply.Trailer) }
	}
	if !more {
		reply.Header.Set("Connection", "close")
	}
	if x.writeHead(reply) != nil {
		return false, nil
	}
	if copyBody(x.client, body, trailer) != nil {
		x.cut(badReply.because("the reply broke off, or the program left"))
		return false, nil
	}
	if !more || <-x.sent != nil {
		return false, nil
	}
	// A decoder may have left some of the body unread.
	if n, err := reply.Body.Read(make([]byte, 1)); n != 0 || err != io.EOF {
		x.dropServer()
	} else {
		x.route.Store(&route{to: x.server.to, address: x.server.address})
		x.server.used = true
		x.server.listen(nil)
	}
	return true, nil
}

func (x *exchange) switchProtocols(reply *http.Response) *verdict {
	if x.upgrade == "" {
		return badReply.because("the server switched protocols unasked")
	}
	if x.writeHead(reply) == nil && <-x.sent == nil {
		x.tunnel(nil, nil)
	}
	return nil
}

func (x *exchange) writeHead(reply *http.Response) error {
	_, reason, _ := strings.Cut(reply.Status, " ")
	return writeHead(x.client, "HTTP/1.1 "+strconv.Itoa(reply.StatusCode)+" "+oneLine(reason, maxHeadBytes), reply.Header)
}
