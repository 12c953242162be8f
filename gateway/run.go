package gateway

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/gofiber/fiber/v2"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/gateway/internal/replies"
)

func (s *Server) admitRun(ctx *fiber.Ctx) error {
	c := connOf(ctx.Context())
	c.id = "run_" + strings.TrimPrefix(c.id, "req_")
	return s.admitTenant(ctx)
}

func (s *Server) run(ctx *fiber.Ctx) error {
	request, err := s.runRequest(ctx)
	if err != nil {
		return err
	}
	request.RateLimit = new(api.RateLimit)
	if wantsEvents(ctx) {
		return s.stream(ctx, s.runEvents(request))
	}
	c := connOf(ctx.Context())
	c.startWatch()
	defer c.stopWatch()
	reply, err := s.dispatcher.Run(c.ctx, request)
	showRateLimit(ctx.Set, *request.RateLimit)
	if err != nil {
		return err
	}
	return sendRouted(ctx, reply.Tier, reply.Route.Score, reply)
}

func (s *Server) explain(ctx *fiber.Ctx) error {
	request, err := s.runRequest(ctx)
	if err != nil {
		return err
	}
	explanation, err := s.dispatcher.Explain(request)
	if err != nil {
		return err
	}
	return sendRouted(ctx, explanation.Tier, explanation.Route.Score, explanation)
}

func (s *Server) runRequest(ctx *fiber.Ctx) (dispatch.Request, error) {
	body := new(api.RunRequest)
	err := s.decodeCall(ctx, body, "code")
	if err == nil {
		body.User, err = userOf(ctx, body.User)
	}
	c := connOf(ctx.Context())
	return dispatch.Request{ID: c.id, Caller: c.caller, Pin: pinOf(ctx), Body: body}, err
}

// pinOf joins several pins, so that they name no rung: none is quietly picked.
func pinOf(ctx *fiber.Ctx) string {
	return string(bytes.Join(ctx.Request().Header.PeekAll(api.HeaderTier), []byte(", ")))
}

// setHeader sets a header of the reply.
type setHeader func(name, value string)

// showRateLimit sets the headers of a tenant that has a quota of requests.
func showRateLimit(set setHeader, limit api.RateLimit) {
	if limit.Limit == 0 {
		return
	}
	set("X-RateLimit-Limit", strconv.FormatInt(limit.Limit, 10))
	set("X-RateLimit-Remaining", strconv.FormatInt(limit.Remaining, 10))
	set("X-RateLimit-Reset", replies.WholeSeconds(limit.Reset))
}

func showRoute(set setHeader, tier api.Tier, score int) {
	if tier != "" {
		set(api.HeaderTier, string(tier))
	}
	set(api.HeaderRisk, strconv.Itoa(score))
}

func sendRouted(ctx *fiber.Ctx, tier api.Tier, score int, reply any) error {
	showRoute(ctx.Set, tier, score)
	return send(ctx.Context(), fiber.StatusOK, reply)
}
