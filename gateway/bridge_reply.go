package gateway

import (
	"bytes"
	"cmp"
	"errors"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

// heldBytes of a reply are kept back, so that a small one goes out in one write, with its length.
const heldBytes = 64 << 10

var errReplied = errors.New("the reply has ended")

// bridgeReply is an adapter's http.ResponseWriter. It writes to the connection
// itself, since fasthttp would send nothing until the handler had returned.
type bridgeReply struct {
	*bridge
	header http.Header
	socket pacedSocket

	mu     sync.Mutex
	status int
	held   []byte
	// left is what Content-Length still promises, or chunked. It counts once the head has been sent.
	left                 int64
	begun, framed, final bool
	// err is set once nothing more can be written.
	err   error
	taken *hijacked
}

func (w *bridgeReply) open(b *bridge) {
	w.bridge, w.header, w.socket.Conn = b, make(http.Header, 8), b.conn.Conn
}

func (w *bridgeReply) Header() http.Header { return w.header }

// WriteHeader drops the interim statuses, which no client depends on.
func (w *bridgeReply) WriteHeader(status int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.status == 0 && (status >= http.StatusOK || status == http.StatusSwitchingProtocols) {
		w.status = status
	}
}

func (w *bridgeReply) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.err != nil:
	case len(w.held)+len(p) <= heldBytes:
		w.held = append(w.held, p...)
	default:
		w.sendLocked(p, false)
	}
	if w.err != nil {
		return 0, w.err
	}
	return len(p), nil
}

func (w *bridgeReply) Flush() { _ = w.FlushError() }

func (w *bridgeReply) FlushError() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sendLocked(nil, false)
	return w.err
}

func (w *bridgeReply) SetWriteDeadline(deadline time.Time) error {
	return w.socket.SetWriteDeadline(deadline)
}

// EnableFullDuplex has nothing to do: a reply never stops the body from being read.
func (*bridgeReply) EnableFullDuplex() error { return nil }

func (w *bridgeReply) bodiless() bool {
	return w.status < http.StatusOK || w.status == http.StatusNoContent || w.status == http.StatusNotModified
}

// sendLocked sends what is held, and then more.
func (w *bridgeReply) sendLocked(more []byte, last bool) {
	if w.err != nil {
		return
	}
	size := int64(len(w.held) + len(more))
	var out bytes.Buffer
	out.Grow(512 + len(w.held))
	if !w.begun {
		w.headLocked(&out, size, last)
	}
	if w.bodiless() || w.request.Method == http.MethodHead {
		w.held, more, size, w.left, w.framed = nil, nil, 0, 0, false
	}
	if w.left != chunked {
		if w.left -= size; w.left < 0 || last && w.left > 0 {
			w.err = http.ErrContentLength
			return
		}
	}
	var tail []byte
	if w.framed && size > 0 {
		out.WriteString(strconv.FormatInt(size, 16) + "\r\n")
		tail = []byte("\r\n")
	}
	if w.framed && last {
		tail = append(tail, "0\r\n\r\n"...)
	}
	out.Write(w.held)
	if w.held = w.held[:0]; len(more) == 0 {
		out.Write(tail)
		tail = nil
	}
	for _, part := range [...][]byte{out.Bytes(), more, tail} {
		if len(part) > 0 && w.err == nil {
			_, w.err = w.socket.Write(part)
		}
	}
	if w.err != nil {
		w.conn.cancel()
	}
}

// headLocked settles how the body is framed, and whether the connection outlasts it.
func (w *bridgeReply) headLocked(out *bytes.Buffer, size int64, last bool) {
	w.begun, w.status, w.left = true, cmp.Or(w.status, http.StatusOK), chunked
	out.WriteString("HTTP/1.1 " + strconv.Itoa(w.status) + " " + http.StatusText(w.status) + "\r\n")
	line := func(name, value string) { out.WriteString(name + ": " + value + "\r\n") }
	declared, err := strconv.ParseInt(w.header.Get("Content-Length"), 10, 64)
	switch {
	case w.bodiless():
	case err == nil && declared >= 0:
		w.left = declared
	case last:
		w.left = size
	default:
		// Without this, nginx holds the pieces back.
		line("X-Accel-Buffering", "no")
		if w.framed = w.request.ProtoAtLeast(1, 1); w.framed {
			line("Transfer-Encoding", "chunked")
		}
	}
	if w.left != chunked {
		line("Content-Length", strconv.FormatInt(w.left, 10))
	}
	w.final = w.request.Close || !w.request.ProtoAtLeast(1, 1) || w.header.Get("Connection") == "close" ||
		w.body.unread.Load() || w.conn.headersOnly || w.server.requests.closed()
	if w.status == http.StatusSwitchingProtocols {
		line("Connection", "Upgrade")
	} else if w.final {
		line("Connection", "close")
	}
	line("Date", time.Now().UTC().Format(http.TimeFormat))
	line("X-Request-Id", w.id)
	line("X-Content-Type-Options", "nosniff")
	_ = w.header.WriteSubset(out, gatewaysOwn) // A buffer takes every write.
	out.WriteString("\r\n")
}

// gatewaysOwn are the headers that an adapter can't set as it likes.
var gatewaysOwn = map[string]bool{
	"Connection": true, "Content-Length": true, "Transfer-Encoding": true, "Trailer": true,
	"Date": true, "X-Request-Id": true, "X-Content-Type-Options": true,
}

// retract forgets a reply of which nothing has been sent.
func (w *bridgeReply) retract() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.begun || w.err != nil {
		return false
	}
	w.status, w.held = 0, nil
	clear(w.header)
	return true
}

func (w *bridgeReply) abort() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err = http.ErrAbortHandler; w.taken != nil {
		_ = w.taken.Close()
	}
}

// finish ends the reply, or waits for a hijacked connection to be closed.
func (w *bridgeReply) finish(ctx *fasthttp.RequestCtx) {
	w.mu.Lock()
	w.sendLocked(nil, true)
	broken, taken := w.err != nil, w.taken
	w.err = errReplied
	w.mu.Unlock()

	switch {
	case taken != nil:
		taken.wait(w.server.working)
		ctx.SetConnectionClose()
	case broken:
		// HTTP/1.0 would take an orderly close for the end of the body.
		if socket, ok := bare(w.conn.Conn).(*net.TCPConn); ok && w.left == chunked && !w.framed {
			_ = socket.SetLinger(0)
			_ = socket.Close()
		}
		ctx.SetConnectionClose()
	case w.final:
		hangUp(ctx)
	}
}
