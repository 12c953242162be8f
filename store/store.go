// Package store keeps tenants and keys. Package storetest holds the suite that
// every back end must pass.
//
// Servers answer from a copy in memory, so a back end needs no queries. It
// loads everything, and commits a change only if nothing was committed since
// the revision that the change was decided on.
package store

import (
	"context"
	"errors"

	"github.com/rung/rung/api"
)

// Format is the version of the stored data. Raise it whenever an older server
// would misread a record, or drop a field that restricts what a key may do.
const Format = 1

// ErrConflict means that another writer committed first. Load, and decide again.
var ErrConflict = errors.New("the store changed since it was read")

// Store is a back end. Its methods are safe for concurrent use.
type Store interface {
	// Load returns everything, as of one revision.
	Load(ctx context.Context) (*State, error)
	// Commit durably makes all of the change or none, and raises the revision
	// by one. It gives ErrConflict unless the store is at revision base.
	Commit(ctx context.Context, base uint64, change Change) error
	Close() error
}

// State is all that a store holds, in no particular order.
type State struct {
	// Revision counts commits. It is zero in a store that was never written.
	Revision uint64
	Tenants  []api.Tenant
	Keys     []Key
}

// Key is a stored API key. Its secret is never stored.
type Key struct {
	api.Key
	// Hash is the secret's SHA-256.
	Hash []byte `json:"hash"`
}

// Change is one commit. Deletions come first, and deleting what is absent is no error.
type Change struct {
	// DeleteTenants holds names, and DeleteKeys ids.
	DeleteTenants, DeleteKeys []string
	PutTenants                []api.Tenant
	PutKeys                   []Key
}
