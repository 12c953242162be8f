package tenants

import (
	"strings"

	"github.com/rung/rung/api"
)

// Current is a key and its tenant as they are now, for work that the key began
// earlier. It reads only memory, and doesn't count as a use of the key.
func (r *Registry) Current(keyID string) (*Caller, error) {
	if err := r.Healthy(); err != nil {
		return nil, err
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	live := r.keys[keyID]
	if live == nil || expired(live.Key.Key, now()) {
		return nil, api.Errorf(api.CodeUnauthorized, "the API key that began this work has been revoked or has expired; use another key")
	}
	return &Caller{Tenant: r.tenants[live.Tenant].Tenant, Key: live.Key.Key, live: live}, nil
}

// Owning finds, in memory, the tenant that a Caller's Owner names.
func (r *Registry) Owning(owner string) (api.Tenant, bool) {
	name, _, _ := strings.Cut(owner, "@")
	r.mu.RLock()
	defer r.mu.RUnlock()
	found, ok := r.tenants[name]
	return found.Tenant, ok && (&Caller{Tenant: found.Tenant}).Owner() == owner
}
