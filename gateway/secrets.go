package gateway

import (
	"slices"
	"strings"

	"github.com/gofiber/fiber/v2"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/internal/strictjson"
)

func (s *Server) addSecrets() {
	s.app.Get("/admin/tenants/:name/secrets", s.view("secret.list", s.listSecrets))
	s.app.Put("/admin/tenants/:name/secrets/:secret", s.change("secret.set", s.putSecret))
	s.app.Delete("/admin/tenants/:name/secrets/:secret", s.change("secret.delete", s.deleteSecret))
	s.app.Post("/admin/tenants/:name/secrets/seal", s.change("secret.seal", s.sealForTenant))
	s.app.Post("/secrets/seal", s.guard(s.admitSealer, withQuery(s.sealOwn)))
}

// secretBody decodes a body that holds a value. No error quotes it, and nothing of it is noted for the audit.
func secretBody[T any](s *Server, ctx *fiber.Ctx) (request T, err error) {
	body, err := s.readBody(ctx.Context())
	if err == nil {
		err = strictjson.UnmarshalSecret(body, &request, "value", "hosts")
	}
	return request, err
}

func (s *Server) listSecrets(ctx *fiber.Ctx) error {
	list, err := s.tenants.Secrets(param(ctx, "name"))
	return answer(ctx, fiber.StatusOK, api.SecretList{Secrets: list}, err)
}

func (s *Server) putSecret(ctx *fiber.Ctx) error {
	tenant := s.namedTenant(ctx)
	request, err := secretBody[api.SecretRequest](s, ctx)
	if err != nil {
		return err
	}
	secret, err := s.vault.Put(s.working, tenant, param(ctx, "secret"), request)
	if err == nil {
		detail(ctx, map[string]any{"name": secret.Name, "hosts": secret.Hosts})
	}
	return answer(ctx, fiber.StatusOK, secret, err)
}

func (s *Server) deleteSecret(ctx *fiber.Ctx) error {
	name := param(ctx, "secret")
	err := s.tenants.DeleteSecret(s.working, s.namedTenant(ctx), name)
	if err == nil {
		detail(ctx, map[string]any{"name": name})
	}
	return answer(ctx, fiber.StatusNoContent, nil, err)
}

func (s *Server) sealForTenant(ctx *fiber.Ctx) error {
	tenant := s.namedTenant(ctx)
	request, err := secretBody[api.SealRequest](s, ctx)
	if err != nil {
		return err
	}
	sealed, err := s.vault.Seal(tenant, request)
	if err == nil {
		detail(ctx, map[string]any{"hosts": request.Hosts, "expires_at": sealed.ExpiresAt})
	}
	return answer(ctx, fiber.StatusCreated, sealed, err)
}

// admitSealer admits a key that could use a token under some name.
func (s *Server) admitSealer(ctx *fiber.Ctx) error {
	if err := s.admitTenant(ctx); err != nil {
		return err
	}
	forSecrets := func(scope string) bool { return strings.HasPrefix(scope, api.ScopeSecretPrefix) }
	if !slices.ContainsFunc(connOf(ctx.Context()).caller.Key.Scopes, forSecrets) {
		return api.Errorf(api.CodeForbidden, "the key has no scope secret:NAME, so it can't seal secrets; use one that has")
	}
	return nil
}

func (s *Server) sealOwn(ctx *fiber.Ctx) error {
	request, err := secretBody[api.SealRequest](s, ctx)
	if err == nil {
		// The key may have been revoked during the upload.
		err = s.admitSealer(ctx)
	}
	if err != nil {
		return err
	}
	ctx.Set(fiber.HeaderCacheControl, "no-store")
	sealed, err := s.vault.Seal(connOf(ctx.Context()).tenant(), request)
	return answer(ctx, fiber.StatusCreated, sealed, err)
}
