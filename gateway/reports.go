package gateway

import (
	"bytes"
	"fmt"

	"github.com/gofiber/fiber/v2"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tenants/quota"
)

const mimeCSV = "text/csv"

func (s *Server) capacity(ctx *fiber.Ctx) error {
	return send(ctx.Context(), fiber.StatusOK, s.dispatcher.Capacity())
}

var auditParams = []string{"tenant", "key", "kind", "tier", "outcome", "since", "until", "limit", "cursor"}

func (s *Server) queryAudit(ctx *fiber.Ctx) error {
	q := connOf(ctx.Context()).query
	search := api.AuditQuery{
		Tenant: q.Get("tenant"), Key: q.Get("key"), Kind: api.AuditKind(q.Get("kind")), Tier: api.Tier(q.Get("tier")),
		Outcome: q.Get("outcome"), Since: q.time("since"), Until: q.time("until"), Limit: q.count("limit"), Cursor: q.Get("cursor"),
	}
	if q.err != nil {
		return q.err
	}
	page, err := s.audit.Query(s.working, search)
	return answer(ctx, fiber.StatusOK, page, err)
}

var usageParams = []string{"tenant", "from", "to", "format"}

func (s *Server) usage(ctx *fiber.Ctx) error {
	q := connOf(ctx.Context()).query
	format := q.Get("format")
	if format != "" && format != "json" && format != "csv" {
		return invalid("format: must be json or csv")
	}
	report, err := s.meter.Usage(s.working, api.UsageQuery{Tenant: q.Get("tenant"), From: q.Get("from"), To: q.Get("to")})
	asCSV := format == "csv" || format == "" && ctx.Accepts(fiber.MIMEApplicationJSON, mimeCSV) == mimeCSV
	if err != nil || !asCSV {
		return answer(ctx, fiber.StatusOK, report, err)
	}
	var table bytes.Buffer
	if err := quota.WriteCSV(&table, report); err != nil {
		return err
	}
	ctx.Set(fiber.HeaderContentType, mimeCSV+"; charset=utf-8")
	ctx.Set(fiber.HeaderContentDisposition, fmt.Sprintf(`attachment; filename="rung-usage-%s-to-%s.csv"`, report.From, report.To))
	ctx.Set(fiber.HeaderXContentTypeOptions, "nosniff")
	return ctx.Send(table.Bytes())
}

func (s *Server) quotas(ctx *fiber.Ctx) error {
	all, err := s.tenants.Tenants(s.working)
	if err != nil {
		return err
	}
	report, err := s.meter.Standing(s.working, all)
	return answer(ctx, fiber.StatusOK, report, err)
}
