package tenants

import (
	"strings"
	"time"
)

const (
	// revocationLife is how long a revoked key's tombstone is kept, and so the age of the oldest backup that can't revive it.
	revocationLife = 400 * 24 * time.Hour
	// maxPruned bounds the tombstones that one commit removes.
	maxPruned = 1000
)

// outworn names keys' tombstones that have served their time. Each revocation removes those, so they can't
// grow without end. Tenants' and secrets' stay, since there is only one for each name. It needs r.turn.
func (r *Registry) outworn() (names []string) {
	horizon, prefix := now().Add(-revocationLife), keyTombstone(nil)
	for name, at := range r.tombstones {
		if len(names) < maxPruned && at.Before(horizon) && strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	return names
}
