package tenants_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store"
	"github.com/rung/rung/store/redisstore"
	"github.com/rung/rung/store/redistest"
	"github.com/rung/rung/tenants"
)

// node is a registry on Redis, which hears of others' changes only by asking until it follows.
func node(t *testing.T, client redis.UniversalClient, options ...tenants.Option) *fixture {
	return &fixture{t: t, Registry: must(tenants.New(redisstore.New(client), options...))}
}

// follow runs Follow until stop, or the test's end.
func (f *fixture) follow() (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	var following sync.WaitGroup
	following.Go(func() { f.Follow(ctx) })
	stop = func() { cancel(); following.Wait() }
	f.t.Cleanup(stop)
	return stop
}

func (f *fixture) answer(secret string) api.Code {
	_, err := f.Authenticate(secret)
	return api.CodeOf(err)
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

func strangersKey(n int) string { return fmt.Sprintf("rung_%048x", n) }

func TestChangesReachOtherNodes(t *testing.T) {
	for name, config := range map[string][]string{
		"announced": nil, "by polling alone": {"user default on nopass ~* resetchannels +@all"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t, config...)
			a, b := node(t, server.Client()), node(t, server.Client())
			b.follow()
			key := a.tenantWithKey("acme")
			work, release := must(b.Authenticate(key.Key)).Bind(t.Context())
			defer release()

			must(a.PatchTenant(t.Context(), "acme", api.TenantRequest{Quotas: &api.Quotas{ConcurrentRuns: 2}}))
			must(a.PatchSettings(t.Context(), api.SettingsRequest{Zoning: new(true)}))
			eventually(t, "zoning came on", func() bool { return b.Settings().Zoning })
			if got := must(b.Authenticate(key.Key)).Tenant.Quotas; got.ConcurrentRuns != 2 || work.Err() != nil {
				t.Error(got, work.Err())
			}

			expect(t, a.RevokeKey(t.Context(), key.ID), "", "")
			eventually(t, "the run was cancelled", func() bool { return errors.Is(context.Cause(work), tenants.ErrRevoked) })
			b.refuses(key.Key, "revoked")
		})
	}
}

func TestWhatOneNodeMadeWorksAtOnceOnAnother(t *testing.T) {
	server := redistest.Start(t)
	a, b := node(t, server.Client()), node(t, server.Client())
	must(b.Authenticate(a.tenantWithKey("a").Key))
	if key := a.tenantWithKey("b"); must(b.CallerByKeyID(key.ID)).Tenant.Name != "b" {
		t.Error("the key has another tenant")
	}
	expect(t, b.RevokeKey(t.Context(), a.tenantWithKey("c").ID), "", "")
	if a.tenantWithKey("d"); len(must(b.Keys(t.Context(), "d"))) != 1 {
		t.Error("the key isn't listed")
	}
	_, err := b.CallerByKeyID("key_0")
	expect(t, err, api.CodeUnauthorized, "unknown")
}

// counted counts how often a store is asked for news.
type counted struct {
	store.Shared
	asked atomic.Int64
}

func (c *counted) Since(ctx context.Context, revision uint64) ([]store.Commit, error) {
	c.asked.Add(1)
	return c.Shared.Since(ctx, revision)
}

func TestOnlyUnknownKeysAskRedisAndTheyAskTogether(t *testing.T) {
	s := &counted{Shared: redisstore.New(redistest.Start(t).Client())}
	f := &fixture{t: t, Registry: must(tenants.New(s))}
	key, revoked := f.tenantWithKey("a"), f.tenantWithKey("b")
	expect(t, f.RevokeKey(t.Context(), revoked.ID), "", "")
	s.asked.Store(0)
	must(f.Authenticate(key.Key))
	f.refuses(revoked.Key, "revoked")
	f.refuses("not shaped like a key", "unknown")
	if asked := s.asked.Load(); asked != 0 {
		t.Errorf("Redis was asked %d times", asked)
	}

	began := time.Now()
	var callers sync.WaitGroup
	for i := range 200 {
		callers.Go(func() {
			for j := range 5 {
				f.refuses(strangersKey(i*5+j), "unknown")
			}
		})
	}
	callers.Wait()
	// A slow machine only raises the allowance.
	if asked, allowed := s.asked.Load(), int64(time.Since(began)/(20*time.Millisecond))+1; asked == 0 || asked > allowed {
		t.Errorf("Redis was asked %d times, want 1 to %d", asked, allowed)
	}
}

func TestNodesStartingTogetherBootstrapOnce(t *testing.T) {
	server := redistest.Start(t)
	nodes, secrets := make([]*fixture, 5), make([]string, 5)
	for i := range nodes {
		nodes[i] = node(t, server.Client())
	}
	var starts, decided sync.WaitGroup
	decided.Add(len(nodes))
	for i, n := range nodes {
		starts.Go(func() {
			expect(t, n.Bootstrap(t.Context(), func(secret string) error {
				if secrets[i] = secret; secret != "" {
					decided.Done()
					decided.Wait() // All have found the store empty.
				}
				return nil
			}), "", "")
		})
	}
	starts.Wait()
	for _, n := range nodes {
		must(n.Authenticate(strings.Join(secrets, ""))) // Only the winner's is left.
		if keys := must(n.Keys(t.Context(), tenants.DefaultTenant)); len(keys) != 1 {
			t.Errorf("got %+v", keys)
		}
	}
}

func TestNodesWritingTogetherLoseNothing(t *testing.T) {
	server := redistest.Start(t)
	var writers sync.WaitGroup
	for i := range 4 {
		n := node(t, server.Client())
		n.follow()
		writers.Go(func() {
			for j := range 5 {
				n.tenantWithKey(strconv.Itoa(i*5 + j))
			}
		})
	}
	writers.Wait()
	if all := must(node(t, server.Client()).Export(t.Context())); len(all.Tenants) != 20 || len(all.Keys) != 20 {
		t.Errorf("got %d tenants and %d keys", len(all.Tenants), len(all.Keys))
	}
}

func TestLastUseIsSharedWithoutARevision(t *testing.T) {
	server := redistest.Start(t)
	s, a, b := redisstore.New(server.Client()), node(t, server.Client()), node(t, server.Client())
	key := a.tenantWithKey("acme")
	revision := must(s.Load(t.Context())).Revision
	lastUse := func(f *fixture) time.Time { return must(f.Keys(t.Context(), "acme"))[0].LastUsedAt }
	if !lastUse(a).IsZero() {
		t.Error("a new key has been used")
	}
	stop := a.follow()
	must(a.Authenticate(key.Key))
	here := lastUse(a)
	stop()
	if here.Before(key.CreatedAt.Truncate(time.Second)) || !lastUse(b).Equal(here) || must(s.Load(t.Context())).Revision != revision {
		t.Errorf("the last use is %v here, and %v there", here, lastUse(b))
	}
}
