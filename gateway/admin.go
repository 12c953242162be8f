package gateway

import (
	"strings"

	"github.com/gofiber/fiber/v2"

	"github.com/rung/rung/api"
)

// param copies a part of the path, whose bytes Fiber reuses.
func param(ctx *fiber.Ctx, name string) string { return strings.Clone(ctx.Params(name)) }

// changed logs an admin's change, and sends its result.
func (s *Server) changed(ctx *fiber.Ctx, status int, reply any, what string, attrs ...any) error {
	s.log.With("id", connOf(ctx.Context()).id).Info(what, attrs...)
	if status == fiber.StatusNoContent {
		ctx.Status(status)
		return nil
	}
	return send(ctx.Context(), status, reply)
}

func (s *Server) createTenant(ctx *fiber.Ctx) error {
	var request api.TenantRequest
	if err := s.decode(ctx, &request, "name"); err != nil {
		return err
	}
	tenant, err := s.tenants.CreateTenant(s.working, request)
	if err != nil {
		return err
	}
	return s.changed(ctx, fiber.StatusCreated, tenant, "created a tenant", "tenant", tenant.Name)
}

func (s *Server) listTenants(ctx *fiber.Ctx) error {
	list, err := s.tenants.Tenants(s.working)
	if err != nil {
		return err
	}
	return send(ctx.Context(), fiber.StatusOK, api.TenantList{Tenants: list})
}

func (s *Server) getTenant(ctx *fiber.Ctx) error {
	tenant, err := s.tenants.Tenant(s.working, param(ctx, "name"))
	if err != nil {
		return err
	}
	return send(ctx.Context(), fiber.StatusOK, tenant)
}

func (s *Server) patchTenant(ctx *fiber.Ctx) error {
	var request api.TenantRequest
	if err := s.decode(ctx, &request); err != nil {
		return err
	}
	tenant, err := s.tenants.PatchTenant(s.working, param(ctx, "name"), request)
	if err != nil {
		return err
	}
	return s.changed(ctx, fiber.StatusOK, tenant, "changed a tenant", "tenant", tenant.Name)
}

func (s *Server) deleteTenant(ctx *fiber.Ctx) error {
	name := param(ctx, "name")
	if err := s.tenants.DeleteTenant(s.working, name); err != nil {
		return err
	}
	return s.changed(ctx, fiber.StatusNoContent, nil, "deleted a tenant", "tenant", name)
}

func (s *Server) createKey(ctx *fiber.Ctx) error {
	var request api.KeyRequest
	if err := s.decode(ctx, &request); err != nil {
		return err
	}
	key, err := s.tenants.CreateKey(s.working, param(ctx, "name"), request)
	if err != nil {
		return err
	}
	ctx.Set(fiber.HeaderCacheControl, "no-store")
	return s.changed(ctx, fiber.StatusCreated, key, "created a key", "tenant", key.Tenant, "key_id", key.ID)
}

func (s *Server) listKeys(ctx *fiber.Ctx) error {
	list, err := s.tenants.Keys(s.working, param(ctx, "name"))
	if err != nil {
		return err
	}
	return send(ctx.Context(), fiber.StatusOK, api.KeyList{Keys: list})
}

func (s *Server) revokeKey(ctx *fiber.Ctx) error {
	id := param(ctx, "id")
	if err := s.tenants.RevokeKey(s.working, id); err != nil {
		return err
	}
	return s.changed(ctx, fiber.StatusNoContent, nil, "revoked a key", "key_id", id)
}

func (s *Server) capacity(ctx *fiber.Ctx) error {
	return send(ctx.Context(), fiber.StatusOK, s.dispatcher.Capacity())
}
