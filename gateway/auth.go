package gateway

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"slices"
	"time"

	"github.com/gofiber/fiber/v2"
	"github.com/valyala/fasthttp"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/throttle"
)

// guessPace is slow enough to save any key of 16 characters, and ends a
// lockout a second after the last wrong key.
var guessPace = throttle.Pace{Burst: 20, Interval: time.Second}

const headerAPIKey = "X-API-Key"

func presentedKey(ctx *fiber.Ctx) (string, error) {
	key := headerKey(&ctx.Request().Header)
	if key == "" {
		return "", api.Errorf(api.CodeUnauthorized, "the request has no key; send Authorization: Bearer KEY, or X-API-Key: KEY")
	}
	return key, nil
}

// headerKey prefers X-API-Key, since a proxy in front may use Authorization for itself.
func headerKey(header *fasthttp.RequestHeader) string {
	if key := header.Peek(headerAPIKey); len(key) > 0 {
		return string(key)
	}
	scheme, key, _ := bytes.Cut(header.Peek(fiber.HeaderAuthorization), []byte(" "))
	if !bytes.EqualFold(scheme, []byte("Bearer")) {
		return ""
	}
	return string(bytes.TrimSpace(key))
}

// digest stands for a key of the server's own.
type digest [sha256.Size]byte

func digestOf(key string) digest { return sha256.Sum256([]byte(key)) }

// matches takes a time that shows neither the key's bytes nor its length.
func (d digest) matches(key string) bool {
	other := digestOf(key)
	return subtle.ConstantTimeCompare(d[:], other[:]) == 1
}

func admitAnyone(*fiber.Ctx) error { return nil }

// knock returns the key of a request that came before any shutdown.
func knock(ctx *fiber.Ctx) (*conn, string, error) {
	c := connOf(ctx.Context())
	if !c.admitted {
		return nil, "", errShuttingDown
	}
	key, err := presentedKey(ctx)
	return c, key, err
}

func (s *Server) admitTenant(ctx *fiber.Ctx) error {
	c, key, err := knock(ctx)
	if err != nil {
		return err
	}
	caller, err := s.tenants.Authenticate(key)
	if err == nil {
		c.caller = caller
		return nil
	}
	return s.hint(c, key, err)
}

// hint explains a refusal of the admin key. That confirms a guess too. It has a
// throttle of its own, so that a tenant's stale key never counts against the admin.
func (s *Server) hint(c *conn, key string, err error) error {
	if right := s.adminKey.matches(key); s.hints.Try(guessPace, c.RemoteAddr(), right, s.now()) == 0 && right {
		return api.Errorf(api.CodeUnauthorized, "the admin key can't run code; use a tenant's key, from POST /admin/tenants/{name}/keys")
	}
	return err
}

func (s *Server) admitAdmin(ctx *fiber.Ctx) error { return s.admitOneOf(ctx, s.adminKey) }

func (s *Server) admitScraper(ctx *fiber.Ctx) error {
	return s.admitOneOf(ctx, s.adminKey, s.metricsKey)
}

func (s *Server) admitOneOf(ctx *fiber.Ctx, keys ...digest) error {
	c, key, err := knock(ctx)
	if err != nil {
		return err
	}
	// A session is no guess, so no guesser can shut an open dashboard.
	if c.admin = s.dashboard.Accepts(key); c.admin {
		return nil
	}
	right := slices.ContainsFunc(keys, func(d digest) bool { return d.matches(key) })
	if !right {
		if caller, err := s.tenants.Authenticate(key); err == nil {
			concerns(ctx, caller.Tenant.Name, caller.Key.ID)
			return api.Errorf(api.CodeForbidden, "a tenant's key can't use this route; send the admin key (RUNG_ADMIN_KEY)")
		}
	}
	if wait := s.guesses.Try(guessPace, c.RemoteAddr(), right, s.now()); wait > 0 {
		return &api.Error{
			Code: api.CodeRateLimited, RetryAfter: wait,
			Message: "too many wrong admin keys came from this address; stop whatever sends them, and try again shortly",
		}
	}
	if c.admin = right; !right {
		return api.Errorf(api.CodeUnauthorized, "that is not the admin key; send the server's RUNG_ADMIN_KEY")
	}
	return nil
}
