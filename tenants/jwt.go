package tenants

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/rung/rung/api"
)

const (
	maxTokenBytes    = 8 << 10
	longestTokenLife = 5 * time.Minute
	// clockLeeway is how far the signer's clock may be from this node's.
	clockLeeway = 30 * time.Second
)

// Token is what a signer vouches for.
type Token struct {
	// Subject is the user, and is never empty. Realm is the signer's own tenant, if it has several.
	Subject, Realm string
}

type claims struct {
	jwt.RegisteredClaims
	Realm string `json:"tenant_id"`
}

// IsToken tells a JWT from a key's secret, by its shape.
func IsToken(credential string) bool { return strings.Count(credential, ".") == 2 }

// AuthenticateToken is Authenticate for a JWT. The kid only narrows the search,
// since signers share it: the signature says whose key a token stands for.
func (r *Registry) AuthenticateToken(text string) (*Caller, error) {
	if len(text) > maxTokenBytes {
		return nil, badToken("is over %d bytes; send one as LibreChat makes them", maxTokenBytes)
	}
	var said claims
	token, _, err := jwt.NewParser().ParseUnverified(text, &said)
	if err != nil || token.Method != jwt.SigningMethodEdDSA && token.Method != jwt.SigningMethodRS256 {
		return nil, badToken("isn't a JWT signed with EdDSA or RS256; set CODEAPI_JWT_ALGORITHM to one of those")
	}
	kid, _ := token.Header["kid"].(string)
	keys := r.signersOf(text, kid)
	if len(keys) == 0 {
		// The key may be another node's newest.
		err := r.catchUp(context.Background())
		if keys = r.signersOf(text, kid); len(keys) == 0 && err != nil {
			return nil, unavailable("this node doesn't know the token's signer", err)
		}
	}
	if len(keys) == 0 {
		return nil, badToken("wasn't signed for any public key that is registered under its kid; register it with `rung key create --jwt-public-key FILE`, adding --jwt-kid if CODEAPI_JWT_KID is set")
	}
	// Only a store that was restored from copies which had parted can hold this.
	if slices.ContainsFunc(keys, func(k api.Key) bool { return k.Tenant != keys[0].Tenant }) {
		return nil, badToken("was signed for a public key that two tenants have registered; revoke one of their keys")
	}
	key := slices.MaxFunc(keys, bySeniority)
	if err := said.check(key.JWT); err != nil {
		return nil, err
	}
	caller, err := r.identify(func() (*liveKey, bool) { return r.keys[key.ID], true })
	if err == nil {
		caller.Token = &Token{Subject: said.Subject, Realm: said.Realm}
	}
	return caller, err
}

// signersOf gives the keys of a kid whose public key verifies a token. Rotation makes them several.
func (r *Registry) signersOf(text, kid string) (keys []api.Key) {
	r.mu.RLock()
	sharing := r.byKID[kid]
	r.mu.RUnlock()
	var tried []string
	at := slices.IndexFunc(sharing, func(live *liveKey) bool {
		v := &live.verifier
		if slices.Contains(tried, v.pem) {
			return false
		}
		tried = append(tried, v.pem)
		_, err := jwt.Parse(text, func(*jwt.Token) (any, error) { return v.key, nil },
			jwt.WithValidMethods([]string{v.method.Alg()}), jwt.WithStrictDecoding(), jwt.WithoutClaimsValidation())
		return err == nil
	})
	if at < 0 {
		return nil
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, live := range r.byKID[kid] {
		if live.verifier.pem == sharing[at].verifier.pem {
			keys = append(keys, live.Key.Key)
		}
	}
	return keys
}

// bySeniority puts expired keys first, and then the older.
func bySeniority(a, b api.Key) int {
	switch at := now(); {
	case expired(a, at) && !expired(b, at), a.ReplacedBy == b.ID && !expired(b, at):
		return -1
	case expired(b, at) && !expired(a, at), b.ReplacedBy == a.ID:
		return 1
	}
	return a.CreatedAt.Compare(b.CreatedAt)
}

func (c *claims) check(want *api.JWT) error {
	switch at := now(); {
	case c.Issuer != want.Issuer:
		return badToken("has the wrong issuer; set CODEAPI_JWT_ISSUER to %q", want.Issuer)
	case !slices.Contains(c.Audience, want.Audience):
		return badToken("has the wrong audience; set CODEAPI_JWT_AUDIENCE to %q", want.Audience)
	case c.Subject == "" || max(len(c.Subject), len(c.Realm)) > maxClaimBytes:
		return badToken("must name its user in sub; that and tenant_id may each have %d bytes", maxClaimBytes)
	case c.IssuedAt == nil || c.ExpiresAt == nil || c.ExpiresAt.Sub(c.IssuedAt.Time) > longestTokenLife:
		return badToken("must have iat and exp, at most %v apart", longestTokenLife)
	case c.IssuedAt.After(at.Add(clockLeeway)) || c.NotBefore != nil && c.NotBefore.After(at.Add(clockLeeway)):
		return badToken("isn't valid yet; check the signer's clock, and this node's")
	case c.ExpiresAt.Before(at.Add(-clockLeeway)):
		return badToken("has expired; if it is fresh, check the signer's clock, and this node's")
	}
	return nil
}

func badToken(format string, args ...any) error {
	return api.Errorf(api.CodeUnauthorized, "the token "+format, args...)
}

// addSignerLocked indexes a new key. A key's JWT never changes, nor does a list of byKID once it is there.
func (r *Registry) addSignerLocked(live *liveKey, j *api.JWT) {
	if j == nil {
		return
	}
	if v, err := verifierOf(j.PublicKey); err == nil {
		live.verifier = v
		r.byKID[j.KID] = append(slices.Clip(r.byKID[j.KID]), live)
	}
}

func (r *Registry) dropSignerLocked(live *liveKey) {
	if live.JWT == nil {
		return
	}
	kid := live.JWT.KID
	if r.byKID[kid] = slices.DeleteFunc(slices.Clone(r.byKID[kid]), func(other *liveKey) bool { return other == live }); len(r.byKID[kid]) == 0 {
		delete(r.byKID, kid)
	}
}
