package tenants

import (
	"cmp"
	"context"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store"
)

const longestOverlap = 365 * 24 * time.Hour

// RotateKey makes a key with the rights of another. The old one expires after
// the overlap, or with none is revoked. Only the returned Key holds the new secret.
func (r *Registry) RotateKey(ctx context.Context, id string, req api.RotateRequest) (api.Key, error) {
	if most := longestOverlap.Milliseconds(); req.OverlapMS < 0 || req.OverlapMS > most {
		return api.Key{}, invalid("overlap_ms", "%d is out of range; give 0 to %d, which is a year", req.OverlapMS, most)
	}
	var key api.Key
	err := r.write(ctx, func() (change store.Change, _ error) {
		old, err := r.keyLocked(id)
		if err != nil {
			return change, err
		}
		if old.ReplacedBy != "" {
			return change, invalid("id", "this key was already rotated to %s; rotate that one, or revoke this one", old.ReplacedBy)
		}
		if req.ExpiresAt.IsZero() && expired(old.Key, now()) {
			return change, invalid("expires_at", "the old key has expired, and the new one would inherit that; give a later time")
		}
		signer := inherited(req.JWT, old.JWT)
		if err := cmp.Or(checkExpiry(req.ExpiresAt), CheckJWT(signer)); err != nil {
			return change, err
		}
		key = newKey(old.Tenant, api.KeyRequest{
			Author: old.Author, Reach: old.Reach, Scopes: old.Scopes, Defaults: old.Defaults,
			ExpiresAt: cmp.Or(req.ExpiresAt.UTC(), old.ExpiresAt), JWT: signer,
		})
		if err := r.checkSignersLocked(old.ID, hashed(key)); err != nil {
			return change, err
		}
		change.Put.Keys = []store.Key{hashed(key)}
		if req.OverlapMS == 0 {
			addRevocation(&change, old)
			return change, nil
		}
		if end := now().Add(time.Duration(req.OverlapMS) * time.Millisecond); !expired(old.Key, end) {
			old.ExpiresAt = end
		}
		old.ReplacedBy = key.ID
		change.Put.Keys = append(change.Put.Keys, old)
		return change, nil
	})
	if err != nil {
		return api.Key{}, err
	}
	return key, nil
}

func inherited(asked, old *api.JWT) *api.JWT {
	if asked == nil || old == nil {
		return cmp.Or(asked, old)
	}
	return &api.JWT{
		PublicKey: cmp.Or(asked.PublicKey, old.PublicKey), KID: cmp.Or(asked.KID, old.KID),
		Issuer: cmp.Or(asked.Issuer, old.Issuer), Audience: cmp.Or(asked.Audience, old.Audience),
	}
}
