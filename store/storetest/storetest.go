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
		"records last, but no secret":   keepsRecords,
		"a change replaces and deletes": replacesAndDeletes,
		"a refused commit does nothing": refusesWhole,
		"one writer wins each revision": admitsOneWriter,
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
	got.Tenants = slices.SortedFunc(slices.Values(got.Tenants), func(a, b api.Tenant) int { return cmp.Compare(a.Name, b.Name) })
	got.Keys = slices.SortedFunc(slices.Values(got.Keys), func(a, b store.Key) int { return cmp.Compare(a.ID, b.ID) })
	if !reflect.DeepEqual(*got, want) {
		s.t.Fatalf("the store holds\n%+v, want\n%+v", *got, want)
	}
}

var made = time.Date(2026, 1, 2, 3, 4, 5, 678901234, time.UTC)

func tenant(name string) api.Tenant {
	return api.Tenant{
		Name: name, Tenancy: api.TenancyMulti, Wasm: true, Limits: api.DefaultCeilings(), CreatedAt: made,
		Egress: api.Egress{Allow: []string{"*.example.com"}, AllowPrivate: []string{"db.internal:5432"}},
	}
}

func key(id string) store.Key {
	return store.Key{Hash: []byte("\x00\xff" + id), Key: api.Key{
		ID: id, Tenant: "a", Author: api.AuthorModel, Reach: api.ReachPublic, Scopes: []string{"secret:*"},
		Defaults:  api.Defaults{Network: &api.Network{Allow: []string{"a.example.com"}}, Limits: api.Limits{CPUs: 0.5}},
		CreatedAt: made, ExpiresAt: made.Add(time.Hour),
	}}
}

func startsEmpty(s *subject) {
	s.reopen()
	s.holds(store.State{})
}

func keepsRecords(s *subject) {
	withSecret, tenants := key("1"), []api.Tenant{tenant("a"), tenant("b")}
	withSecret.Key.Key = "a secret"
	s.must(s.Commit(s.t.Context(), 0, store.Change{PutTenants: tenants, PutKeys: []store.Key{withSecret}}))
	s.reopen()
	s.holds(store.State{Revision: 1, Tenants: tenants, Keys: []store.Key{key("1")}})
}

func replacesAndDeletes(s *subject) {
	s.must(s.Commit(s.t.Context(), 0, store.Change{
		PutTenants: []api.Tenant{tenant("a"), tenant("b"), tenant("c")}, PutKeys: []store.Key{key("1"), key("2")},
	}))
	bare := []api.Tenant{{Name: "a"}, {Name: "c"}}
	s.must(s.Commit(s.t.Context(), 1, store.Change{
		DeleteTenants: []string{"b", "c", "absent"}, DeleteKeys: []string{"1", "absent"}, PutTenants: bare,
	}))
	s.holds(store.State{Revision: 2, Tenants: bare, Keys: []store.Key{key("2")}})
	s.must(s.Commit(s.t.Context(), 2, store.Change{DeleteTenants: []string{"a", "c"}, DeleteKeys: []string{"2"}}))
	s.reopen()
	s.holds(store.State{Revision: 3})
}

func refusesWhole(s *subject) {
	keys := []store.Key{key("1")}
	s.must(s.Commit(s.t.Context(), 0, store.Change{PutKeys: keys}))
	change := store.Change{DeleteKeys: []string{"1"}, PutTenants: []api.Tenant{tenant("a")}}
	for _, base := range []uint64{0, 2} {
		if err := s.Commit(s.t.Context(), base, change); !errors.Is(err, store.ErrConflict) {
			s.t.Errorf("a commit on revision %d gave %v", base, err)
		}
	}
	ended, cancel := context.WithCancel(s.t.Context())
	cancel()
	if err := s.Commit(ended, 1, change); !errors.Is(err, context.Canceled) {
		s.t.Errorf("a cancelled commit gave %v", err)
	}
	s.holds(store.State{Revision: 1, Keys: keys})
}

func admitsOneWriter(s *subject) {
	errs := make([]error, 8)
	var writers sync.WaitGroup
	for i := range errs {
		writers.Go(func() {
			errs[i] = s.Commit(s.t.Context(), 0, store.Change{PutKeys: []store.Key{key(strconv.Itoa(i))}})
		})
	}
	writers.Wait()
	winner := slices.Index(errs, nil)
	for i, err := range errs {
		if i != winner && !errors.Is(err, store.ErrConflict) {
			s.t.Errorf("writer %d got %v, though %d won", i, err, winner)
		}
	}
	s.holds(store.State{Revision: 1, Keys: []store.Key{key(strconv.Itoa(winner))}})
}

func failsWhenClosed(s *subject) {
	s.must(s.Close())
	if _, err := s.Load(s.t.Context()); err == nil {
		s.t.Error("Load succeeded")
	}
	if err := s.Commit(s.t.Context(), 0, store.Change{}); err == nil || errors.Is(err, store.ErrConflict) {
		s.t.Errorf("Commit gave %v", err)
	}
}
