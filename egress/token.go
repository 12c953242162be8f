package egress

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tenants"
)

const (
	tokenPrefix = "rung_sealed_"
	// maxTokenBytes holds the longest value and list of hosts, however JSON escapes them.
	maxTokenBytes    = 96 << 10
	defaultTokenLife = time.Hour
	longestTokenLife = 366 * 24 * time.Hour
)

// Seal makes a token that carries a secret, for this tenant alone and no later one of its name.
func (v *Vault) Seal(tenant string, r api.SealRequest) (api.SealedSecret, error) {
	if err := cmp.Or(v.ready(), checkValue(r.Value), tenants.CheckSecretHosts(r.Hosts)); err != nil {
		return api.SealedSecret{}, err
	}
	r.ExpiresAt = cmp.Or(r.ExpiresAt.UTC(), time.Now().UTC().Add(defaultTokenLife).Truncate(time.Second))
	if life := time.Until(r.ExpiresAt); life <= 0 || life > longestTokenLife {
		return api.SealedSecret{}, api.Errorf(api.CodeInvalidRequest, "expires_at: must be within the next year, since a token can't be revoked; leave it out for an hour")
	}
	owner, err := v.registry.Tenant(context.Background(), tenant)
	if err != nil {
		return api.SealedSecret{}, err
	}
	box := v.key.seal(sure(json.Marshal(r)), "token", (&tenants.Caller{Tenant: owner}).Owner())
	return api.SealedSecret{Token: tokenPrefix + base64.RawURLEncoding.EncodeToString(box), ExpiresAt: r.ExpiresAt}, nil
}

func (v *Vault) openToken(owner, name, token string, now time.Time) (Secret, error) {
	encoded, ok := strings.CutPrefix(token, tokenPrefix)
	box, err := base64.RawURLEncoding.Strict().DecodeString(encoded[:min(len(encoded), maxTokenBytes)])
	if !ok || err != nil {
		return Secret{}, api.Errorf(api.CodeInvalidRequest, "sealed_secrets: %s isn't a sealed token; send all that `rung secret seal` gave, and never the value itself", name)
	}
	var carried api.SealRequest
	plain, err := v.key.open(box, "token", owner)
	if err == nil && json.Unmarshal(plain, &carried) != nil {
		err = errVersion
	}
	if err != nil {
		return Secret{}, api.Errorf(api.CodeForbidden, "sealed_secrets: %s %v; seal it again", name, err)
	}
	if !now.Before(carried.ExpiresAt) {
		return Secret{}, api.Errorf(api.CodeForbidden, "sealed_secrets: %s expired at %s; seal it again", name, carried.ExpiresAt.Format(time.RFC3339))
	}
	return Secret{Name: name, Hosts: carried.Hosts, Value: hide(carried.Value)}, nil
}
