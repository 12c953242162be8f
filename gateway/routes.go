package gateway

import (
	"bytes"
	_ "embed"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofiber/fiber/v2"
)

//go:embed openapi.json
var openAPI []byte

func describe(version string) []byte {
	// Bytes that aren't UTF-8 are reported, but replaced too.
	quoted, _ := jsontext.AppendQuote(nil, version)
	return bytes.Replace(openAPI, []byte(`"VERSION"`), quoted, 1)
}

func (s *Server) addRoutes() {
	s.app.Post("/run", s.guard(s.admitRun, s.run))
	s.app.Post("/explain", s.guard(s.admitTenant, s.explain))

	s.app.Post("/admin/tenants", s.guard(s.admitAdmin, s.createTenant))
	s.app.Get("/admin/tenants", s.guard(s.admitAdmin, s.listTenants))
	s.app.Get("/admin/tenants/:name", s.guard(s.admitAdmin, s.getTenant))
	s.app.Patch("/admin/tenants/:name", s.guard(s.admitAdmin, s.patchTenant))
	s.app.Delete("/admin/tenants/:name", s.guard(s.admitAdmin, s.deleteTenant))
	s.app.Post("/admin/tenants/:name/keys", s.guard(s.admitAdmin, s.createKey))
	s.app.Get("/admin/tenants/:name/keys", s.guard(s.admitAdmin, s.listKeys))
	s.app.Delete("/admin/keys/:id", s.guard(s.admitAdmin, s.revokeKey))
	s.app.Get("/capacity", s.guard(s.admitAdmin, s.capacity))

	s.app.Get("/healthz", s.guard(admitAnyone, s.healthz))
	s.app.Get("/readyz", s.guard(admitAnyone, s.readyz))
	s.app.Get("/openapi.json", s.guard(admitAnyone, s.description))
}

// guard runs handler once the headers alone have passed admit and the checks on a body.
func (s *Server) guard(admit, handler fiber.Handler) fiber.Handler {
	return func(ctx *fiber.Ctx) error {
		c := connOf(ctx.Context())
		c.route = ctx.Route().Path
		if err := admit(ctx); err != nil {
			return err
		}
		if int64(ctx.Request().Header.ContentLength()) > s.maxBody {
			return s.tooLarge("the body")
		}
		if c.headersOnly {
			ctx.Status(fiber.StatusContinue)
			return nil
		}
		defer s.bodies.release(&c.exchange)
		return handler(ctx)
	}
}

type probe struct {
	Status  string `json:"status"`
	Version string `json:"version"`
}

func (s *Server) healthz(ctx *fiber.Ctx) error {
	return send(ctx.Context(), fiber.StatusOK, probe{Status: "ok", Version: s.version})
}

func (s *Server) readyz(ctx *fiber.Ctx) error {
	if s.requests.closed() {
		return errShuttingDown
	}
	for _, node := range s.dispatcher.Capacity().Nodes {
		for _, tier := range node.Tiers {
			if tier.Available {
				return s.healthz(ctx)
			}
		}
	}
	return errNoRung
}

func (s *Server) description(ctx *fiber.Ctx) error {
	sendJSON(ctx.Context(), fiber.StatusOK, s.openAPI)
	return nil
}
