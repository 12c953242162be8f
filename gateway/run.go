package gateway

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/gofiber/fiber/v2"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
)

const eventStream = "text/event-stream"

func (s *Server) admitRun(ctx *fiber.Ctx) error {
	c := connOf(ctx.Context())
	c.id = "run_" + strings.TrimPrefix(c.id, "req_")
	if err := s.admitTenant(ctx); err != nil {
		return err
	}
	if strings.Contains(strings.ToLower(ctx.Get(fiber.HeaderAccept)), eventStream) && ctx.Accepts(fiber.MIMEApplicationJSON) == "" {
		return invalid("Accept: streaming (%s) is not offered yet; accept application/json", eventStream)
	}
	return nil
}

func (s *Server) run(ctx *fiber.Ctx) error {
	request, err := s.runRequest(ctx)
	if err != nil {
		return err
	}
	c := connOf(ctx.Context())
	c.startWatch()
	defer c.stopWatch()
	request.RateLimit = new(api.RateLimit)
	reply, err := s.dispatcher.Run(c.ctx, request)
	showRateLimit(ctx, *request.RateLimit)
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
	// Several pins, joined, name no rung: none is quietly picked.
	pin := string(bytes.Join(ctx.Request().Header.PeekAll(api.HeaderTier), []byte(", ")))
	body := new(api.RunRequest)
	if err := s.decode(ctx, body, "code"); err != nil {
		return dispatch.Request{}, err
	}
	c := connOf(ctx.Context())
	if streamed(ctx.Context()) && !c.admin {
		// The key may have been revoked during the upload.
		if err := s.admitTenant(ctx); err != nil {
			return dispatch.Request{}, err
		}
	}
	return dispatch.Request{ID: c.id, Caller: c.caller, Pin: pin, Body: body}, nil
}

// showRateLimit sets the headers of a tenant that has a quota of requests.
func showRateLimit(ctx *fiber.Ctx, limit api.RateLimit) {
	if limit.Limit == 0 {
		return
	}
	ctx.Set("X-RateLimit-Limit", strconv.FormatInt(limit.Limit, 10))
	ctx.Set("X-RateLimit-Remaining", strconv.FormatInt(limit.Remaining, 10))
	ctx.Set("X-RateLimit-Reset", wholeSeconds(limit.Reset))
}

func sendRouted(ctx *fiber.Ctx, tier api.Tier, score int, reply any) error {
	if tier != "" {
		ctx.Set(api.HeaderTier, string(tier))
	}
	ctx.Set(api.HeaderRisk, strconv.Itoa(score))
	return send(ctx.Context(), fiber.StatusOK, reply)
}
