package gateway

import (
	"context"

	"github.com/gofiber/fiber/v2"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
)

func (s *Server) addSessions() {
	route := func(handler callHandler) fiber.Handler { return s.guard(s.admitTenant, withCall(handler)) }
	s.app.Post("/sessions", route(s.createSession))
	s.app.Get("/sessions", route(s.listSessions))
	s.app.Get("/sessions/:id", route(s.onSession(s.dispatcher.Session)))
	s.app.Patch("/sessions/:id", route(s.updateSession))
	s.app.Delete("/sessions/:id", route(s.endSession))
	s.app.Post("/sessions/:id/interrupt", route(s.onSession(s.dispatcher.Interrupt)))
	s.app.Post("/sessions/:id/pause", route(s.onSession(s.dispatcher.Pause)))
	s.app.Post("/sessions/:id/resume", route(s.onSession(s.dispatcher.Resume)))
	s.app.Post("/sessions/:id/fork", route(s.forkSession))

	s.app.Get("/admin/sessions", s.view("session.list", s.listAllSessions))
	s.app.Delete("/admin/sessions/:id", s.change("session.end", s.endAnySession))
}

// callHandler serves a tenant's call about sessions.
type callHandler func(ctx *fiber.Ctx, call dispatch.Call) error

// withCall makes the call from the path, the headers and the query, which may hold user and the named parameters.
func withCall(handler callHandler, params ...string) fiber.Handler {
	return withQuery(func(ctx *fiber.Ctx) error {
		c := connOf(ctx.Context())
		user, err := userOf(ctx, c.query.Get("user"))
		if err != nil {
			return err
		}
		call := dispatch.Call{ID: c.id, Caller: c.caller, Session: param(ctx, "id"), User: user, RateLimit: new(api.RateLimit)}
		ctx.Set(fiber.HeaderCacheControl, "no-store")
		err = handler(ctx, call)
		showRateLimit(ctx.Set, *call.RateLimit)
		return err
	}, append(params, "user")...)
}

// userOf returns the end user, who may be named in several places if they all agree.
func userOf(ctx *fiber.Ctx, user string) (string, error) {
	var err error
	for _, named := range ctx.Request().Header.PeekAll(api.HeaderUser) {
		if user, err = sameUser(user, string(named)); err != nil {
			break
		}
	}
	return user, err
}

func sameUser(a, b string) (string, error) {
	if a != "" && b != "" && a != b {
		return "", invalid("user: the request names two, %.40q and %.40q; give one, in %s, the query or the body", a, b, api.HeaderUser)
	}
	return max(a, b), nil
}

func (s *Server) createSession(ctx *fiber.Ctx, call dispatch.Call) error {
	request := new(api.SessionRequest)
	err := s.decodeCall(ctx, request)
	if err == nil {
		request.User, err = sameUser(request.User, call.User)
	}
	if err != nil {
		return err
	}
	call.Pin, call.User = pinOf(ctx), request.User
	c := connOf(ctx.Context())
	c.startWatch()
	defer c.stopWatch()
	session, err := s.dispatcher.CreateSession(c.ctx, call, request)
	return sendSession(ctx, fiber.StatusCreated, session, err)
}

func sendSession(ctx *fiber.Ctx, status int, session *api.Session, err error) error {
	if err == nil {
		showRoute(ctx.Set, session.Tier, session.Route.Score)
	}
	return answer(ctx, status, session, err)
}

func (s *Server) listSessions(ctx *fiber.Ctx, call dispatch.Call) error {
	list, err := s.dispatcher.Sessions(s.working, call)
	return answer(ctx, fiber.StatusOK, list, err)
}

// onSession serves a call that has no fields. It is carried out even if the client leaves.
func (s *Server) onSession(do func(context.Context, dispatch.Call) (*api.Session, error)) callHandler {
	return func(ctx *fiber.Ctx, call dispatch.Call) error {
		if err := s.decodeCall(ctx, &struct{}{}); err != nil {
			return err
		}
		session, err := do(s.working, call)
		return sendSession(ctx, fiber.StatusOK, session, err)
	}
}

func (s *Server) updateSession(ctx *fiber.Ctx, call dispatch.Call) error {
	var lifetimes api.Lifetimes
	if err := s.decodeCall(ctx, &lifetimes); err != nil {
		return err
	}
	session, err := s.dispatcher.UpdateSession(s.working, call, lifetimes)
	return sendSession(ctx, fiber.StatusOK, session, err)
}

func (s *Server) endSession(ctx *fiber.Ctx, call dispatch.Call) error {
	return answer(ctx, fiber.StatusNoContent, nil, s.dispatcher.EndSession(s.working, call))
}

func (s *Server) forkSession(ctx *fiber.Ctx, call dispatch.Call) error {
	// A count that was worked out as zero must not make one.
	request := api.ForkRequest{Count: 1}
	if err := s.decodeCall(ctx, &request); err != nil {
		return err
	}
	if request.Count < 1 {
		return invalid("count: must be at least 1; leave it out for one copy")
	}
	c := connOf(ctx.Context())
	c.startWatch()
	defer c.stopWatch()
	forks, err := s.dispatcher.Fork(c.ctx, call, request.Count)
	return answer(ctx, fiber.StatusCreated, forks, err)
}

func (s *Server) listAllSessions(ctx *fiber.Ctx) error {
	list, err := s.dispatcher.AllSessions(s.working)
	return answer(ctx, fiber.StatusOK, list, err)
}

func (s *Server) endAnySession(ctx *fiber.Ctx) error {
	id := param(ctx, "id")
	err := s.dispatcher.EndAnySession(s.working, id)
	if err == nil {
		connOf(ctx.Context()).action.Session = id
	}
	return answer(ctx, fiber.StatusNoContent, nil, err)
}
