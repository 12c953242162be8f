package tenants

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store"
)

// CreateTenant makes a tenant: multi, with Wasm and the default ceilings, unless req says otherwise.
func (r *Registry) CreateTenant(ctx context.Context, req api.TenantRequest) (api.Tenant, error) {
	if !namePattern.MatchString(req.Name) {
		return api.Tenant{}, invalid("name", "%.80q isn't a tenant's name; use %s", req.Name, nameRule)
	}
	tenant, err := patched(newTenant(req.Name), req)
	if err != nil {
		return api.Tenant{}, err
	}
	return tenant, r.write(ctx, func() (store.Change, error) {
		if _, taken := r.tenants[req.Name]; taken {
			return store.Change{}, invalid("name", "the tenant %q already exists; patch it, or choose another name", req.Name)
		}
		return store.Change{PutTenants: []api.Tenant{tenant}}, nil
	})
}

// Tenant finds a tenant by name.
func (r *Registry) Tenant(_ context.Context, name string) (api.Tenant, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.tenantLocked(name)
}

// Tenants lists the tenants by name.
func (r *Registry) Tenants(context.Context) ([]api.Tenant, error) {
	r.mu.RLock()
	all := slices.AppendSeq([]api.Tenant{}, maps.Values(r.tenants))
	r.mu.RUnlock()
	slices.SortFunc(all, func(a, b api.Tenant) int { return cmp.Compare(a.Name, b.Name) })
	return all, nil
}

// PatchTenant changes what req sets, from the tenant's next request on. Limits
// change one by one; egress is replaced whole.
func (r *Registry) PatchTenant(ctx context.Context, name string, req api.TenantRequest) (api.Tenant, error) {
	var tenant api.Tenant
	err := r.write(ctx, func() (store.Change, error) {
		old, err := r.tenantLocked(name)
		if err == nil {
			tenant, err = patched(old, req)
		}
		return store.Change{PutTenants: []api.Tenant{tenant}}, err
	})
	return tenant, err
}

// DeleteTenant removes a tenant, and revokes its keys.
func (r *Registry) DeleteTenant(ctx context.Context, name string) error {
	return r.write(ctx, func() (store.Change, error) {
		change := store.Change{DeleteTenants: []string{name}}
		keys, err := r.keysLocked(name)
		for _, key := range keys {
			change.DeleteKeys = append(change.DeleteKeys, key.ID)
		}
		return change, err
	})
}

func (r *Registry) tenantLocked(name string) (api.Tenant, error) {
	tenant, ok := r.tenants[name]
	if !ok {
		return tenant, api.Errorf(api.CodeNotFound, "there is no tenant %.80q; `rung tenant list` shows them all", name)
	}
	return tenant, nil
}

func newTenant(name string) api.Tenant {
	return api.Tenant{Name: name, Tenancy: api.TenancyMulti, Wasm: true, Limits: api.DefaultCeilings(), CreatedAt: now()}
}

// patched validates req and lays it over t.
func patched(t api.Tenant, req api.TenantRequest) (api.Tenant, error) {
	if req.Name != "" && req.Name != t.Name {
		return api.Tenant{}, invalid("name", "a tenant can't be renamed; leave name out")
	}
	if req.Quotas != nil && *req.Quotas != (api.Quotas{}) {
		return api.Tenant{}, invalid("quotas", "this version doesn't support quotas yet; leave them out")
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
	if e := req.Egress; e != nil {
		err = cmp.Or(err, checkList("egress.allow", e.Allow, checkHost), checkList("egress.allow_private", e.AllowPrivate, checkHost))
		t.Egress = api.Egress{Allow: slices.Clone(e.Allow), AllowPrivate: slices.Clone(e.AllowPrivate)}
	}
	if err != nil {
		return api.Tenant{}, err
	}
	return t, nil
}
