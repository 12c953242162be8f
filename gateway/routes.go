package gateway

import (
	"bytes"
	_ "embed"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofiber/fiber/v2"

	"github.com/rung/rung/api"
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
	s.app.Post("/run/batch", s.guard(s.admitRun, s.runBatch))
	s.app.Post("/explain", s.guard(s.admitTenant, s.explain))
	s.addSessions()
	s.addFiles()
	s.addSecrets()

	s.app.Post("/admin/tenants", s.change("tenant.create", s.createTenant))
	s.app.Get("/admin/tenants", s.view("tenant.list", s.listTenants))
	s.app.Get("/admin/tenants/:name", s.view("tenant.get", s.getTenant))
	s.app.Patch("/admin/tenants/:name", s.change("tenant.update", s.patchTenant))
	s.app.Delete("/admin/tenants/:name", s.change("tenant.delete", s.deleteTenant))
	s.app.Post("/admin/tenants/:name/keys", s.change("key.create", s.createKey))
	s.app.Get("/admin/tenants/:name/keys", s.view("key.list", s.listKeys))
	s.app.Post("/admin/keys/:id/rotate", s.change("key.rotate", s.rotateKey))
	s.app.Delete("/admin/keys/:id", s.change("key.revoke", s.revokeKey))
	s.app.Get("/admin/settings", s.view("settings.get", s.getSettings))
	s.app.Patch("/admin/settings", s.change("settings.update", s.patchSettings))
	// An export changes nothing, but takes every key's hash away.
	s.app.Get("/admin/export", s.change("store.export", s.exportStore))
	s.app.Post("/admin/import", s.change("store.import", s.importStore))
	s.app.Post("/admin/backup", s.change("store.backup", s.backUp))

	s.app.Get("/admin/audit", s.view("audit.get", s.queryAudit, auditParams...))
	s.app.Get("/admin/usage", s.view("usage.get", s.usage, usageParams...))
	s.app.Get("/admin/quotas", s.view("quotas.get", s.quotas))
	s.app.Get("/capacity", s.view("capacity.get", s.capacity))
	s.addConsole()

	s.app.Get("/healthz", s.guard(admitAnyone, s.healthz))
	s.app.Get("/readyz", s.guard(admitAnyone, s.readyz))
	s.app.Get("/openapi.json", s.guard(admitAnyone, s.description))
}

// guard runs handler once the headers alone have passed admit and the checks on a body.
func (s *Server) guard(admit, handler fiber.Handler) fiber.Handler {
	return s.guardUpTo(s.maxBody, admit, handler)
}

func (s *Server) guardUpTo(maxBody int64, admit, handler fiber.Handler) fiber.Handler {
	return func(ctx *fiber.Ctx) error {
		c := connOf(ctx.Context())
		c.route = ctx.Route().Path
		if err := admit(ctx); err != nil {
			return err
		}
		if int64(ctx.Request().Header.ContentLength()) > maxBody {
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

// readyz counts the rungs of peers too, since runs are handed to them. Asked about one rung, it counts only this node's.
func (s *Server) readyz(ctx *fiber.Ctx) error {
	if s.requests.closed() {
		return errShuttingDown
	}
	if err := s.tenants.Healthy(); err != nil {
		return err
	}
	nodes := s.dispatcher.Capacity().Nodes
	if own := api.Tier(ctx.Query("tier")); own != "" {
		switch {
		case !slices.Contains(api.Ladder(), own):
			return invalid("tier: must be wasm, gvisor or microvm")
		case !nodes[0].Tiers[own].Available:
			return api.Errorf(api.CodeTierUnavailable, "this node doesn't offer %s; GET /capacity and `rung doctor` say why", own)
		}
	}
	for _, node := range nodes {
		for _, tier := range node.Tiers {
			if tier.Available && !node.Draining {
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
