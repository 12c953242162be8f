package agent

import (
	"bufio"
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"github.com/rung/rung/guest/protocol"
)

// linger is how long a program may keep a connection that has nothing more to give it.
const linger = 30 * time.Second

// relay serves one connection of a program's. It reads each request's head,
// since clients reuse a proxy's connection for any host. Replies pass unread.
type relay struct {
	*forwarder
	client *net.TCPConn
	in     *bufio.Reader
	// broken is true once the program has reset the connection, or has lingered too long.
	broken bool

	to upstream
	// local is the authority that to leads to, or "" for the host.
	local string
	// replied is closed once nothing more will come from to.
	replied chan struct{}
}

func (r *relay) Read(p []byte) (int, error) {
	n, err := r.client.Read(p)
	r.broken = r.broken || err != nil && !errors.Is(err, io.EOF)
	return n, err
}

func (r *relay) serve() {
	defer r.client.Close()
	for r.pass() == nil {
	}
	if r.to == nil {
		return
	}
	defer r.to.Abort()
	// A refusal may come before the request is all sent. Closing now would wipe it out.
	if _, _ = io.Copy(io.Discard, r.in); r.broken {
		return
	}
	_ = r.to.CloseWrite()
	<-r.replied
	r.to.Close()
}

// pass sends one request on its way. It gives io.EOF once the program has sent all that it will.
func (r *relay) pass() error {
	h, err := readHead(r.in)
	if err != nil {
		return err
	}
	r.route(h)
	switch {
	case r.local == "":
		_, err = r.to.Write(h.raw)
	case h.method == "CONNECT":
		_, err = io.WriteString(r.client, "HTTP/1.1 200 Connection established\r\n\r\n")
	default:
		_, err = r.to.Write(h.direct())
	}
	if r.replied == nil {
		r.replied = make(chan struct{})
		go r.reply(r.to, r.replied)
	}
	if err != nil {
		return err
	}
	return h.copyBody(r.to, r.in)
}

// route keeps the upstream if it suits the request, and otherwise opens one that does.
func (r *relay) route(h *head) {
	if r.local != "" && r.local == h.authority && h.method != "CONNECT" {
		return
	}
	next, local := r.toLocal(h.loopback()), h.authority
	if next == nil {
		if r.to != nil && r.local == "" {
			return
		}
		next, local = r.toHost(), ""
	}
	// A client sends a request only when it has the whole of the last reply.
	if r.to != nil {
		r.to.Close()
		<-r.replied
	}
	r.to, r.local, r.replied = next, local, nil
}

// reply copies from an upstream until that ends, and ends the program's connection in the same way.
func (r *relay) reply(from upstream, done chan struct{}) {
	_, err := io.Copy(piecemeal{r.client}, from)
	if err == nil {
		_ = r.client.CloseWrite()
	} else if !errors.Is(err, net.ErrClosed) {
		// A reset, so that half a reply doesn't pass for a whole one.
		localConn{r.client}.Abort()
	}
	close(done)
	if s, ok := from.(*protocol.Stream); ok && err == nil {
		<-s.Done()
		_ = r.client.SetReadDeadline(time.Now().Add(linger))
	}
}

// piecemeal writes a segment at a time. When larger writes fill a reader's window, gVisor's
// loopback often fails to announce that it has opened again, and waits 200 ms to probe it.
type piecemeal struct{ to io.Writer }

const segmentBytes = 65_000

func (w piecemeal) Write(p []byte) (written int, err error) {
	for piece := range slices.Chunk(p, segmentBytes) {
		n, err := w.to.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
