package tenants

import (
	"context"

	"github.com/rung/rung/api"
)

// Key finds a key by its id, an expired one too. That doesn't count as a use of it.
func (r *Registry) Key(ctx context.Context, id string) (api.Key, error) {
	r.freshen(ctx)
	r.mu.RLock()
	defer r.mu.RUnlock()
	key, err := r.keyLocked(id)
	return key.Key, err
}
