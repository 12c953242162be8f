package tenants

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store"
)

// DefaultTenant names the tenant that Bootstrap makes.
const DefaultTenant = "default"

const (
	secretPrefix = "rung_"
	secretBytes  = 24
)

// CreateKey makes a key. Only the returned Key holds its secret.
func (r *Registry) CreateKey(ctx context.Context, tenant string, req api.KeyRequest) (api.Key, error) {
	var key api.Key
	err := r.write(ctx, func() (store.Change, error) {
		owner, err := r.tenantLocked(tenant)
		if err = cmp.Or(err, checkKey(req, owner.Limits)); err != nil {
			return store.Change{}, err
		}
		key = newKey(owner.Name, req)
		return store.Change{Put: store.Records{Keys: []store.Key{hashed(key)}}}, r.checkSignersLocked("", hashed(key))
	})
	if err != nil {
		return api.Key{}, err
	}
	return key, nil
}

// Keys lists a tenant's keys, oldest first, expired ones too.
func (r *Registry) Keys(ctx context.Context, tenant string) ([]api.Key, error) {
	r.freshen(ctx)
	r.mu.RLock()
	keys, err := r.keysLocked(tenant)
	r.mu.RUnlock()
	r.addLastUse(ctx, keys)
	return keys, err
}

// RevokeKey deletes a key. Once it returns this node refuses the key, and its runs are being cancelled.
func (r *Registry) RevokeKey(ctx context.Context, id string) error {
	return r.write(ctx, func() (change store.Change, _ error) {
		key, err := r.keyLocked(id)
		addRevocation(&change, key)
		return change, err
	})
}

func addRevocation(change *store.Change, key store.Key) {
	change.DeleteKeys = append(change.DeleteKeys, key.ID)
	change.Put.Tombstones = append(change.Put.Tombstones, store.Tombstone{Name: keyTombstone(key.Hash), At: now()})
}

// Bootstrap makes DefaultTenant and its key, if the store was never written.
// keep must save the secret: it is called first, so that a crash can't leave a
// key that nobody holds. If another node then comes first, it is called again with "".
func (r *Registry) Bootstrap(ctx context.Context, keep func(secret string) error) error {
	kept := false
	return r.write(ctx, func() (change store.Change, err error) {
		if r.revision != 0 {
			if kept {
				err = keep("")
			}
			return change, err
		}
		key := newKey(DefaultTenant, api.KeyRequest{
			Scopes: []string{api.ScopeNetwork, api.ScopePrivate, api.ScopePackages, api.ScopeSecretPrefix + "*"},
		})
		change.Put = store.Records{Tenants: []store.Tenant{{Tenant: defaultTenant(now())}}, Keys: []store.Key{hashed(key)}}
		kept = true
		return change, keep(key.Key)
	})
}

func defaultTenant(created time.Time) api.Tenant {
	tenant := newTenant(DefaultTenant)
	tenant.Tenancy, tenant.CreatedAt = api.TenancySingle, created
	return tenant
}

func (r *Registry) keyLocked(id string) (store.Key, error) {
	if live := r.keys[id]; live != nil {
		return live.Key, nil
	}
	// The id isn't repeated, since it may be a secret sent by mistake.
	return store.Key{}, api.Errorf(api.CodeNotFound, "no key has this id; an id starts with key_, and `rung key list` shows them")
}

func (r *Registry) keysLocked(tenant string) ([]api.Key, error) {
	if _, err := r.tenantLocked(tenant); err != nil {
		return nil, err
	}
	keys := []api.Key{}
	for _, live := range r.keys {
		if live.Tenant == tenant {
			keys = append(keys, live.described())
		}
	}
	slices.SortFunc(keys, func(a, b api.Key) int { return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID)) })
	return keys, nil
}

func expired(key api.Key, at time.Time) bool {
	return !key.ExpiresAt.IsZero() && !at.Before(key.ExpiresAt)
}

func checkExpiry(at time.Time) error {
	switch at = at.UTC(); {
	case at.IsZero():
	case !at.After(now()):
		return invalid("expires_at", "%s has passed; give a later time, or none", at.Format(time.RFC3339))
	case at.Year() > 9999:
		return invalid("expires_at", "is after the year 9999; leave it out for a key that never expires")
	}
	return nil
}

func checkKey(req api.KeyRequest, ceilings api.Limits) error {
	return cmp.Or(
		checkExpiry(req.ExpiresAt),
		CheckRisk("", api.Risk{Author: req.Author, Reach: req.Reach}),
		checkList("scopes", req.Scopes, checkScope),
		CheckOptions("defaults.", req.Defaults, ceilings),
		CheckJWT(req.JWT),
	)
}

func newKey(tenant string, req api.KeyRequest) api.Key {
	defaults := req.Defaults
	defaults.Secrets, defaults.Packages = slices.Clone(defaults.Secrets), slices.Clone(defaults.Packages)
	if defaults.Network != nil {
		defaults.Network = &api.Network{Allow: append([]string{}, defaults.Network.Allow...)}
	}
	return api.Key{
		ID: "key_" + randomHex(10), Key: secretPrefix + randomHex(secretBytes), Tenant: tenant,
		Author: cmp.Or(req.Author, api.AuthorModel), Reach: cmp.Or(req.Reach, api.ReachNone),
		Scopes: append([]string{}, req.Scopes...), Defaults: defaults,
		ExpiresAt: req.ExpiresAt.UTC(), CreatedAt: now(), JWT: newJWT(req.JWT),
	}
}

// hashed swaps a key's secret for its hash. Secrets are too random to guess, so the hash needn't be slow.
func hashed(key api.Key) store.Key {
	hash := sha256.Sum256([]byte(key.Key))
	key.Key = ""
	return store.Key{Key: key, Hash: hash[:]}
}

func randomHex(bytes int) string {
	b := make([]byte, bytes)
	rand.Read(b)
	return hex.EncodeToString(b)
}
