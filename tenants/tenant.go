package tenants

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store"
)

// CreateTenant makes a tenant: multi, with Wasm and the default ceilings, unless req says otherwise.
func (r *Registry) CreateTenant(ctx context.Context, req api.TenantRequest) (api.Tenant, error) {
	tenant, err := createdTenant(req)
	if err != nil {
		return api.Tenant{}, err
	}
	err = r.write(ctx, func() (store.Change, error) {
		if _, taken := r.tenants[req.Name]; taken {
			return store.Change{}, invalid("name", "the tenant %q already exists; patch it, or choose another name", req.Name)
		}
		tenant.CreatedAt = after(r.tombstones[tenantTombstone(req.Name)])
		return r.putTenantLocked(tenant), nil
	})
	return tenant, err
}

// Tenant finds a tenant by name.
func (r *Registry) Tenant(ctx context.Context, name string) (api.Tenant, error) {
	r.freshen(ctx)
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.tenantLocked(name)
}

// Tenants lists the tenants by name.
func (r *Registry) Tenants(ctx context.Context) ([]api.Tenant, error) {
	r.freshen(ctx)
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.tenantsLocked(), nil
}

// PatchTenant changes what req sets, from the tenant's next request on. Limits
// change one by one; quotas and egress are each replaced whole.
func (r *Registry) PatchTenant(ctx context.Context, name string, req api.TenantRequest) (api.Tenant, error) {
	var tenant api.Tenant
	err := r.write(ctx, func() (store.Change, error) {
		old, err := r.tenantLocked(name)
		if err == nil {
			tenant, err = patched(old, req)
		}
		return r.putTenantLocked(tenant), err
	})
	return tenant, err
}

// DeleteTenant removes a tenant and its secrets, and revokes its keys.
func (r *Registry) DeleteTenant(ctx context.Context, name string) error {
	return r.write(ctx, func() (store.Change, error) {
		change := store.Change{DeleteTenants: []string{name}}
		change.Put.Tombstones = []store.Tombstone{{Name: tenantTombstone(name), At: after(r.tenants[name].CreatedAt)}}
		keys, err := r.keysLocked(name)
		for _, key := range keys {
			addRevocation(&change, r.keys[key.ID].Key)
		}
		for _, secret := range r.secretsLocked(name) {
			addSecretDeletion(&change, secret)
		}
		return change, err
	})
}

func (r *Registry) putTenantLocked(tenant api.Tenant) store.Change {
	return store.Change{Put: store.Records{Tenants: []store.Tenant{{Tenant: tenant, Changed: after(r.tenants[tenant.Name].Changed)}}}}
}

func (r *Registry) tenantsLocked() []api.Tenant {
	all := make([]api.Tenant, 0, len(r.tenants))
	for _, tenant := range r.tenants {
		all = append(all, tenant.Tenant)
	}
	slices.SortFunc(all, func(a, b api.Tenant) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

func (r *Registry) tenantLocked(name string) (api.Tenant, error) {
	tenant, ok := r.tenants[name]
	if !ok {
		if strings.HasPrefix(name, secretPrefix) {
			name = secretPrefix + "…" // It may be a key, sent by mistake.
		}
		return api.Tenant{}, api.Errorf(api.CodeNotFound, "there is no tenant %.80q; `rung tenant list` shows them all", name)
	}
	return tenant.Tenant, nil
}

// createdTenant validates req and lays it over the defaults.
func createdTenant(req api.TenantRequest) (api.Tenant, error) {
	if keyLike.MatchString(req.Name) {
		return api.Tenant{}, invalid("name", "that looks like an API key; give the tenant a name")
	}
	if !namePattern.MatchString(req.Name) {
		return api.Tenant{}, invalid("name", "%.80q isn't a tenant's name; use %s", req.Name, nameRule)
	}
	return patched(newTenant(req.Name), req)
}

func newTenant(name string) api.Tenant {
	return api.Tenant{Name: name, Tenancy: api.TenancyMulti, Wasm: true, Limits: api.DefaultCeilings(), CreatedAt: now()}
}

// patched validates req and lays it over t.
func patched(t api.Tenant, req api.TenantRequest) (api.Tenant, error) {
	if req.Name != "" && req.Name != t.Name {
		return api.Tenant{}, invalid("name", "a tenant can't be renamed; leave name out")
	}
	err := CheckRisk("", api.Risk{Tenancy: req.Tenancy})
	t.Tenancy = cmp.Or(req.Tenancy, t.Tenancy)
	if req.Wasm != nil {
		t.Wasm = *req.Wasm
	}
	if req.Limits != nil {
		err = cmp.Or(err, checkLimits("", *req.Limits, highestCeilings(), "the highest ceiling"))
		t.Limits = req.Limits.Or(t.Limits)
	}
	if req.Quotas != nil {
		err, t.Quotas = cmp.Or(err, checkQuotas(*req.Quotas)), *req.Quotas
	}
	if e := req.Egress; e != nil {
		err = cmp.Or(err, checkList("egress.allow", e.Allow, checkHost), checkList("egress.allow_private", e.AllowPrivate, checkHost))
		t.Egress = api.Egress{Allow: slices.Clone(e.Allow), AllowPrivate: slices.Clone(e.AllowPrivate)}
	}
	if err != nil {
		return api.Tenant{}, err
	}
	return t, nil
}
