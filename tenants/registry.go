// Package tenants keeps tenants and their keys, and says who is calling.
//
// A refusal is an *api.Error. The slices in what a Registry returns are shared
// with it, and must not be changed.
package tenants

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store"
)

// Registry answers from memory, and writes through to a store. It is safe for concurrent use.
type Registry struct {
	store store.Store

	// writing is held from deciding a change until it is in memory. Its holder
	// may read the fields below without mu, so callers never wait for a disk.
	writing  sync.Mutex
	revision uint64

	mu      sync.RWMutex
	tenants map[string]api.Tenant
	keys    map[string]*liveKey
	byHash  map[[sha256.Size]byte]*liveKey
}

// liveKey is a key that isn't revoked.
type liveKey struct {
	key    api.Key
	hash   [sha256.Size]byte
	life   context.Context
	revoke context.CancelFunc
}

// New loads a registry from s, which stays the caller's to close.
func New(s store.Store) (*Registry, error) {
	r := &Registry{
		store: s, tenants: map[string]api.Tenant{},
		keys: map[string]*liveKey{}, byHash: map[[sha256.Size]byte]*liveKey{},
	}
	if err := r.reload(context.Background()); err != nil {
		return nil, err
	}
	return r, nil
}

// write commits the change that decide returns, asking again if another writer came first.
func (r *Registry) write(ctx context.Context, decide func() (store.Change, error)) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	for {
		change, err := decide()
		if err != nil {
			return err
		}
		err = r.store.Commit(ctx, r.revision, change)
		if err == nil {
			r.apply(r.revision+1, change)
			return nil
		}
		if !errors.Is(err, store.ErrConflict) {
			return fmt.Errorf("write to the store: %w", err)
		}
		if err := r.reload(ctx); err != nil {
			return err
		}
	}
}

// reload makes memory match the store.
func (r *Registry) reload(ctx context.Context) error {
	state, err := r.store.Load(ctx)
	if err != nil {
		return err
	}
	change := store.Change{PutTenants: state.Tenants, PutKeys: state.Keys}
	for name := range r.tenants {
		change.DeleteTenants = append(change.DeleteTenants, name)
	}
	stored := make(map[string]bool, len(state.Keys))
	for _, key := range state.Keys {
		stored[key.ID] = true
	}
	for id := range r.keys {
		if !stored[id] {
			change.DeleteKeys = append(change.DeleteKeys, id)
		}
	}
	r.apply(state.Revision, change)
	return nil
}

func (r *Registry) apply(revision uint64, change store.Change) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.revision = revision
	for _, name := range change.DeleteTenants {
		delete(r.tenants, name)
	}
	for _, id := range change.DeleteKeys {
		live := r.keys[id]
		live.revoke()
		delete(r.byHash, live.hash)
		delete(r.keys, id)
	}
	for _, tenant := range change.PutTenants {
		r.tenants[tenant.Name] = tenant
	}
	for _, key := range change.PutKeys {
		if r.keys[key.ID] != nil {
			continue // A key never changes.
		}
		live := &liveKey{key: key.Key}
		copy(live.hash[:], key.Hash)
		live.life, live.revoke = context.WithCancel(context.Background())
		r.keys[key.ID], r.byHash[live.hash] = live, live
	}
}

func now() time.Time { return time.Now().UTC() }
