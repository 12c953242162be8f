// Package dashboard serves the operator's page, its sign-in and its playground.
//
// Signing in trades the admin key for a session token, which the page sends as
// X-API-Key to the ordinary admin routes. So wherever the gateway accepts the
// admin key it must also accept a key for which Accepts is true. There is no
// cookie: a browser adds nothing to another site's request that would open a route.
package dashboard

import (
	"crypto/sha256"
	"time"

	"github.com/gofiber/fiber/v2"
	"github.com/rung/rung/internal/throttle"
)

// Options configure a Dashboard.
type Options struct {
	// AdminKey signs sessions, so one holds on every node with the same key. If it is empty, nobody signs in.
	AdminKey string
	// Salt is a secret that signs them too. Nodes that share sessions need the same one.
	Salt string
	// Hosts are the names, besides localhost and IP addresses, at which a page
	// served over plain HTTP may sign in (RUNG_DASHBOARD_HOSTS).
	Hosts []string
}

// Gateway is what the dashboard borrows from the server that mounts it. All are required.
type Gateway struct {
	// Public and Admin wrap a route's handler. Admin first demands the admin key or a session.
	Public, Admin func(fiber.Handler) fiber.Handler
	// Decode reads a JSON body.
	Decode func(ctx *fiber.Ctx, v any, required ...string) error
	// Run and Explain answer as POST /run and POST /explain would for the key with this id.
	Run, Explain func(ctx *fiber.Ctx, keyID string) error
	// Audit records an admin action, whose outcome is "ok" or an error's code.
	Audit func(ctx *fiber.Ctx, action, outcome string)
}

// Dashboard is safe for concurrent use.
type Dashboard struct {
	adminDigest [sha256.Size]byte
	// signingKey is nil if there is no admin key.
	signingKey []byte
	hosts      []string
	guesses    throttle.Guesses
	now        func() time.Time
}

// New makes a Dashboard.
func New(o Options) *Dashboard {
	return &Dashboard{adminDigest: sha256.Sum256([]byte(o.AdminKey)), signingKey: signingKey(o.AdminKey, o.Salt), hosts: o.Hosts, now: time.Now}
}

// Mount adds the routes, which are all at or under /dashboard. A refusal is returned as an *api.Error.
func (d *Dashboard) Mount(app fiber.Router, g Gateway) {
	app.Post("/dashboard/session", g.Public(func(ctx *fiber.Ctx) error { return d.signIn(ctx, g) }))
	app.Get("/dashboard/session", g.Admin(d.renew))
	app.Post("/dashboard/keys/:id/explain", g.Admin(func(ctx *fiber.Ctx) error { return g.Explain(ctx, keyID(ctx)) }))
	app.Post("/dashboard/keys/:id/run", g.Admin(func(ctx *fiber.Ctx) error { return play(ctx, g) }))
	for path, file := range files() {
		app.Get(path, g.Public(file.serve))
	}
}
