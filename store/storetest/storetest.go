// Package storetest is the suite that every back end of the store must pass.
package storetest

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store"
)

// Backend makes an empty store for one test, and returns the way to open it.
// That is called again after a Close, to see what lasted.
type Backend func(t *testing.T) (open func() (store.Store, error))

// Conform runs the suite.
func Conform(t *testing.T, backend Backend) {
	for name, test := range map[string]func(*subject){
		"a new store is empty":          startsEmpty,
		"records last, but no API key":  keepsRecords,
		"a change replaces and deletes": replacesAndDeletes,
		"a refused commit does nothing": refusesWhole,
		"one writer wins each revision": admitsOneWriter,
		"last use only moves forwards":  keepsLastUse,
		"a closed store gives an error": failsWhenClosed,
	} {
		t.Run(name, func(t *testing.T) {
			s := &subject{t: t, open: backend(t)}
			s.reopen()
			t.Cleanup(func() { s.Close() })
			test(s)
		})
	}
}

type subject struct {
	store.Store
	t    *testing.T
	open func() (store.Store, error)
}

func (s *subject) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *subject) reopen() {
	if s.Store != nil {
		s.must(s.Close())
	}
	opened, err := s.open()
	s.must(err)
	s.Store = opened
}

func (s *subject) holds(want store.State) {
	s.t.Helper()
	got, err := s.Load(s.t.Context())
	s.must(err)
	// Sorted also makes an empty list nil.
	got.Tenants = slices.SortedFunc(slices.Values(got.Tenants), func(a, b store.Tenant) int { return cmp.Compare(a.Name, b.Name) })
	got.Keys = slices.SortedFunc(slices.Values(got.Keys), func(a, b store.Key) int { return cmp.Compare(a.ID, b.ID) })
	if !reflect.DeepEqual(*got, want) {
		s.t.Fatalf("the store holds\n%+v, want\n%+v", *got, want)
	}
}

var made = time.Date(2026, 1, 2, 3, 4, 5, 678901234, time.UTC)

// commit returns the new revision.
func (s *subject) commit(base uint64, change store.Change) uint64 {
	s.t.Helper()
	revision, err := s.Commit(s.t.Context(), base, change)
	s.must(err)
	if revision == base || revision == 0 {
		s.t.Fatalf("a commit on revision %d made revision %d", base, revision)
	}
	return revision
}

func tenant(name string) store.Tenant {
	return store.Tenant{Changed: made.Add(time.Minute), Tenant: api.Tenant{
		Name: name, Tenancy: api.TenancyMulti, Wasm: true, Limits: api.DefaultCeilings(), CreatedAt: made,
		Quotas: api.Quotas{RequestsPerMinute: 60},
		Egress: api.Egress{Allow: []string{"*.example.com"}, AllowPrivate: []string{"db.internal:5432"}},
	}}
}

func keys(ids ...string) (records store.Records) {
	for _, id := range ids {
		records.Keys = append(records.Keys, key(id))
	}
	return records
}

func key(id string) store.Key {
	return store.Key{Hash: []byte("\x00\xff" + id), Key: api.Key{
		ID: id, Tenant: "a", Author: api.AuthorModel, Reach: api.ReachPublic, Scopes: []string{"secret:*"},
		Defaults:  api.Defaults{Network: &api.Network{Allow: []string{"a.example.com"}}, Limits: api.Limits{CPUs: 0.5}},
		CreatedAt: made, ExpiresAt: made.Add(time.Hour),
	}}
}

func secret(tenant string) store.Secret {
	return store.Secret{Tenant: tenant, Sealed: []byte("\x00\xff"), Secret: api.Secret{Name: "TOKEN", Hosts: []string{"a.example.com"}, UpdatedAt: made}}
}

func startsEmpty(s *subject) {
	s.reopen()
	s.holds(store.State{})
}

func keepsRecords(s *subject) {
	records := keys("1")
	records.Tenants = []store.Tenant{tenant("a"), tenant("b")}
	records.Secrets = []store.Secret{secret("a")}
	records.Settings = &store.Settings{Settings: api.Settings{Zoning: true}, Changed: made}
	records.Tombstones = []store.Tombstone{{Name: "tenant:c", At: made}}
	records.Keys[0].Key.Key = "a secret"
	revision := s.commit(0, store.Change{Put: records})
	s.reopen()
	records.Keys[0] = key("1")
	s.holds(store.State{Revision: revision, Records: records})
}

func replacesAndDeletes(s *subject) {
	records := keys("1", "2")
	records.Tenants = []store.Tenant{tenant("a"), tenant("b"), tenant("c")}
	records.Secrets = []store.Secret{secret("a"), secret("b")}
	revision := s.commit(0, store.Change{Put: records})
	bare := store.Records{Tenants: []store.Tenant{{Tenant: api.Tenant{Name: "a"}}, {Tenant: api.Tenant{Name: "c"}}}}
	revision = s.commit(revision, store.Change{
		DeleteTenants: []string{"b", "c", "absent"}, DeleteKeys: []string{"1", "absent"}, DeleteSecrets: []string{"b/TOKEN", "absent"}, Put: bare,
	})
	bare.Keys, bare.Secrets = keys("2").Keys, records.Secrets[:1]
	s.holds(store.State{Revision: revision, Records: bare})
	revision = s.commit(revision, store.Change{DeleteTenants: []string{"a", "c"}, DeleteKeys: []string{"2"}, DeleteSecrets: []string{"a/TOKEN"}})
	s.reopen()
	s.holds(store.State{Revision: revision})
}

func keepsLastUse(s *subject) {
	revision := s.commit(0, store.Change{Put: keys("1", "2", "3", "4")})
	first := made.Truncate(time.Second)
	later := first.Add(time.Hour)
	s.must(s.Touch(s.t.Context(), map[string]time.Time{"1": later, "2": first, "3": first, "absent": first}))
	s.must(s.Touch(s.t.Context(), map[string]time.Time{"1": first, "2": later}))
	s.commit(revision, store.Change{DeleteKeys: []string{"3"}})
	s.reopen()
	got, err := s.LastUse(s.t.Context(), []string{"1", "2", "3", "4", "absent"})
	if s.must(err); !reflect.DeepEqual(got, map[string]time.Time{"1": later, "2": later}) {
		s.t.Errorf("got %v", got)
	}
}

func refusesWhole(s *subject) {
	revision := s.commit(0, store.Change{Put: keys("1")})
	change := store.Change{DeleteKeys: []string{"1"}, Put: keys("2")}
	for _, base := range []uint64{0, revision + 1} {
		if _, err := s.Commit(s.t.Context(), base, change); !errors.Is(err, store.ErrConflict) {
			s.t.Errorf("a commit on revision %d gave %v", base, err)
		}
	}
	ended, cancel := context.WithCancel(s.t.Context())
	cancel()
	if _, err := s.Commit(ended, revision, change); !errors.Is(err, context.Canceled) {
		s.t.Errorf("a cancelled commit gave %v", err)
	}
	s.holds(store.State{Revision: revision, Records: keys("1")})
}

func admitsOneWriter(s *subject) {
	errs, revisions := make([]error, 8), make([]uint64, 8)
	var writers sync.WaitGroup
	for i := range errs {
		writers.Go(func() {
			revisions[i], errs[i] = s.Commit(s.t.Context(), 0, store.Change{Put: keys(strconv.Itoa(i))})
		})
	}
	writers.Wait()
	winner := slices.Index(errs, nil)
	for i, err := range errs {
		if i != winner && !errors.Is(err, store.ErrConflict) {
			s.t.Errorf("writer %d got %v, though %d won", i, err, winner)
		}
	}
	s.holds(store.State{Revision: revisions[winner], Records: keys(strconv.Itoa(winner))})
}

func failsWhenClosed(s *subject) {
	s.must(s.Close())
	if _, err := s.Load(s.t.Context()); err == nil {
		s.t.Error("Load succeeded")
	}
	if _, err := s.Commit(s.t.Context(), 0, store.Change{}); err == nil || errors.Is(err, store.ErrConflict) {
		s.t.Errorf("Commit gave %v", err)
	}
}
