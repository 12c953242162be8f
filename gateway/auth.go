package gateway

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"

	"github.com/gofiber/fiber/v2"

	"github.com/rung/rung/api"
)

const headerAPIKey = "X-API-Key"

// presentedKey prefers X-API-Key, since a proxy in front may use Authorization for itself.
func presentedKey(ctx *fiber.Ctx) (string, error) {
	header := &ctx.Request().Header
	if key := header.Peek(headerAPIKey); len(key) > 0 {
		return string(key), nil
	}
	scheme, key, _ := bytes.Cut(header.Peek(fiber.HeaderAuthorization), []byte(" "))
	if key = bytes.TrimSpace(key); len(key) == 0 || !bytes.EqualFold(scheme, []byte("Bearer")) {
		return "", api.Errorf(api.CodeUnauthorized, "the request has no key; send Authorization: Bearer KEY, or X-API-Key: KEY")
	}
	return string(key), nil
}

// isAdmin compares digests, so that its time shows neither the key's bytes nor its length.
func (s *Server) isAdmin(key string) bool {
	digest := sha256.Sum256([]byte(key))
	return subtle.ConstantTimeCompare(digest[:], s.adminDigest[:]) == 1
}

func admitAnyone(*fiber.Ctx) error { return nil }

func (s *Server) admitTenant(ctx *fiber.Ctx) error {
	c := connOf(ctx.Context())
	if !c.admitted {
		return errShuttingDown
	}
	key, err := presentedKey(ctx)
	if err != nil {
		return err
	}
	caller, err := s.tenants.Authenticate(key)
	switch {
	case err == nil:
		c.caller = caller
	case s.isAdmin(key):
		return api.Errorf(api.CodeUnauthorized, "the admin key can't run code; use a tenant's key, from POST /admin/tenants/{name}/keys")
	}
	return err
}

func (s *Server) admitAdmin(ctx *fiber.Ctx) error {
	if !connOf(ctx.Context()).admitted {
		return errShuttingDown
	}
	key, err := presentedKey(ctx)
	if err != nil || s.isAdmin(key) {
		return err
	}
	if _, err := s.tenants.Authenticate(key); err == nil {
		return api.Errorf(api.CodeForbidden, "a tenant's key can't use this route; send the admin key (RUNG_ADMIN_KEY)")
	}
	return api.Errorf(api.CodeUnauthorized, "that is not the admin key; send the server's RUNG_ADMIN_KEY")
}
