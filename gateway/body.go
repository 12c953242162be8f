package gateway

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/gofiber/fiber/v2"
	"github.com/valyala/fasthttp"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/internal/strictjson"
)

// chunked is fasthttp's content length for a body that declares none.
const chunked = -1

// streamed says whether part of the body is left on the connection for a handler to read.
func streamed(ctx *fasthttp.RequestCtx) bool {
	length := ctx.Request.Header.ContentLength()
	return length == chunked || length > prefetchBytes
}

// decode reads the body into v as JSON, whatever its content type says.
func (s *Server) decode(ctx *fiber.Ctx, v any, required ...string) error {
	if len(ctx.Request().URI().QueryString()) > 0 {
		return invalid("this route takes no query; put fields in the JSON body, and pin a rung with the header %s", api.HeaderTier)
	}
	body, err := s.readBody(ctx.Context())
	if err != nil {
		return err
	}
	return strictjson.Unmarshal(body, v, required...)
}

// readBody stands in for Fiber's, which decompresses without a limit.
func (s *Server) readBody(ctx *fasthttp.RequestCtx) ([]byte, error) {
	c, length := connOf(ctx), int64(ctx.Request.Header.ContentLength())
	if length == 0 || ctx.RequestBodyStream() == nil {
		return nil, nil
	}
	wire := &upload{conn: c, stream: ctx.RequestBodyStream(), declared: length, paced: streamed(ctx)}
	defer func() { c.bodyRead = errors.Is(wire.err, io.EOF) }()
	codec, err := codecOf(&ctx.Request.Header)
	switch {
	case err != nil:
		return nil, err
	case codec != nil:
		return s.expand(wire, codec)
	case length == chunked:
		return s.gather(c, wire, freeBytes-1)
	}
	return s.gather(c, wire, length)
}

// gather reads all of r, within the limit and the budget, starting with room for guess bytes.
func (s *Server) gather(c *conn, r io.Reader, guess int64) ([]byte, error) {
	var body []byte
	for {
		if len(body) == cap(body) {
			// One spare byte tells the end from an excess.
			room := min(max(guess, 2*int64(len(body))), s.maxBody) + 1
			if err := s.bodies.take(&c.exchange, room-int64(cap(body))); err != nil {
				return nil, err
			}
			body = append(make([]byte, 0, room), body...)
		}
		n, err := r.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case int64(len(body)) > s.maxBody:
			return nil, s.tooLarge("the body, once decompressed,")
		case err == io.EOF:
			return body, nil
		case err != nil:
			return nil, err
		}
	}
}

func (s *Server) tooLarge(what string) error {
	return api.Errorf(api.CodeTooLarge, "%s is over the limit of %s; send fewer or smaller files", what, size(s.maxBody))
}

func size(bytes int64) string {
	switch {
	case bytes%(1<<20) == 0:
		return fmt.Sprintf("%d MiB", bytes>>20)
	case bytes%(1<<10) == 0:
		return fmt.Sprintf("%d KiB", bytes>>10)
	}
	return fmt.Sprintf("%d bytes", bytes)
}

// upload is a body as it arrives, held to its length, the limit and the pace.
type upload struct {
	conn     *conn
	stream   io.Reader
	declared int64
	paced    bool

	read, renewAt int64
	// err is io.EOF or a refusal, and is final.
	err error
}

func (u *upload) Read(p []byte) (int, error) {
	if u.err != nil {
		return 0, u.err
	}
	s := u.conn.server
	if u.paced && u.read >= u.renewAt {
		u.renewAt = u.read + paceBytes
		_ = u.conn.SetReadDeadline(time.Now().Add(patience))
	}
	n, err := u.stream.Read(p)
	u.read += int64(n)
	switch {
	case u.read > s.maxBody:
		n, u.err = 0, s.tooLarge("the body")
	case err == nil, err == io.EOF && u.read >= u.declared:
		u.err = err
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
