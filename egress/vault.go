package egress

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tenants"
)

const minKeyBytes = 32

// Vault seals and opens secrets with RUNG_SECRETS_KEY. A nil one refuses to.
type Vault struct {
	key      masterKey
	registry *tenants.Registry
}

// GenerateKey makes a value for RUNG_SECRETS_KEY.
func GenerateKey() string {
	key := make([]byte, 32)
	rand.Read(key)
	return hex.EncodeToString(key)
}

// NewVault returns the vault of the secrets that r stores.
func NewVault(key string, r *tenants.Registry) (*Vault, error) {
	if len(key) < minKeyBytes {
		return nil, fmt.Errorf("RUNG_SECRETS_KEY must be at least %d characters, and random; make one with `openssl rand -hex 32`", minKeyBytes)
	}
	return &Vault{key: masterKey(hide(key)), registry: r}, nil
}

// Put stores a secret, sealed to its tenant, name and hosts.
func (v *Vault) Put(ctx context.Context, tenant, name string, r api.SecretRequest) (api.Secret, error) {
	if err := cmp.Or(v.ready(), tenants.CheckSecret(name, r.Hosts), checkValue(r.Value)); err != nil {
		return api.Secret{}, err
	}
	return v.registry.PutSecret(ctx, tenant, name, r.Hosts, v.key.seal([]byte(r.Value), storedBinding(tenant, name, r.Hosts)...))
}

// Open returns the caller's stored secrets of these names, and those in the
// sealed tokens. It doesn't check the key's scopes. It reads only memory.
func (v *Vault) Open(c *tenants.Caller, names []string, sealed map[string]string) ([]Secret, error) {
	if len(names)+len(sealed) == 0 {
		return nil, nil
	}
	if err := v.ready(); err != nil {
		return nil, err
	}
	var secrets []Secret
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		secret, err := v.openStored(c, name)
		if err != nil {
			return nil, err
		}
		secrets = append(secrets, secret)
	}
	for _, name := range slices.Sorted(maps.Keys(sealed)) {
		if err := tenants.CheckSecretName(name); err != nil {
			return nil, api.Errorf(api.CodeInvalidRequest, "sealed_secrets: %.24q can't name a secret: %v", name, err)
		}
		if slices.Contains(names, name) {
			return nil, api.Errorf(api.CodeInvalidRequest, "sealed_secrets: %s is in secrets too; leave one out", name)
		}
		secret, err := v.openToken(c.Owner(), name, sealed[name], time.Now())
		if err != nil {
			return nil, err
		}
		secrets = append(secrets, secret)
	}
	return secrets, nil
}

func (v *Vault) openStored(c *tenants.Caller, name string) (Secret, error) {
	stored, ok := v.registry.SealedSecret(c, name)
	if !ok {
		return Secret{}, api.Errorf(api.CodeForbidden, "secrets: the tenant has no secret %.128q; leave it out, or have the operator run `rung secret set`", name)
	}
	value, err := v.key.open(stored.Sealed, storedBinding(c.Tenant.Name, name, stored.Hosts)...)
	if err != nil {
		return Secret{}, api.Errorf(api.CodeForbidden, "secrets: %s %v; have the operator restore that key, or set the secret again", name, err)
	}
	return Secret{Name: name, Hosts: stored.Hosts, Value: hide(string(value))}, nil
}

// storedBinding has the tenant's name, which an import keeps. A stored secret
// can't pass to a later tenant of that name, since it is deleted with its own.
func storedBinding(tenant, name string, hosts []string) []string {
	return append([]string{"stored", tenant, name}, hosts...)
}

func (v *Vault) ready() error {
	if v == nil {
		return api.Errorf(api.CodeForbidden, "this node has no RUNG_SECRETS_KEY, so it can't seal or open secrets; set it, or use a node that has it")
	}
	return nil
}
