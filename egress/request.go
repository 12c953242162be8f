package egress

import (
	"bufio"
	"bytes"
	"errors"
	"net/http"
	"net/textproto"
	"os"
	"strings"
	"time"
)

// request is a program's.
type request struct {
	*http.Request
	// hostHeader is as it was sent. net/http drops it where the first line has a host too.
	hostHeader string
}

// inside describes the CONNECT that requests arrive in.
type inside struct {
	to     target
	secure bool
}

// serveRequests judges each request on its own. It returns what the program must still be told.
func (l *link) serveRequests(in *inside) *verdict {
	for first := true; ; first = false {
		r, v := l.readRequest(first && in == nil)
		if r == nil {
			return v
		}
		to, v := l.targetOf(r, in)
		if v != nil {
			return v
		}
		granted, v := l.gate.judge(to)
		if v != nil {
			return v
		}
		if r.Method == http.MethodConnect {
			return l.connect(granted)
		}
		secure := r.URL.Scheme == "https" || in != nil && in.secure
		if more, v := l.forward(r, granted, secure); !more {
			return v
		}
	}
}

// readRequest returns neither a request nor a verdict if the program has left.
// Unless one is due, only the idle limit bounds the wait for its first byte.
func (l *link) readRequest(due bool) (*request, *verdict) {
	in := l.client.reader()
	if !due {
		_, _ = in.Peek(1)
	}
	defer l.hurry()()
	first, err := in.Peek(1)
	for skipped := 0; err == nil && skipped < 4 && (first[0] == '\r' || first[0] == '\n'); skipped++ {
		_, _ = in.Discard(1)
		first, err = in.Peek(1)
	}
	if err != nil {
		return nil, nil
	}
	if !isLetter(first[0]) {
		return nil, notHTTP()
	}
	head, err := l.client.peekHead()
	switch {
	case errors.Is(err, errLongHead):
		return nil, badRequest.because("a request's headers may take %d bytes", maxHeadBytes)
	case errors.Is(err, os.ErrDeadlineExceeded) || os.IsTimeout(err):
		return nil, l.tooSlow()
	case err != nil:
		return nil, nil
	}
	_, fields, _ := bytes.Cut(head, []byte("\n"))
	header, err := textproto.NewReader(bufio.NewReader(bytes.NewReader(fields))).ReadMIMEHeader()
	if err != nil {
		return nil, notHTTP()
	}
	parsed, err := http.ReadRequest(in)
	if err != nil || parsed.ProtoMajor != 1 {
		return nil, notHTTP()
	}
	return &request{Request: parsed, hostHeader: header.Get("Host")}, nil
}

func notHTTP() *verdict { return badRequest.because("that isn't a well-formed HTTP/1 request") }

// hurry gives the program the time of a handshake to send what is read next, until done is called.
func (l *link) hurry() (done func()) {
	_ = l.raw.SetReadDeadline(time.Now().Add(l.gate.proxy.limits.Handshake))
	return func() { _ = l.raw.SetReadDeadline(time.Time{}) }
}

func (l *link) tooSlow() *verdict {
	return timeLimit.because("a request's headers, or a TLS handshake, may take %v", l.gate.proxy.limits.Handshake)
}

// targetOf finds where a request is for. Every place that names a host must name the same one.
func (l *link) targetOf(r *request, in *inside) (target, *verdict) {
	connect := strings.EqualFold(r.Method, http.MethodConnect)
	absolute := r.URL.Host != "" && (r.URL.Scheme == "http" || r.URL.Scheme == "https")
	var to target
	switch {
	case connect && (in != nil || r.Method != http.MethodConnect):
		return to, badRequest.because("CONNECT is for the proxy, and can't be sent on to a server")
	case connect:
		return l.ask(r.RequestURI, 0)
	case in == nil && absolute:
		var v *verdict
		if to, v = l.ask(r.URL.Host, usualPort(r.URL.Scheme == "https")); v != nil {
			return to, v
		}
	case in == nil:
		return to, badRequest.because("this is a proxy: send CONNECT, or a whole http:// or https:// URL")
	case r.URL.Scheme != "":
		if named, _ := parseTarget(r.URL.Host, in.to.port); named != in.to || !absolute || (r.URL.Scheme == "https") != in.secure {
			return to, hostMismatch.because("the request's URL is for %.80q", r.URL.Scheme+"://"+r.URL.Host)
		}
		fallthrough
	default:
		to = in.to
	}
	if named, _ := parseTarget(r.hostHeader, to.port); named != to && r.hostHeader != "" {
		return to, hostMismatch.because("the Host header says %.80q", r.hostHeader)
	}
	return to, nil
}

// ask notes the host that verdicts are about from here on.
func (l *link) ask(authority string, usualPort uint16) (target, *verdict) {
	to, ok := parseTarget(authority, usualPort)
	if !ok {
		l.asked.Store(new(oneLine(authority, 80)))
		return to, badHost.because("write an ASCII name, or an IP address in its usual form, and a port")
	}
	l.asked.Store(new(to.String()))
	return to, nil
}

// path is the request's target without its scheme and host, byte for byte.
func (r *request) path() string {
	if r.URL.Scheme == "" {
		return r.RequestURI
	}
	_, rest, _ := strings.Cut(r.RequestURI, "://")
	i := strings.IndexAny(rest, "/?")
	if i < 0 {
		return "/"
	}
	return "/" + strings.TrimPrefix(rest[i:], "/")
}

func usualPort(secure bool) uint16 {
	if secure {
		return 443
	}
	return 80
}

func isLetter(b byte) bool { return 'a' <= b|0x20 && b|0x20 <= 'z' }
