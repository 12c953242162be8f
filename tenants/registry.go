// Package tenants keeps tenants with their keys and sealed secrets, and says who is calling.
//
// A refusal is an *api.Error. The slices in what a Registry returns are shared
// with it, and must not be changed.
package tenants

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rung/rung/store"
)

// DefaultGrace is how long keys work without word from a shared store, unless WithGrace says otherwise.
const DefaultGrace = 15 * time.Minute

// Registry answers from memory, and writes through to a store. It is safe for concurrent use.
type Registry struct {
	store store.Store
	// shared is the same store, or nil if no other node writes it.
	shared store.Shared
	grace  time.Duration
	log    *slog.Logger

	contact   atomic.Pointer[contact]
	following atomic.Bool

	// turn is a lock, held from deciding a change until it is in memory. Its holder
	// may read the fields below without mu, so callers never wait for a store.
	turn     chan struct{}
	revision uint64
	// ahead is set while memory holds what the store has lost.
	ahead bool

	mu         sync.RWMutex
	tenants    map[string]store.Tenant
	keys       map[string]*liveKey
	byHash     map[[sha256.Size]byte]*liveKey
	byKID      map[string][]*liveKey
	secrets    map[string]store.Secret
	settings   store.Settings
	tombstones map[string]time.Time
}

// liveKey is a key that isn't revoked.
type liveKey struct {
	store.Key
	hash   [sha256.Size]byte
	life   context.Context
	revoke context.CancelFunc
	// verifier is set if tokens may stand for the key.
	verifier verifier
	// used is its last use here, and saved the last that the store was told, in Unix seconds.
	used, saved atomic.Int64
}

// Option configures a Registry.
type Option func(*Registry)

// WithGrace sets how long keys work while a shared store doesn't answer. Zero is DefaultGrace.
func WithGrace(grace time.Duration) Option {
	return func(r *Registry) {
		if grace != 0 {
			r.grace = max(grace, leastGrace)
		}
	}
}

// WithLog sets where the store's outages and repairs are reported.
func WithLog(log *slog.Logger) Option { return func(r *Registry) { r.log = log } }

// New loads a registry from s, which stays the caller's to close. Run Follow beside it.
func New(s store.Store, options ...Option) (*Registry, error) {
	r := &Registry{
		store: s, grace: DefaultGrace, log: slog.New(slog.DiscardHandler), turn: make(chan struct{}, 1),
		tenants: map[string]store.Tenant{}, secrets: map[string]store.Secret{}, tombstones: map[string]time.Time{},
		keys: map[string]*liveKey{}, byHash: map[[sha256.Size]byte]*liveKey{}, byKID: map[string][]*liveKey{},
	}
	r.shared, _ = s.(store.Shared)
	for _, option := range options {
		option(r)
	}
	began := time.Now()
	if err := r.reload(context.Background()); err != nil {
		return nil, err
	}
	r.contact.Store(&contact{tried: began, current: began})
	return r, nil
}

// write commits the change that decide returns, asking again if another writer came first.
func (r *Registry) write(ctx context.Context, decide func() (store.Change, error)) error {
	const refused = "nothing was changed"
	if err := r.silence(); err != nil {
		return unavailable(refused, err)
	}
	ctx, done, err := r.takeTurn(ctx)
	if err != nil {
		return r.failure(refused, err)
	}
	defer done()
	if err := r.sync(ctx); err != nil {
		return r.failure(refused, err)
	}
	for {
		change, err := decide()
		if err != nil || change.Empty() {
			return err
		}
		if len(change.DeleteKeys) > 0 {
			change.DeleteTombstones = r.outworn()
		}
		revision, err := r.store.Commit(ctx, r.revision, change)
		if err == nil {
			r.apply(revision, change)
			return nil
		}
		if !errors.Is(err, store.ErrConflict) {
			r.log.Warn("a change to the store failed", "error", err)
			return r.failure("the change may not have been made", err)
		}
		if err := r.advance(ctx); err != nil {
			return r.failure(refused, err)
		}
	}
}

// takeTurn waits for r.turn. With a shared store, the context that it returns
// bounds the wait and the work together.
func (r *Registry) takeTurn(ctx context.Context) (_ context.Context, done func(), _ error) {
	cancel := func() {}
	if r.shared != nil {
		ctx, cancel = context.WithTimeout(ctx, storePatience)
	}
	select {
	case r.turn <- struct{}{}:
		return ctx, func() { <-r.turn; cancel() }, nil
	case <-ctx.Done():
		cancel()
		return nil, nil, ctx.Err()
	}
}

func (r *Registry) failure(outcome string, cause error) error {
	if r.shared == nil || errors.Is(cause, context.Canceled) {
		return fmt.Errorf("write to the store: %w", cause)
	}
	return unavailable(outcome, cause)
}

func (r *Registry) apply(revision uint64, change store.Change) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.revision = revision
	for _, name := range change.DeleteTenants {
		delete(r.tenants, name)
	}
	for _, id := range change.DeleteKeys {
		if live := r.keys[id]; live != nil {
			live.revoke()
			r.dropSignerLocked(live)
			delete(r.byHash, live.hash)
			delete(r.keys, id)
		}
	}
	for _, id := range change.DeleteSecrets {
		delete(r.secrets, id)
	}
	for _, name := range change.DeleteTombstones {
		delete(r.tombstones, name)
	}
	for _, secret := range change.Put.Secrets {
		r.secrets[secret.ID()] = secret
	}
	for _, tenant := range change.Put.Tenants {
		r.tenants[tenant.Name] = tenant
	}
	for _, key := range change.Put.Keys {
		live := r.keys[key.ID]
		if live == nil {
			live = &liveKey{}
			copy(live.hash[:], key.Hash)
			live.life, live.revoke = context.WithCancel(context.Background())
			r.keys[key.ID], r.byHash[live.hash] = live, live
			r.addSignerLocked(live, key.JWT)
		}
		live.Key = key
	}
	if change.Put.Settings != nil {
		r.settings = *change.Put.Settings
	}
	for _, tombstone := range change.Put.Tombstones {
		r.tombstones[tombstone.Name] = tombstone.At
	}
}

func now() time.Time { return time.Now().UTC() }

// after is the time now, or just after t if another node's clock ran ahead of this one's.
func after(t time.Time) time.Time {
	if at := now(); at.After(t) {
		return at
	}
	return t.Add(time.Nanosecond)
}
