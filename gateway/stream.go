package gateway

import (
	"errors"
	"io"
	"time"

	"github.com/gofiber/fiber/v2"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/internal/relay"
)

// silence is well within the read timeouts of common proxies, and above the
// default wait for a sandbox, so that a full rung is still a 503.
const silence = 15 * time.Second

// stream replies with the pieces that a producer makes. An error that comes
// before the first piece or heartbeat is returned, like any handler's.
func (s *Server) stream(ctx *fiber.Ctx, stream relay.Stream) error {
	c := connOf(ctx.Context())
	c.startWatch()
	pieces := relay.Start(c.ctx, stream, s.silence)
	header, err := pieces.Begin()
	for name, value := range header {
		ctx.Set(name, value)
	}
	if err != nil {
		c.stopWatch()
		_ = pieces.Close() // Begin has given its error.
		return err
	}
	markStream(ctx, stream.ContentType)
	judge := func(err error) *api.Error {
		refusal, _ := s.judge(c, err)
		return refusal
	}
	s.sendLater(ctx, chunked, func(w io.Writer) error { return pieces.Copy(w, judge) }, pieces.Close)
	return nil
}

// markStream keeps caches, compressors and nginx from holding a reply's pieces back.
func markStream(ctx *fiber.Ctx, contentType string) {
	ctx.Set(fiber.HeaderContentType, contentType)
	ctx.Set(fiber.HeaderCacheControl, "no-cache, no-store, no-transform")
	ctx.Set("X-Accel-Buffering", "no")
}

// sendLater gives the reply a body that is written after the handler has
// returned, so neither function may use ctx. Until then the request stays in
// flight, and keeps its part of the budget and the watch, which the caller has
// started. An error from write cuts the connection. end is called in any case,
// and its error is logged.
func (s *Server) sendLater(ctx *fiber.Ctx, length int, write func(io.Writer) error, end func() error) {
	c := connOf(ctx.Context())
	s.requests.stay()
	held := exchange{caller: c.caller, held: c.held}
	c.held = 0
	ctx.Response().SetBodyStream(&lateBody{write: write, close: func() {
		if err := end(); err != nil {
			_, _ = s.judge(c, err)
		}
		c.stopWatch()
		s.bodies.release(&held)
		s.requests.leave()
	}}, length)
}

// lateBody is a fasthttp.BodyWriterTo. That writes and closes it on the
// connection's own goroutine, and flushes each Write of a chunked one.
type lateBody struct {
	write func(io.Writer) error
	close func()
}

func (*lateBody) SupportsBodyWriteTo() bool { return true }

func (*lateBody) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

func (b *lateBody) WriteTo(w io.Writer) (int64, error) {
	counted := &counter{Writer: w}
	err := b.write(counted)
	return counted.bytes, err
}

func (b *lateBody) Close() error {
	b.close()
	return nil
}

type counter struct {
	io.Writer
	bytes int64
}

func (c *counter) Write(p []byte) (int, error) {
	n, err := c.Writer.Write(p)
	c.bytes += int64(n)
	return n, err
}
