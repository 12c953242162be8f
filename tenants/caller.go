package tenants

import (
	"context"
	"crypto/sha256"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/rung/rung/api"
)

// ErrRevoked is the cause of a context that Bind ended.
var ErrRevoked = errors.New("the key was revoked")

// Caller is a key and its tenant, as they were when a request arrived.
type Caller struct {
	Tenant api.Tenant
	Key    api.Key
	// Token is nil unless the caller sent a signed token in place of the key's secret.
	Token *Token

	live *liveKey
}

// Authenticate finds a secret's owner. It looks up the secret's hash, so its
// timing says nothing about any key. For a key that it knows, it reads only memory.
func (r *Registry) Authenticate(secret string) (*Caller, error) {
	if secret == "" {
		return nil, api.Errorf(api.CodeUnauthorized, "no API key; send one as Authorization: Bearer KEY, or as X-API-Key: KEY")
	}
	hash := sha256.Sum256([]byte(secret))
	return r.identify(func() (*liveKey, bool) {
		if live := r.byHash[hash]; live != nil {
			return live, true
		}
		_, revoked := r.tombstones[keyTombstone(hash[:])]
		return nil, revoked || len(secret) != len(secretPrefix)+2*secretBytes || !strings.HasPrefix(secret, secretPrefix)
	})
}

// CallerByKeyID is Authenticate for a run that a peer hands over, having seen the secret itself.
func (r *Registry) CallerByKeyID(id string) (*Caller, error) {
	return r.identify(func() (*liveKey, bool) { return r.keys[id], r.keys[id] != nil })
}

// identify admits the key that find gives, under mu. Unless find is sure, the
// key may be another node's newest, and is sought again after catching up.
func (r *Registry) identify(find func() (_ *liveKey, sure bool)) (*Caller, error) {
	lookUp := func() (*Caller, bool) {
		r.mu.RLock()
		defer r.mu.RUnlock()
		live, sure := find()
		if live == nil {
			return nil, sure
		}
		return &Caller{Tenant: r.tenants[live.Tenant].Tenant, Key: live.Key.Key, live: live}, true
	}
	caller, sure := lookUp()
	if !sure {
		err := r.catchUp(context.Background())
		if caller, sure = lookUp(); !sure && err != nil {
			return nil, unavailable("this node doesn't know the API key", err)
		}
	}
	if caller == nil {
		return nil, api.Errorf(api.CodeUnauthorized, "the API key is unknown or revoked; check it, or make another with `rung key create`")
	}
	at := now()
	if expired(caller.Key, at) {
		return nil, api.Errorf(api.CodeUnauthorized, "the API key expired at %s; make another with `rung key create`", caller.Key.ExpiresAt.Format(time.RFC3339))
	}
	if err := r.Healthy(); err != nil {
		return nil, err
	}
	caller.live.touch(at)
	return caller, nil
}

// Owner names the tenant for whatever is kept on its behalf, such as a worker.
// It differs for a tenant made again under the same name, which so inherits nothing.
func (c *Caller) Owner() string {
	return c.Tenant.Name + "@" + strconv.FormatInt(c.Tenant.CreatedAt.UnixNano(), 36)
}

// Bind returns a context that also ends, with the cause ErrRevoked, when the
// key is revoked or its tenant deleted. Call release when the work is done.
func (c *Caller) Bind(parent context.Context) (ctx context.Context, release func()) {
	if c.live == nil {
		return parent, func() {}
	}
	ctx, cancel := context.WithCancelCause(parent)
	stop := context.AfterFunc(c.live.life, func() { cancel(ErrRevoked) })
	if c.live.life.Err() != nil {
		cancel(ErrRevoked) // AfterFunc would get there only after the work had begun.
	}
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
