package tenants

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/rung/rung/store"
)

// reload merges the whole store with memory, and writes back whatever the store
// has lost. It needs r.turn.
func (r *Registry) reload(ctx context.Context) error {
	for {
		state, err := r.store.Load(ctx)
		if err != nil {
			return err
		}
		held, stored := r.held(), indexed(state.Records)
		merged := merge(held, stored)
		r.apply(state.Revision, merged.changeFrom(held))
		repair := merged.changeFrom(stored)
		if r.ahead = !repair.Empty(); !r.ahead {
			return nil
		}
		revision, err := r.store.Commit(ctx, r.revision, repair)
		if errors.Is(err, store.ErrConflict) {
			continue
		}
		if err != nil {
			return fmt.Errorf("restore what the store lost: %w", err)
		}
		r.revision, r.ahead = revision, false
		for _, live := range r.keys {
			live.saved.Store(0)
		}
		r.log.Warn("the store had lost data, and this node restored it; check Redis's persistence",
			"tenants", len(repair.Put.Tenants), "keys", len(repair.Put.Keys), "secrets", len(repair.Put.Secrets), "deletions", len(repair.Put.Tombstones))
		return nil
	}
}

// replica is one copy of the records, by name.
type replica struct {
	tenants    map[string]store.Tenant
	keys       map[string]store.Key
	secrets    map[string]store.Secret
	settings   store.Settings
	tombstones map[string]time.Time
}

func indexed(records store.Records) replica {
	c := replica{tenants: map[string]store.Tenant{}, keys: map[string]store.Key{}, secrets: map[string]store.Secret{}, tombstones: map[string]time.Time{}}
	for _, tenant := range records.Tenants {
		c.tenants[tenant.Name] = tenant
	}
	for _, key := range records.Keys {
		c.keys[key.ID] = key
	}
	for _, secret := range records.Secrets {
		c.secrets[secret.ID()] = secret
	}
	if records.Settings != nil {
		c.settings = *records.Settings
	}
	for _, tombstone := range records.Tombstones {
		c.tombstones[tombstone.Name] = tombstone.At
	}
	return c
}

// held is what memory holds, until the next apply.
func (r *Registry) held() replica {
	c := replica{tenants: r.tenants, keys: make(map[string]store.Key, len(r.keys)), secrets: r.secrets, settings: r.settings, tombstones: r.tombstones}
	for id, live := range r.keys {
		c.keys[id] = live.Key
	}
	return c
}

// A key's tombstone goes by its hash, so that its secret is known for revoked under any id.
func keyTombstone(hash []byte) string    { return "key:" + hex.EncodeToString(hash) }
func tenantTombstone(name string) string { return "tenant:" + name }
func secretTombstone(id string) string   { return "secret:" + id }

// merge joins copies whose histories may have parted. What any holds is kept,
// unless any deleted it. Their order doesn't matter, so all nodes come to agree.
func merge(copies ...replica) replica {
	m := indexed(store.Records{})
	for _, c := range copies {
		for name, at := range c.tombstones {
			if at.After(m.tombstones[name]) {
				m.tombstones[name] = at
			}
		}
		if c.settings.Changed.After(m.settings.Changed) {
			m.settings = c.settings
		}
	}
	for _, c := range copies {
		for name, tenant := range c.tenants {
			if other, ok := m.tenants[name]; !m.deleted(tenant) && (!ok || newerTenant(tenant, other)) {
				m.tenants[name] = tenant
			}
		}
		for _, key := range c.keys {
			// A deleted tenant's keys must not pass to a new one of the same name.
			if owner, ok := c.tenants[key.Tenant]; !ok || m.deleted(owner) {
				if name := keyTombstone(key.Hash); m.tombstones[name].IsZero() {
					m.tombstones[name] = key.CreatedAt.Add(time.Nanosecond)
				}
			}
		}
	}
	for _, c := range copies {
		for id, key := range c.keys {
			_, revoked := m.tombstones[keyTombstone(key.Hash)]
			if other, ok := m.keys[id]; !revoked && (!ok || newerKey(key, other)) {
				m.keys[id] = key
			}
		}
		for id, secret := range c.secrets {
			owner, owned := c.tenants[secret.Tenant]
			gone := !owned || m.deleted(owner) || !secret.UpdatedAt.After(m.tombstones[secretTombstone(id)])
			if !gone && secret.UpdatedAt.After(m.secrets[id].UpdatedAt) {
				m.secrets[id] = secret
			}
		}
	}
	return m
}

// deleted reports whether a tombstone covers t. It also covers a default tenant
// that no admin wrote, which a node made on finding the store empty.
func (c replica) deleted(t store.Tenant) bool {
	at, ok := c.tombstones[tenantTombstone(t.Name)]
	return ok && (!t.CreatedAt.After(at) || t.Changed.IsZero())
}

func newerTenant(a, b store.Tenant) bool {
	if a.Changed.Equal(b.Changed) {
		return a.CreatedAt.Before(b.CreatedAt)
	}
	return a.Changed.After(b.Changed)
}

// newerKey relies on rotation being a key's only change, which never lengthens its life.
func newerKey(a, b store.Key) bool {
	if a.ExpiresAt.Equal(b.ExpiresAt) {
		return a.ReplacedBy > b.ReplacedBy
	}
	return b.ExpiresAt.IsZero() || !a.ExpiresAt.IsZero() && a.ExpiresAt.Before(b.ExpiresAt)
}

// changeFrom returns what turns old, one of the copies that were merged, into c.
func (c replica) changeFrom(old replica) (change store.Change) {
	for name := range old.tenants {
		if _, kept := c.tenants[name]; !kept {
			change.DeleteTenants = append(change.DeleteTenants, name)
		}
	}
	for id := range old.keys {
		if _, kept := c.keys[id]; !kept {
			change.DeleteKeys = append(change.DeleteKeys, id)
		}
	}
	for name, tenant := range c.tenants {
		if was, ok := old.tenants[name]; !ok || !was.Changed.Equal(tenant.Changed) || !was.CreatedAt.Equal(tenant.CreatedAt) {
			change.Put.Tenants = append(change.Put.Tenants, tenant)
		}
	}
	for id, key := range c.keys {
		if was, ok := old.keys[id]; !ok || newerKey(key, was) {
			change.Put.Keys = append(change.Put.Keys, key)
		}
	}
	for id := range old.secrets {
		if _, kept := c.secrets[id]; !kept {
			change.DeleteSecrets = append(change.DeleteSecrets, id)
		}
	}
	for id, secret := range c.secrets {
		if !secret.UpdatedAt.Equal(old.secrets[id].UpdatedAt) {
			change.Put.Secrets = append(change.Put.Secrets, secret)
		}
	}
	if !c.settings.Changed.Equal(old.settings.Changed) {
		change.Put.Settings = &c.settings
	}
	for name, at := range c.tombstones {
		if !at.Equal(old.tombstones[name]) {
			change.Put.Tombstones = append(change.Put.Tombstones, store.Tombstone{Name: name, At: at})
		}
	}
	return change
}
