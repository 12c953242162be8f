package gateway

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/gofiber/fiber/v2"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tenants"
)

// param copies a part of the path, whose bytes Fiber reuses.
func param(ctx *fiber.Ctx, name string) string { return strings.Clone(ctx.Params(name)) }

// answer sends the result of a call, or returns its error.
func answer(ctx *fiber.Ctx, status int, reply any, err error) error {
	switch {
	case err != nil:
		return err
	case reply == nil:
		ctx.Status(status)
		return nil
	}
	return send(ctx.Context(), status, reply)
}

// namedTenant returns the path's tenant, and notes it for the audit if it exists.
func (s *Server) namedTenant(ctx *fiber.Ctx) string {
	name := param(ctx, "name")
	if _, err := s.tenants.Tenant(s.working, name); err == nil {
		concerns(ctx, name, "")
	}
	return name
}

// namedKey returns the path's key id, and notes it and its tenant for the audit if it exists.
func (s *Server) namedKey(ctx *fiber.Ctx) string {
	id := param(ctx, "id")
	if key, err := s.tenants.Key(s.working, id); err == nil {
		concerns(ctx, key.Tenant, id)
	}
	return id
}

func (s *Server) createTenant(ctx *fiber.Ctx) error {
	request, err := asked[api.TenantRequest](s, ctx, "name")
	if err != nil {
		return err
	}
	tenant, err := s.tenants.CreateTenant(s.working, request)
	if err == nil {
		concerns(ctx, tenant.Name, "")
	}
	return answer(ctx, fiber.StatusCreated, tenant, err)
}

func (s *Server) listTenants(ctx *fiber.Ctx) error {
	list, err := s.tenants.Tenants(s.working)
	return answer(ctx, fiber.StatusOK, api.TenantList{Tenants: list}, err)
}

func (s *Server) getTenant(ctx *fiber.Ctx) error {
	tenant, err := s.tenants.Tenant(s.working, param(ctx, "name"))
	return answer(ctx, fiber.StatusOK, tenant, err)
}

func (s *Server) patchTenant(ctx *fiber.Ctx) error {
	name := s.namedTenant(ctx)
	request, err := asked[api.TenantRequest](s, ctx)
	if err != nil {
		return err
	}
	tenant, err := s.tenants.PatchTenant(s.working, name, request)
	return answer(ctx, fiber.StatusOK, tenant, err)
}

func (s *Server) deleteTenant(ctx *fiber.Ctx) error {
	return answer(ctx, fiber.StatusNoContent, nil, s.tenants.DeleteTenant(s.working, s.namedTenant(ctx)))
}

func (s *Server) createKey(ctx *fiber.Ctx) error {
	name := s.namedTenant(ctx)
	request, err := asked[api.KeyRequest](s, ctx)
	if err != nil {
		return err
	}
	shown := request
	shown.JWT = tenants.MaskJWT(request.JWT)
	detail(ctx, shown)
	key, err := s.tenants.CreateKey(s.working, name, request)
	if err == nil {
		concerns(ctx, key.Tenant, key.ID)
	}
	return answer(ctx, fiber.StatusCreated, key, err)
}

func (s *Server) listKeys(ctx *fiber.Ctx) error {
	list, err := s.tenants.Keys(s.working, param(ctx, "name"))
	return answer(ctx, fiber.StatusOK, api.KeyList{Keys: list}, err)
}

func (s *Server) rotateKey(ctx *fiber.Ctx) error {
	id := s.namedKey(ctx)
	request, err := asked[api.RotateRequest](s, ctx)
	if err != nil {
		return err
	}
	shown := request
	shown.JWT = tenants.MaskJWT(request.JWT)
	detail(ctx, shown)
	key, err := s.tenants.RotateKey(s.working, id, request)
	if err == nil {
		done := map[string]any{"overlap_ms": request.OverlapMS, "replaced_by": key.ID}
		if shown.JWT != nil {
			done["jwt"] = shown.JWT
		}
		detail(ctx, done)
	}
	return answer(ctx, fiber.StatusCreated, key, err)
}

func (s *Server) revokeKey(ctx *fiber.Ctx) error {
	return answer(ctx, fiber.StatusNoContent, nil, s.tenants.RevokeKey(s.working, s.namedKey(ctx)))
}

func (s *Server) getSettings(ctx *fiber.Ctx) error {
	return send(ctx.Context(), fiber.StatusOK, s.tenants.Settings())
}

func (s *Server) patchSettings(ctx *fiber.Ctx) error {
	request, err := asked[api.SettingsRequest](s, ctx)
	if err != nil {
		return err
	}
	settings, err := s.tenants.PatchSettings(s.working, request)
	return answer(ctx, fiber.StatusOK, settings, err)
}

func (s *Server) exportStore(ctx *fiber.Ctx) error {
	export, err := s.tenants.Export(s.working)
	return answer(ctx, fiber.StatusOK, export, err)
}

// backUp leaves the copy on the server's disk, since it holds keys that no route gives out.
func (s *Server) backUp(ctx *fiber.Ctx) error {
	if s.backup == nil {
		return invalid("this server's store is Redis; back that up with `redis-cli --rdb`, as docs/operations.md shows")
	}
	folder, err := s.backup()
	return answer(ctx, fiber.StatusOK, api.Backup{Folder: folder}, err)
}

// importStore does without decode, whose bound on values suits a stranger's request and not a whole store.
func (s *Server) importStore(ctx *fiber.Ctx) error {
	body, err := s.readBody(ctx.Context())
	if err != nil {
		return err
	}
	var export api.Export
	if err := json.Unmarshal(body, &export, json.RejectUnknownMembers(true)); err != nil {
		return invalid("the body isn't an export that this version can read (%.200v); send what GET /admin/export gave, unchanged", err.Error())
	}
	result, err := s.tenants.Import(s.working, export)
	if err == nil {
		detail(ctx, result)
	}
	return answer(ctx, fiber.StatusOK, result, err)
}
