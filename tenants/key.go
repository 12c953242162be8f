package tenants

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store"
)

// DefaultTenant names the tenant that Bootstrap makes.
const DefaultTenant = "default"

// CreateKey makes a key. Only the returned Key holds its secret.
func (r *Registry) CreateKey(ctx context.Context, tenant string, req api.KeyRequest) (api.Key, error) {
	var key api.Key
	err := r.write(ctx, func() (store.Change, error) {
		owner, err := r.tenantLocked(tenant)
		if err = cmp.Or(err, checkKey(req, owner.Limits)); err != nil {
			return store.Change{}, err
		}
		key = newKey(owner.Name, req)
		return store.Change{PutKeys: []store.Key{hashed(key)}}, nil
	})
	if err != nil {
		return api.Key{}, err
	}
	return key, nil
}

// Keys lists a tenant's keys, oldest first, expired ones too.
func (r *Registry) Keys(_ context.Context, tenant string) ([]api.Key, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.keysLocked(tenant)
}

// RevokeKey deletes a key. Once it returns the key is refused, and its runs are being cancelled.
func (r *Registry) RevokeKey(ctx context.Context, id string) error {
	return r.write(ctx, func() (store.Change, error) {
		if r.keys[id] == nil {
			// The id isn't repeated, since it may be a secret sent by mistake.
			return store.Change{}, api.Errorf(api.CodeNotFound, "no key has this id; an id starts with key_, and `rung key list` shows them")
		}
		return store.Change{DeleteKeys: []string{id}}, nil
	})
}

// Bootstrap makes DefaultTenant and its key, if the store was never written.
// keep must save the secret: it is called first, so that a crash can't leave a
// key that nobody holds.
func (r *Registry) Bootstrap(ctx context.Context, keep func(secret string) error) error {
	errNotFirst := errors.New("not the first start")
	err := r.write(ctx, func() (store.Change, error) {
		if r.revision != 0 {
			return store.Change{}, errNotFirst
		}
		tenant := newTenant(DefaultTenant)
		tenant.Tenancy = api.TenancySingle
		key := newKey(tenant.Name, api.KeyRequest{
			Scopes: []string{api.ScopeNetwork, api.ScopePrivate, api.ScopePackages, api.ScopeSecretPrefix + "*"},
		})
		return store.Change{PutTenants: []api.Tenant{tenant}, PutKeys: []store.Key{hashed(key)}}, keep(key.Key)
	})
	if errors.Is(err, errNotFirst) {
		return nil
	}
	return err
}

func (r *Registry) keysLocked(tenant string) ([]api.Key, error) {
	if _, err := r.tenantLocked(tenant); err != nil {
		return nil, err
	}
	keys := []api.Key{}
	for _, live := range r.keys {
		if live.key.Tenant == tenant {
			keys = append(keys, live.key)
		}
	}
	slices.SortFunc(keys, func(a, b api.Key) int { return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID)) })
	return keys, nil
}

func checkKey(req api.KeyRequest, ceilings api.Limits) error {
	switch at := req.ExpiresAt.UTC(); {
	case at.IsZero():
	case !at.After(now()):
		return invalid("expires_at", "%s has passed; give a later time, or none", at.Format(time.RFC3339))
	case at.Year() > 9999:
		return invalid("expires_at", "is after the year 9999; leave it out for a key that never expires")
	}
	return cmp.Or(
		CheckRisk("", api.Risk{Author: req.Author, Reach: req.Reach}),
		checkList("scopes", req.Scopes, checkScope),
		CheckOptions("defaults.", req.Defaults, ceilings),
	)
}

func newKey(tenant string, req api.KeyRequest) api.Key {
	defaults := req.Defaults
	defaults.Secrets, defaults.Packages = slices.Clone(defaults.Secrets), slices.Clone(defaults.Packages)
	if defaults.Network != nil {
		defaults.Network = &api.Network{Allow: append([]string{}, defaults.Network.Allow...)}
	}
	return api.Key{
		ID: "key_" + randomHex(10), Key: "rung_" + randomHex(24), Tenant: tenant,
		Author: cmp.Or(req.Author, api.AuthorModel), Reach: cmp.Or(req.Reach, api.ReachNone),
		Scopes: append([]string{}, req.Scopes...), Defaults: defaults,
		ExpiresAt: req.ExpiresAt.UTC(), CreatedAt: now(),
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
