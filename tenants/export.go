package tenants

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store"
)

var keyIDPattern = regexp.MustCompile(`^key_[0-9A-Za-z]{1,60}$`)

// Export returns the tenants, key hashes, sealed secrets and settings of one revision. While a
// shared store is down, that is the last which this node saw.
func (r *Registry) Export(ctx context.Context) (api.Export, error) {
	r.freshen(ctx)
	export := api.Export{Format: api.ExportFormat, Keys: []api.ExportedKey{}}
	var keys []api.Key
	r.mu.RLock()
	export.Tenants = r.tenantsLocked()
	for _, id := range slices.Sorted(maps.Keys(r.keys)) {
		keys = append(keys, r.keys[id].described())
		export.Keys = append(export.Keys, api.ExportedKey{SHA256: hex.EncodeToString(r.keys[id].Hash)})
	}
	for _, id := range slices.Sorted(maps.Keys(r.secrets)) {
		export.Secrets = append(export.Secrets, api.ExportedSecret(r.secrets[id]))
	}
	if !r.settings.Changed.IsZero() {
		export.Settings = new(r.settings.Settings)
	}
	r.mu.RUnlock()
	r.addLastUse(ctx, keys)
	for i, key := range keys {
		export.Keys[i].Key = key
	}
	return export, ctx.Err()
}

// Import adds all of an export to the store, or nothing. It passes over what the
// store holds already, and refuses whatever would overwrite an admin's work or
// bring back a revoked key or a deleted secret.
func (r *Registry) Import(ctx context.Context, export api.Export) (api.ImportResult, error) {
	records, err := checkExport(export)
	if err != nil {
		return api.ImportResult{}, err
	}
	var put store.Records
	err = r.write(ctx, func() (store.Change, error) {
		var tenantsErr, keysErr, secretsErr error
		put = store.Records{}
		put.Tenants, tenantsErr = r.newTenantsLocked(records.Tenants)
		put.Keys, keysErr = r.newKeysLocked(records.Keys)
		put.Secrets, secretsErr = r.newSecretsLocked(records.Secrets)
		switch s := export.Settings; {
		case s != nil && r.settings.Changed.IsZero():
			put.Settings = &store.Settings{Settings: *s, Changed: now()}
		case s != nil && *s != r.settings.Settings:
			return store.Change{}, invalid("settings", "differ from those set here, so nothing was imported; make them agree, or take them out of the file")
		}
		return store.Change{Put: put}, cmp.Or(tenantsErr, keysErr, secretsErr)
	})
	if err != nil {
		return api.ImportResult{}, err
	}
	r.mu.RLock()
	for _, key := range export.Keys {
		if live := r.keys[key.ID]; live != nil {
			live.touch(key.LastUsedAt)
		}
	}
	r.mu.RUnlock()
	r.saveUse(ctx)
	return api.ImportResult{Tenants: len(put.Tenants), Keys: len(put.Keys), Secrets: len(put.Secrets), Settings: put.Settings != nil}, nil
}

func (r *Registry) newTenantsLocked(tenants []store.Tenant) (added []store.Tenant, _ error) {
	for i, tenant := range tenants {
		here, taken := r.tenants[tenant.Name]
		deletedAt, deleted := r.tombstones[tenantTombstone(tenant.Name)]
		switch {
		case taken && sameJSON(here.Tenant, tenant.Tenant):
			continue
		// Every store starts with a default tenant, which mustn't stand in the way.
		case taken && !sameJSON(here.Tenant, defaultTenant(here.CreatedAt)):
			return nil, invalid(fmt.Sprintf("tenants[%d]", i), "a different tenant %q exists here, so nothing was imported; delete it, or rename it in the file", tenant.Name)
		case deleted && !tenant.CreatedAt.After(deletedAt):
			tenant.CreatedAt = after(deletedAt)
		}
		tenant.Changed = after(here.Changed)
		added = append(added, tenant)
	}
	return added, nil
}

func (r *Registry) newKeysLocked(keys []store.Key) (added []store.Key, _ error) {
	for i, key := range keys {
		here := cmp.Or(r.keys[key.ID], r.byHash[[sha256.Size]byte(key.Hash)])
		_, revoked := r.tombstones[keyTombstone(key.Hash)]
		switch field := fmt.Sprintf("keys[%d]", i); {
		case revoked:
			return nil, invalid(field, "%s was revoked here, and can't come back, so nothing was imported; take it out of the file", key.ID)
		case here == nil:
			added = append(added, key)
		case !sameJSON(here.Key, key):
			return nil, invalid(field, "%s differs from %s here, which has its id or secret, so nothing was imported; take it out of the file", key.ID, here.ID)
		}
	}
	return added, r.checkSignersLocked("", added...)
}

// checkExport holds an export to the rules that made its records, and returns them.
func checkExport(export api.Export) (records store.Records, _ error) {
	if export.Format != api.ExportFormat {
		return records, invalid("format", "is %d, and this version of Rung imports only format %d; use a file from `rung export`, or upgrade Rung", export.Format, api.ExportFormat)
	}
	seen := map[string]bool{}
	for i, t := range export.Tenants {
		tenant, err := createdTenant(api.TenantRequest{
			Name: t.Name, Tenancy: t.Tenancy, Wasm: &t.Wasm, Limits: &t.Limits, Quotas: &t.Quotas, Egress: &t.Egress,
		})
		if err == nil && seen[tenantTombstone(t.Name)] {
			err = invalid("name", "%q is in the file twice", t.Name)
		}
		if err = cmp.Or(err, checkPast("created_at", t.CreatedAt)); err != nil {
			return records, within("tenants", i, err)
		}
		seen[tenantTombstone(t.Name)], tenant.CreatedAt = true, cmp.Or(t.CreatedAt.UTC(), tenant.CreatedAt)
		records.Tenants = append(records.Tenants, store.Tenant{Tenant: tenant})
	}
	for i, k := range export.Keys {
		key, err := checkExportedKey(k)
		switch {
		case err != nil:
		case !seen[tenantTombstone(k.Tenant)]:
			err = invalid("tenant", "%.80q isn't in the file; add it, or take the key out", k.Tenant)
		case seen[k.ID] || seen[keyTombstone(key.Hash)]:
			err = invalid("id", "%s, or its hash, is in the file twice", k.ID)
		}
		if err != nil {
			return records, within("keys", i, err)
		}
		seen[k.ID], seen[keyTombstone(key.Hash)] = true, true
		records.Keys = append(records.Keys, key)
	}
	for i, s := range export.Secrets {
		secret := store.Secret(s)
		err := cmp.Or(CheckSecret(s.Name, s.Hosts), checkSealed(s.Sealed), checkPast("updated_at", s.UpdatedAt))
		switch {
		case err != nil:
		case !seen[tenantTombstone(s.Tenant)]:
			err = invalid("tenant", "%.80q isn't in the file; add it, or take the secret out", s.Tenant)
		case seen[secretTombstone(secret.ID())]:
			err = invalid("name", "%s is in the file twice", s.Name)
		}
		if err != nil {
			return records, within("secrets", i, err)
		}
		seen[secretTombstone(secret.ID())], secret.UpdatedAt = true, cmp.Or(s.UpdatedAt.UTC(), now())
		records.Secrets = append(records.Secrets, secret)
	}
	return records, nil
}

func checkExportedKey(k api.ExportedKey) (store.Key, error) {
	hash, err := hex.DecodeString(k.SHA256)
	switch {
	case !keyIDPattern.MatchString(k.ID):
		return store.Key{}, invalid("id", "isn't a key's id, which is key_ and up to 60 letters or digits")
	case k.ReplacedBy != "" && !keyIDPattern.MatchString(k.ReplacedBy):
		return store.Key{}, invalid("replaced_by", "isn't a key's id; leave it out")
	case k.Key.Key != "":
		return store.Key{}, invalid("key", "an export holds no secrets; give only sha256")
	case err != nil || len(hash) != sha256.Size:
		return store.Key{}, invalid("sha256", "must be 64 hex digits")
	}
	req := api.KeyRequest{Author: k.Author, Reach: k.Reach, Scopes: k.Scopes, Defaults: k.Defaults, ExpiresAt: k.ExpiresAt, JWT: k.JWT}
	key := newKey(k.Tenant, req)
	key.ID, key.Key, key.ReplacedBy, key.CreatedAt = k.ID, "", k.ReplacedBy, cmp.Or(k.CreatedAt.UTC(), key.CreatedAt)
	// A key may have expired since it was made, and its tenant's ceilings may have dropped.
	if expired(key, now()) && key.ExpiresAt.Year() > 0 {
		req.ExpiresAt = time.Time{}
	}
	return store.Key{Key: key, Hash: hash},
		cmp.Or(checkKey(req, highestCeilings()), checkPast("created_at", k.CreatedAt), checkPast("last_used_at", k.LastUsedAt))
}

// checkPast allows a day for clocks that differ.
func checkPast(field string, at time.Time) error {
	if !at.IsZero() && (at.Unix() < 0 || time.Until(at) > 24*time.Hour) {
		return invalid(field, "must be between 1970 and now")
	}
	return nil
}

// within puts a list's entry before the field that err names.
func within(list string, i int, err error) error {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return api.Errorf(refusal.Code, "%s[%d].%s", list, i, refusal.Message)
	}
	return err
}

// sameJSON compares records as they are stored, where an empty list is no list.
func sameJSON[T any](a, b T) bool {
	x, errA := json.Marshal(a)
	y, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(x, y)
}
