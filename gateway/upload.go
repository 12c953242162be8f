package gateway

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofiber/fiber/v2"
	"github.com/valyala/fasthttp"
)

var errUploadStopped = errors.New("the request has been answered")

// upload is a body as it arrives, held to its length, a limit and the pace.
// One that breaks off ends in an error, never in io.EOF.
type upload struct {
	conn            *conn
	stream          io.Reader
	declared, limit int64
	paced           bool
	stopped         atomic.Bool

	mu            sync.Mutex
	read, renewAt int64
	// allowance is the time that is left for the bytes up to renewAt. It runs
	// only during a Read, since a slow consumer isn't the client's fault.
	allowance time.Duration
	// err is io.EOF, a refusal or errUploadStopped, and is final.
	err error
}

func newUpload(ctx *fasthttp.RequestCtx, limit int64) *upload {
	u := &upload{
		conn: connOf(ctx), stream: ctx.RequestBodyStream(),
		declared: int64(ctx.Request.Header.ContentLength()), limit: limit, paced: streamed(ctx),
	}
	if u.stream == nil {
		u.stream, u.declared = http.NoBody, 0
	}
	return u
}

func (u *upload) Read(p []byte) (int, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.err != nil {
		return 0, u.err
	}
	s := u.conn.server
	n, err := u.readPacedLocked(p)
	u.read += int64(n)
	switch {
	case u.read > u.limit:
		n, u.err = 0, s.tooLarge("the body")
	case err == nil, err == io.EOF && u.read >= u.declared: //nolint:errorlint // Only a bare io.EOF is a clean end.
		u.err = err
	case u.stopped.Load():
		u.err = errUploadStopped
	case s.working.Err() != nil:
		u.err = errShuttingDown
	case errors.Is(err, os.ErrDeadlineExceeded):
		u.err = withStatus{
			invalid("the body stalled after %d bytes; send at least %s of it every %v", u.read, size(paceBytes), patience),
			fiber.StatusRequestTimeout,
		}
	case u.declared == chunked:
		u.err = invalid("the body's chunked encoding is broken or cut short after %d bytes; send it again", u.read)
	default:
		u.err = invalid("the body ended after %d bytes, but Content-Length says %d; send it again", u.read, u.declared)
	}
	return n, u.err
}

func (u *upload) readPacedLocked(p []byte) (int, error) {
	if u.paced {
		if u.read >= u.renewAt {
			u.renewAt, u.allowance = u.read+paceBytes, patience
		}
		deadline := time.Now().Add(u.allowance)
		defer func() { u.allowance = time.Until(deadline) }()
		_ = u.conn.SetReadDeadline(deadline)
	}
	// This comes after the deadline is set, which may have undone stop's.
	if u.stopped.Load() {
		return 0, errUploadStopped
	}
	return u.stream.Read(p)
}

// stop takes the body back from a consumer that may still be reading it in
// another goroutine, as a call to a peer does. fasthttp is about to reuse it.
func (u *upload) stop() {
	u.stopped.Store(true)
	_ = u.conn.SetReadDeadline(longAgo)
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.err == nil {
		u.err = errUploadStopped
	}
}

// fail makes a consumer's refusal final.
func (u *upload) fail(err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.err = err
}

// done is whole for a consumer that stop may interrupt.
func (u *upload) done() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.whole()
}

// whole says whether the body was read to its end. No Read may be under way.
func (u *upload) whole() bool { return errors.Is(u.err, io.EOF) }
