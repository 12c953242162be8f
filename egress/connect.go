package egress

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"os"
)

// accessDenied is a fatal TLS alert, which is all that can be said to a program in the middle of a handshake.
var accessDenied = []byte{21, 3, 3, 0, 2, 2, 49}

// connect serves a CONNECT. It dials before it answers, so that a failure can be explained.
func (l *link) connect(granted pass) *verdict {
	if v := l.dial(granted); v != nil {
		return v
	}
	if _, err := io.WriteString(l.client, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return nil
	}
	// On the web's ports one address serves many hosts, so bytes that name none
	// could lead to any. From a secret's host, they would come back unmasked.
	webOnly := granted.brokered() || granted.to.port == 80 || granted.to.port == 443
	l.server.listen(nil)
	switch kind := l.sniff(webOnly); {
	case kind == carriesNothing && webOnly:
		l.allow("nothing")
	case kind == carriesHTTP:
		return l.serveRequests(&inside{to: granted.to})
	case kind == carriesTLS:
		return l.connectTLS(granted)
	case webOnly:
		return wrongProtocol.because("ports 80 and 443, and the hosts of secrets, carry only TLS and HTTP/1")
	default:
		l.allow("tcp")
		l.tunnel(nil, &lookout{to: granted.to})
	}
	return nil
}

func (l *link) allow(carries string) {
	l.gate.record(l.server.to.String(), &verdict{rule: allowed}, "address", l.server.address, "carries", carries)
}

// connectTLS checks the name in the ClientHello before the server gets a byte of it.
func (l *link) connectTLS(granted pass) *verdict {
	var hello bytes.Buffer
	done := l.hurry()
	name, err := readHello(io.TeeReader(l.client, &hello))
	done()
	_, isAddress := granted.to.literal()
	var v *verdict
	switch {
	case os.IsTimeout(err):
		v = l.tooSlow()
	case err != nil:
		v = wrongProtocol.because("that isn't a well-formed TLS ClientHello")
	case name == "" && !isAddress:
		v = tlsNameMismatch.because("the TLS ClientHello names no server; send the host's name in it (SNI)")
	case name != "" && !granted.to.isNamed(name):
		v = otherName(name)
	case granted.brokered():
		l.intercept(granted.to, &hello)
		return nil
	default:
		l.allow("tls")
		// A server may ask for a second hello, which must name no other host either.
		l.tunnel(hello.Bytes(), &lookout{to: granted.to, pastFirstLine: true})
		return nil
	}
	l.note(v)
	_, _ = l.client.Write(accessDenied)
	return nil
}

func otherName(name string) *verdict {
	return tlsNameMismatch.because("the TLS ClientHello names %.80q", name)
}

// intercept ends the program's TLS with a certificate from Rung's CA, and serves the requests inside.
func (l *link) intercept(to target, hello io.Reader) {
	conn := tls.Server(replayed{l.client, io.MultiReader(hello, l.client)}, &tls.Config{
		GetCertificate:         func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return l.gate.proxy.authority.leaf(to) },
		NextProtos:             []string{"http/1.1"},
		SessionTicketsDisabled: true,
	})
	done := l.hurry()
	err := conn.HandshakeContext(l.life)
	if done(); err != nil {
		l.note(wrongProtocol.because("the TLS handshake failed; for a secret's host, a program must trust the CA in SSL_CERT_FILE, and speak HTTP/1.1").from(err))
		return
	}
	l.client = newStream(conn)
	if v := l.secure(); v != nil {
		l.turnAway(v)
	} else {
		l.server.listen(nil)
		l.refuse(l.serveRequests(&inside{to: to, secure: true}))
	}
	// TLS's own end would make a reply that was cut look whole.
	if l.life.Err() == nil {
		_ = conn.CloseWrite()
	}
}

// replayed is a connection whose first bytes have been read once already.
type replayed struct {
	net.Conn
	from io.Reader
}

func (r replayed) Read(p []byte) (int, error) { return r.from.Read(p) }
