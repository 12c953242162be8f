// Package store keeps tenants, keys, secrets and settings. Package storetest holds the
// suite that every back end must pass.
//
// Servers answer from a copy in memory, so a back end needs no queries. It
// loads everything, and commits a change only if nothing was committed since
// the revision that the change was decided on.
package store

import (
	"context"
	"errors"
	"time"

	"github.com/rung/rung/api"
)

// Format is the version of the stored data. Raise it whenever an older server
// would misread a record, or drop a field that restricts what a key may do.
const Format = 3

var (
	// ErrConflict means that another writer committed first. Load, and decide again.
	ErrConflict = errors.New("the store changed since it was read")
	// ErrNoHistory means that a store can't say what followed a revision. Load instead.
	ErrNoHistory = errors.New("the store doesn't know that revision")
)

// Store is a back end. Its methods are safe for concurrent use.
type Store interface {
	// Load returns everything, as of one revision.
	Load(ctx context.Context) (*State, error)
	// Commit makes all of the change or none, and returns the new revision. It
	// gives ErrConflict unless the store is at revision base.
	Commit(ctx context.Context, base uint64, change Change) (uint64, error)
	// Touch notes when keys were used, by id, and makes no revision. It ignores
	// keys that aren't stored, and times before the one it has.
	Touch(ctx context.Context, used map[string]time.Time) error
	// LastUse returns the times that Touch noted for these ids, to the second.
	LastUse(ctx context.Context, ids []string) (map[string]time.Time, error)
	Close() error
}

// Shared is a Store that other nodes write too.
type Shared interface {
	Store
	// Since returns the commits that followed a revision, in order, or
	// ErrNoHistory. It is cheap when there are none.
	Since(ctx context.Context, revision uint64) ([]Commit, error)
	// Watch calls changed after commits until ctx ends. It may miss some.
	Watch(ctx context.Context, changed func())
}

// State is all that a store holds.
type State struct {
	// Revision names the last commit, and says nothing of order. It is zero in a
	// store that was never written.
	Revision uint64
	Records
}

// Records are in no particular order.
type Records struct {
	Tenants    []Tenant    `json:"tenants,omitempty"`
	Keys       []Key       `json:"keys,omitempty"`
	Secrets    []Secret    `json:"secrets,omitempty"`
	Settings   *Settings   `json:"settings,omitempty"`
	Tombstones []Tombstone `json:"tombstones,omitempty"`
}

// Tenant is a stored tenant.
type Tenant struct {
	api.Tenant
	// Changed is when an admin last wrote it. Of two copies, the later counts.
	Changed time.Time `json:"changed,omitzero"`
}

// Key is a stored API key. Its secret is never stored.
type Key struct {
	api.Key
	// Hash is the secret's SHA-256.
	Hash []byte `json:"hash"`
}

// Secret is a stored secret. Of two copies, the one updated later counts.
type Secret struct {
	api.Secret
	Tenant string `json:"tenant"`
	// Sealed is the value, encrypted with a key that no store holds.
	Sealed []byte `json:"sealed"`
}

// ID names a secret among all tenants'.
func (s Secret) ID() string { return SecretID(s.Tenant, s.Name) }

// SecretID is the ID of a tenant's secret.
func SecretID(tenant, name string) string { return tenant + "/" + name }

// Settings are the stored settings.
type Settings struct {
	api.Settings
	// Changed is as a Tenant's.
	Changed time.Time `json:"changed,omitzero"`
}

// Tombstone marks a record as deleted, which tells it from one that was lost.
type Tombstone struct {
	Name string    `json:"name"`
	At   time.Time `json:"at"`
}

// Change is one commit. Deletions come first, and deleting what is absent is no error.
type Change struct {
	// DeleteTenants holds names, and the others ids.
	DeleteTenants []string `json:"delete_tenants,omitempty"`
	DeleteKeys    []string `json:"delete_keys,omitempty"`
	DeleteSecrets []string `json:"delete_secrets,omitempty"`
	// DeleteTombstones holds names. A server that doesn't know the field only keeps them longer.
	DeleteTombstones []string `json:"delete_tombstones,omitempty"`
	Put              Records  `json:"put"`
}

// Empty reports whether c changes nothing.
func (c Change) Empty() bool {
	deletions := len(c.DeleteTenants) + len(c.DeleteKeys) + len(c.DeleteSecrets) + len(c.DeleteTombstones)
	return deletions+len(c.Put.Tenants)+len(c.Put.Keys)+len(c.Put.Secrets)+len(c.Put.Tombstones) == 0 && c.Put.Settings == nil
}

// Commit is a change, and the revision that it made.
type Commit struct {
	Revision uint64 `json:"revision"`
	Change   Change `json:"change"`
}
