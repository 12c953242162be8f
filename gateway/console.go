package gateway

import (
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"
	"github.com/gofiber/fiber/v2/middleware/adaptor"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/dashboard"
	"github.com/rung/rung/gateway/metrics"
)

// addConsole mounts what operators watch: the dashboard, its series and the metrics.
func (s *Server) addConsole() {
	sources := metrics.Sources{
		Capacity: s.dispatcher.Capacity, Store: s.tenants.Outage, AuditDropped: s.audit.Dropped, Sessions: s.dispatcher.SessionCounts,
	}
	if s.certificates != nil {
		sources.CertificateExpiry = func() time.Time { return s.certificates.Current().Leaf.NotAfter }
	}
	scrape := adaptor.HTTPHandler(s.metrics.Handler(sources))
	s.app.Get("/metrics", s.audited("metrics.get", false, s.guard(s.admitScraper, withQuery(scrape))))
	s.app.Get("/admin/stats", s.view("stats.get", s.stats, "window"))

	s.dashboard.Mount(s.app, dashboard.Gateway{
		Public:  func(handler fiber.Handler) fiber.Handler { return s.guard(admitAnyone, handler) },
		Admin:   func(handler fiber.Handler) fiber.Handler { return s.view("dashboard.use", handler) },
		Decode:  s.decode,
		Run:     func(ctx *fiber.Ctx, keyID string) error { return s.playAs(ctx, keyID, "run_", s.run) },
		Explain: func(ctx *fiber.Ctx, keyID string) error { return s.playAs(ctx, keyID, "req_", s.explain) },
		Audit:   s.auditDashboard,
	})
}

func (s *Server) stats(ctx *fiber.Ctx) error {
	stats, err := s.metrics.Stats(s.working, connOf(ctx.Context()).query.Get("window"))
	return answer(ctx, fiber.StatusOK, stats, err)
}

// playAs serves the admin's request as if a tenant's key had sent it.
func (s *Server) playAs(ctx *fiber.Ctx, keyID, idPrefix string, handler fiber.Handler) error {
	c := connOf(ctx.Context())
	c.id = idPrefix + strings.TrimPrefix(c.id, "req_")
	caller, err := s.tenants.CallerByKeyID(keyID)
	if api.CodeOf(err) == api.CodeUnauthorized {
		// A 401 would mean that the admin's own session had ended.
		return api.Errorf(api.CodeNotFound, "that key is unknown, expired or revoked; choose another")
	}
	if err != nil {
		return err
	}
	c.caller = caller
	return handler(ctx)
}

func (s *Server) auditDashboard(ctx *fiber.Ctx, action, outcome string) {
	c := connOf(ctx.Context())
	record := &api.AuditRecord{Action: action, Outcome: outcome}
	if c.caller != nil {
		record.Tenant, record.Key = c.caller.Tenant.Name, c.caller.Key.ID
	}
	s.record(c, record, c.admin || outcome == string(api.StatusOK))
}
