package tenants

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store"
)

// PutSecret stores a secret, or replaces it. The registry never sees its value: egress.Vault seals that.
func (r *Registry) PutSecret(ctx context.Context, tenant, name string, hosts []string, sealed []byte) (api.Secret, error) {
	if err := cmp.Or(CheckSecret(name, hosts), checkSealed(sealed)); err != nil {
		return api.Secret{}, err
	}
	secret := store.Secret{Secret: api.Secret{Name: name, Hosts: slices.Clone(hosts)}, Tenant: tenant, Sealed: sealed}
	err := r.write(ctx, func() (change store.Change, _ error) {
		if _, err := r.tenantLocked(tenant); err != nil {
			return change, err
		}
		old, replaced := r.secrets[secret.ID()]
		if !replaced && len(r.secretsLocked(tenant)) >= maxSecrets {
			return change, invalid("name", "the tenant has %d secrets, which is the most; delete one, or use sealed tokens", maxSecrets)
		}
		secret.UpdatedAt = after(cmp.Or(old.UpdatedAt, r.tombstones[secretTombstone(secret.ID())]))
		change.Put.Secrets = []store.Secret{secret}
		return change, nil
	})
	if err != nil {
		return api.Secret{}, err
	}
	return secret.Secret, nil
}

// Secrets lists a tenant's secrets by name.
func (r *Registry) Secrets(tenant string) ([]api.Secret, error) {
	r.freshen(context.Background())
	r.mu.RLock()
	defer r.mu.RUnlock()
	if _, err := r.tenantLocked(tenant); err != nil {
		return nil, err
	}
	all := []api.Secret{}
	for _, secret := range r.secretsLocked(tenant) {
		all = append(all, secret.Secret)
	}
	return all, nil
}

// SealedSecret finds a secret of the caller's tenant. It reads only memory.
func (r *Registry) SealedSecret(c *Caller, name string) (store.Secret, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	// A caller can outlive its tenant, and must get nothing from a later one of that name.
	if !r.tenants[c.Tenant.Name].CreatedAt.Equal(c.Tenant.CreatedAt) {
		return store.Secret{}, false
	}
	secret, ok := r.secrets[store.SecretID(c.Tenant.Name, name)]
	return secret, ok
}

// DeleteSecret removes a secret. Once it returns, this node puts it in no more requests.
func (r *Registry) DeleteSecret(ctx context.Context, tenant, name string) error {
	return r.write(ctx, func() (change store.Change, _ error) {
		if _, err := r.tenantLocked(tenant); err != nil {
			return change, err
		}
		secret, ok := r.secrets[store.SecretID(tenant, name)]
		if !ok {
			// The name isn't repeated, since it may be a value sent by mistake.
			return change, api.Errorf(api.CodeNotFound, "the tenant has no secret of this name; `rung secret list` shows them")
		}
		addSecretDeletion(&change, secret)
		return change, nil
	})
}

func addSecretDeletion(change *store.Change, secret store.Secret) {
	change.DeleteSecrets = append(change.DeleteSecrets, secret.ID())
	change.Put.Tombstones = append(change.Put.Tombstones, store.Tombstone{Name: secretTombstone(secret.ID()), At: after(secret.UpdatedAt)})
}

func (r *Registry) secretsLocked(tenant string) (own []store.Secret) {
	for _, secret := range r.secrets {
		if secret.Tenant == tenant {
			own = append(own, secret)
		}
	}
	slices.SortFunc(own, func(a, b store.Secret) int { return cmp.Compare(a.Name, b.Name) })
	return own
}

// newSecretsLocked returns those of an import's secrets that the store lacks.
func (r *Registry) newSecretsLocked(secrets []store.Secret) (added []store.Secret, _ error) {
	counts := map[string]int{}
	for _, secret := range r.secrets {
		counts[secret.Tenant]++
	}
	for i, secret := range secrets {
		here, taken := r.secrets[secret.ID()]
		switch field := fmt.Sprintf("secrets[%d]", i); {
		case taken && bytes.Equal(here.Sealed, secret.Sealed):
			continue
		case taken:
			return nil, invalid(field, "a different secret %s exists here, so nothing was imported; delete it, or take it out of the file", secret.ID())
		case !secret.UpdatedAt.After(r.tombstones[secretTombstone(secret.ID())]):
			return nil, invalid(field, "%s was deleted here, so nothing was imported; take it out of the file, and set it again", secret.ID())
		case counts[secret.Tenant] >= maxSecrets:
			return nil, invalid(field, "the tenant %q would have over %d secrets, so nothing was imported", secret.Tenant, maxSecrets)
		}
		counts[secret.Tenant]++
		added = append(added, secret)
	}
	return added, nil
}
