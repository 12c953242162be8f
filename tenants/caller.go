package tenants

import (
	"context"
	"crypto/sha256"
	"errors"
	"strconv"
	"time"

	"github.com/rung/rung/api"
)

// ErrRevoked is the cause of a context that Bind ended.
var ErrRevoked = errors.New("the key was revoked")

// Caller is a key and its tenant, as they were when a request arrived.
type Caller struct {
	Tenant api.Tenant
	Key    api.Key

	life context.Context
}

// Authenticate finds a secret's owner. It reads only memory, and looks up the
// secret's hash, so its timing says nothing about any key.
func (r *Registry) Authenticate(secret string) (*Caller, error) {
	if secret == "" {
		return nil, api.Errorf(api.CodeUnauthorized, "no API key; send one as Authorization: Bearer KEY, or as X-API-Key: KEY")
	}
	hash := sha256.Sum256([]byte(secret))
	r.mu.RLock()
	defer r.mu.RUnlock()
	if live, ok := r.byHash[hash]; ok {
		if at := live.key.ExpiresAt; !at.IsZero() && !now().Before(at) {
			return nil, api.Errorf(api.CodeUnauthorized, "the API key expired at %s; make another with `rung key create`", at.Format(time.RFC3339))
		}
		if tenant, ok := r.tenants[live.key.Tenant]; ok {
			return &Caller{Tenant: tenant, Key: live.key, life: live.life}, nil
		}
	}
	return nil, api.Errorf(api.CodeUnauthorized, "the API key is unknown or revoked; check it, or make another with `rung key create`")
}

// Owner names the tenant for whatever is kept on its behalf, such as a worker.
// It differs for a tenant made again under the same name, which so inherits nothing.
func (c *Caller) Owner() string {
	return c.Tenant.Name + "@" + strconv.FormatInt(c.Tenant.CreatedAt.UnixNano(), 36)
}

// Bind returns a context that also ends, with the cause ErrRevoked, when the
// key is revoked or its tenant deleted. Call release when the work is done.
func (c *Caller) Bind(parent context.Context) (ctx context.Context, release func()) {
	if c.life == nil {
		return parent, func() {}
	}
	ctx, cancel := context.WithCancelCause(parent)
	stop := context.AfterFunc(c.life, func() { cancel(ErrRevoked) })
	if c.life.Err() != nil {
		cancel(ErrRevoked) // AfterFunc would get there only after the work had begun.
	}
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
