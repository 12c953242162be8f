package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

const (
	// handshakePatience runs from a connection's start to the end of its handshake.
	handshakePatience = 15 * time.Second
	// maxHandshakes are under way at once. More wait their turn, within their patience.
	maxHandshakes = 2048
)

const notTLS = `{"error":{"code":"invalid_request","message":"this port takes only TLS; use https:// in the URL. Any key in this request was sent in clear text"}}` + "\n"

var errNotTLS = errors.New("the client sent plain HTTP")

// Certificates gives the pair for each handshake, so that it can change while the server runs.
type Certificates interface {
	Current() *tls.Certificate
}

func tlsConfig(certificates Certificates) *tls.Config {
	if certificates == nil {
		return nil
	}
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		NextProtos:     []string{"http/1.1", "http/1.0"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificates.Current(), nil },
	}
}

// handshake happens at the first read, on the connection's own goroutine.
func (s *secureSocket) handshake() error {
	ctx, cancel := context.WithTimeout(s.server.working, handshakePatience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { s.wire.Close() })()

	// A connection that says nothing, as a balancer's check does, takes no turn.
	first := make([]byte, 1)
	if _, err := io.ReadFull(s.wire, first); err != nil {
		return err
	}
	s.wire.ahead = first
	err := errNotTLS
	if method := 'A' <= first[0] && first[0] <= 'Z'; method {
		refusePlain(s.wire.Conn)
	} else if err = s.server.handshakes.Acquire(ctx, 1); err == nil {
		err = s.Handshake()
		s.server.handshakes.Release(1)
	}
	if err != nil {
		s.server.log.Debug("a TLS handshake failed", "remote", s.RemoteAddr().String(), "error", err)
	}
	return err
}

// refusePlain discards the request, since closing over unread bytes would lose the reply.
func refusePlain(socket net.Conn) {
	_, _ = fmt.Fprintf(socket, "HTTP/1.1 400 Bad Request\r\nContent-Type: application/json\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s", len(notTLS), notTLS)
	if closeWrite(socket) == nil {
		_, _ = io.Copy(io.Discard, socket)
	}
}

func closeWrite(socket net.Conn) error {
	if half, ok := socket.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
