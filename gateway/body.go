package gateway

import (
	"fmt"
	"io"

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
	if len(ctx.Request().URI().QueryString()) > 0 && connOf(ctx.Context()).query == nil {
		return invalid("this route takes no query; put fields in the JSON body, and pin a rung with the header %s", api.HeaderTier)
	}
	body, err := s.readBody(ctx.Context())
	if err != nil {
		return err
	}
	return strictjson.Unmarshal(body, v, required...)
}

// decodeCall is decode for a tenant's key, which may have been revoked during the upload.
func (s *Server) decodeCall(ctx *fiber.Ctx, v any, required ...string) error {
	err := s.decode(ctx, v, required...)
	if err == nil && streamed(ctx.Context()) && !connOf(ctx.Context()).admin {
		err = s.admitTenant(ctx)
	}
	return err
}

// readBody stands in for Fiber's, which decompresses without a limit.
func (s *Server) readBody(ctx *fasthttp.RequestCtx) ([]byte, error) {
	c, length := connOf(ctx), int64(ctx.Request.Header.ContentLength())
	if length == 0 || ctx.RequestBodyStream() == nil {
		return nil, nil
	}
	wire := newUpload(ctx, s.maxBody)
	defer func() { c.bodyRead = wire.whole() }()
	return s.readWhole(wire, &ctx.Request.Header)
}

func (s *Server) readWhole(wire *upload, header *fasthttp.RequestHeader) ([]byte, error) {
	c, length := wire.conn, wire.declared
	codec, err := codecOf(header)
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
	return api.Errorf(api.CodeTooLarge, "%s is over the limit of %s; send fewer or smaller files, or upload them to a session", what, size(s.maxBody))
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
