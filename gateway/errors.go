package gateway

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"

	"github.com/gofiber/fiber/v2"
	"github.com/valyala/fasthttp"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/internal/replies"
	"github.com/rung/rung/tenants"
)

var statuses = replies.Statuses

var (
	errShuttingDown = api.Errorf(api.CodeOverloaded, "the server is shutting down; try again shortly")
	errNoRung       = api.Errorf(api.CodeTierUnavailable, "no rung is available; GET /capacity and `rung doctor` say why")
	errHungUp       = invalid("the client closed its side of the connection, which cancels a run; keep it open until the reply")
)

func invalid(format string, args ...any) error {
	return api.Errorf(api.CodeInvalidRequest, format, args...)
}

// withStatus is a refusal for which HTTP has a more exact status than its code's.
type withStatus struct {
	error
	status int
}

func (e withStatus) Unwrap() error { return e.error }

// judge logs an error, and says what its caller is to hear: only an *api.Error's words.
func (s *Server) judge(c *conn, err error) (*api.Error, int) {
	if errors.Is(err, context.Canceled) && c.ctx.Err() != nil {
		if err = errHungUp; s.working.Err() != nil {
			err = errShuttingDown
		}
	}
	level, what, status := slog.LevelInfo, "refused a request", statuses[api.CodeOf(err)]
	refusal, _ := errors.AsType[*api.Error](err)
	if exact, ok := errors.AsType[withStatus](err); ok {
		status = exact.status
	}
	if status == 0 {
		level, what, status = slog.LevelError, "a request failed", fiber.StatusInternalServerError
		if api.CodeOf(err) != api.CodeInternal { // A lost sandbox or node is explained in its own words.
			refusal = api.Errorf(api.CodeInternal, "the server failed; its log has the cause, under %s", c.id)
		}
	}
	cause := tenants.MaskKeys(err.Error())
	switch refusal.Code {
	case api.CodeTierUnavailable, api.CodeTierUnsuitable, api.CodeInstallFailed:
		cause = string(refusal.Code) // The message can quote the program, as in a path that it needs.
	case api.CodeRateLimited, api.CodeQuotaExceeded, api.CodeOverloaded:
		level = slog.LevelDebug // These come in floods, and the metrics count them.
	}
	s.log.Log(c.ctx, level, what, "id", c.id, "client", c.RemoteAddr().String(), "tenant", c.tenant(),
		"route", c.route, "status", status, "error", cause)
	return refusal, status
}

// fail turns every error into its reply and its log line.
func (s *Server) fail(ctx *fasthttp.RequestCtx, err error) {
	refusal, status := s.judge(connOf(ctx), err)
	if status == fiber.StatusUnauthorized {
		ctx.Response.Header.Set(fiber.HeaderWWWAuthenticate, "Bearer")
	}
	if wait := replies.RetryAfter(refusal); wait != "" {
		ctx.Response.Header.Set(fiber.HeaderRetryAfter, wait)
	}
	// Two strings always encode.
	_ = send(ctx, status, api.ErrorReply{Error: refusal})
}

// routeFailed takes the errors of handlers, and Fiber's own two.
func (s *Server) routeFailed(ctx *fiber.Ctx, err error) error {
	if own, ok := errors.AsType[*fiber.Error](err); ok {
		switch own.Code {
		case fiber.StatusNotFound:
			err = s.noRoute(ctx.Path())
		case fiber.StatusMethodNotAllowed:
			err = withStatus{invalid("%.100q doesn't take %s; use %s", ctx.Path(), ctx.Method(), ctx.GetRespHeader(fiber.HeaderAllow)), own.Code}
		}
	}
	s.fail(ctx.Context(), err)
	return nil
}

func (s *Server) noRoute(asked string) error {
	if strings.HasPrefix(asked+"/", "/compat/") {
		return s.noAdapter()
	}
	return api.Errorf(api.CodeNotFound, "there is no route %.100q; POST /run runs code, and GET /openapi.json lists the routes", tenants.MaskKeys(asked))
}

// malformed answers what fasthttp couldn't read as a request.
func (s *Server) malformed(ctx *fasthttp.RequestCtx, cause error) {
	c := connOf(ctx)
	c.exchange = exchange{id: newID("req_")}
	_, overflow := errors.AsType[*fasthttp.ErrSmallBuffer](cause)
	var err error
	switch {
	case s.working.Err() != nil:
		err = errShuttingDown
	case overflow:
		err = withStatus{
			api.Errorf(api.CodeTooLarge, "the request line and headers are over %s; send fewer or shorter ones", size(maxHeaderBytes)),
			fiber.StatusRequestHeaderFieldsTooLarge,
		}
	case errors.Is(cause, os.ErrDeadlineExceeded) || errors.Is(cause, fasthttp.ErrTimeout):
		err = withStatus{
			invalid("the request didn't arrive within %v; end the headers with an empty line, and send as many bytes as Content-Length says", patience),
			fiber.StatusRequestTimeout,
		}
	default:
		// What fasthttp quotes is the request's own text, which may hold a key.
		reason, _, _ := strings.Cut(cause.Error(), `"`)
		err = invalid("the request is not well-formed HTTP/1.1 (%.120s); this port takes neither TLS nor HTTP/2", strings.TrimRight(reason, ":=, "))
	}
	s.fail(ctx, err)
	ctx.Response.Header.Set(fiber.HeaderXRequestID, c.id)
	hangUp(ctx)
}
