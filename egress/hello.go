package egress

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
)

const (
	// maxHelloBytes counts the records around a ClientHello too.
	maxHelloBytes = 128 << 10

	// A lookout gives up after so many bytes, or attempts to read them.
	lookoutBytes    = 32 << 10
	lookoutAttempts = 64
)

var errEnough = errors.New("the hello was read")

// readHello returns the server name in a TLS ClientHello, or "" if it has
// none. It lets crypto/tls begin a handshake, and stops it there.
func readHello(from io.Reader) (name string, _ error) {
	err := tls.Server(replayed{mute{}, io.LimitReader(from, maxHelloBytes)}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			name = hello.ServerName
			return nil, errEnough
		},
	}).Handshake()
	if errors.Is(err, errEnough) {
		return name, nil
	}
	return "", err
}

// mute drops what the handshake would answer.
type mute struct{ net.Conn }

func (mute) Write(p []byte) (int, error) { return len(p), nil }

// lookout watches the start of what a program sends through a tunnel, for a
// ClientHello that comes late, as after STARTTLS, or for HTTP that sniff let
// by. It holds nothing back, but stops the piece that would complete either.
type lookout struct {
	to target
	// pastFirstLine is set once the bytes can't be an HTTP request.
	pastFirstLine bool

	seen []byte
	// next is where in seen a hello may yet start.
	next, attempts int
}

func (o *lookout) check(piece []byte) *verdict {
	if o == nil || len(o.seen) >= lookoutBytes || o.attempts >= lookoutAttempts {
		return nil
	}
	piece = piece[:min(len(piece), lookoutBytes-len(o.seen))]
	o.seen = append(o.seen, piece...)
	if !o.pastFirstLine && bytes.IndexByte(piece, '\n') >= 0 {
		if o.attempts++; requestLine.Match(o.seen) {
			return wrongProtocol.because("an HTTP request must start a tunnel, and send its first line at once")
		}
		o.pastFirstLine = bytes.IndexByte(bytes.TrimLeft(o.seen, " \t\r\n"), '\n') >= 0
	}
	for o.attempts < lookoutAttempts {
		i := bytes.Index(o.seen[o.next:], []byte{tlsHandshake, 3})
		if i < 0 {
			o.next = max(o.next, len(o.seen)-1)
			return nil
		}
		o.next += i
		// After a record's five bytes comes the kind of message, which is 1 for a ClientHello.
		if len(o.seen) <= o.next+5 {
			return nil
		}
		if o.seen[o.next+5] == 1 {
			o.attempts++
			name, err := readHello(bytes.NewReader(o.seen[o.next:]))
			if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
				return nil
			}
			// The clients of databases often send no name.
			if name != "" && !o.to.isNamed(name) {
				return otherName(name)
			}
		}
		o.next++
	}
	return nil
}
