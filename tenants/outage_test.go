package tenants_test

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/redisstore"
	"github.com/rung/rung/store/redistest"
	"github.com/rung/rung/tenants"
)

func TestKnownKeysServeThroughAnOutageUntilTheGraceEnds(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	patient := node(t, server.Client())
	key, revoked := patient.tenantWithKey("acme"), patient.tenantWithKey("gone")
	expect(t, patient.RevokeKey(t.Context(), revoked.ID), "", "")
	strict := node(t, server.Client(), tenants.WithGrace(time.Second))
	patient.follow()
	strict.follow()

	server.Stop()
	eventually(t, "the grace ended", func() bool { return strict.Outage() != nil && strict.Healthy() != nil })
	_, err := strict.Authenticate(key.Key)
	expect(t, err, api.CodeStoreUnavailable, "RUNG_REDIS_GRACE")
	_, err = patient.Authenticate(strangersKey(1))
	expect(t, err, api.CodeStoreUnavailable, "Redis is unavailable")
	expect(t, patient.RevokeKey(t.Context(), key.ID), api.CodeStoreUnavailable, "nothing was changed")
	patient.refuses(revoked.Key, "revoked")
	must(patient.Authenticate(key.Key))
	if rescued := must(patient.Export(t.Context())); len(rescued.Keys) != 1 || patient.Healthy() != nil || patient.Outage() == nil {
		t.Error(rescued, patient.Healthy(), patient.Outage())
	}

	server.Restart(true)
	eventually(t, "both recovered", func() bool { return strict.answer(key.Key) == "" && patient.Outage() == nil })
	expect(t, patient.RevokeKey(t.Context(), key.ID), "", "")
}

func TestAFrozenRedisRefusesWritesAndDelaysNoKnownKey(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	f := node(t, server.Client())
	key := f.tenantWithKey("acme")
	f.follow()
	server.Pause()
	eventually(t, "the outage was noticed", func() bool { return f.answer(key.Key) == "" && f.Outage() != nil })
	expect(t, f.RevokeKey(t.Context(), key.ID), api.CodeStoreUnavailable, "doesn't answer")
	server.Resume()
	eventually(t, "it recovered", func() bool { return f.Outage() == nil })
	expect(t, f.RevokeKey(t.Context(), key.ID), "", "")
}

func TestNodesRestoreWhatRedisLost(t *testing.T) {
	for name, lose := range map[string]func(*redistest.Server){
		"empty": func(s *redistest.Server) { s.Restart(false) }, "older": (*redistest.Server).Crash,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			a := node(t, server.Client())
			revoked, orphan, rotated := a.tenantWithKey("acme"), a.tenantWithKey("reborn"), a.tenantWithKey("old")
			server.Save()
			expect(t, a.RevokeKey(t.Context(), revoked.ID), "", "")
			expect(t, a.DeleteTenant(t.Context(), "reborn"), "", "")
			a.tenantWithKey("reborn")
			must(a.RotateKey(t.Context(), rotated.ID, api.RotateRequest{OverlapMS: time.Hour.Milliseconds()}))
			must(a.PatchTenant(t.Context(), "acme", api.TenantRequest{Wasm: new(false)}))
			must(a.PatchSettings(t.Context(), api.SettingsRequest{Zoning: new(true)}))
			want := must(a.Export(t.Context()))

			lose(server)
			late := node(t, server.Client())
			a.follow()
			late.follow()
			eventually(t, "the data was restored", func() bool { return late.Settings().Zoning })
			for _, n := range []*fixture{a, late, node(t, server.Client())} {
				if got := must(n.Export(t.Context())); !reflect.DeepEqual(got, want) {
					t.Errorf("got\n%+v, want\n%+v", got, want)
				}
				n.refuses(revoked.Key, "revoked")
				n.refuses(orphan.Key, "revoked")
			}
		})
	}
}

func TestANodeThatFindsRedisEmptyUndoesNoAdminsWork(t *testing.T) {
	server := redistest.Start(t)
	bootstrap := func(f *fixture) (secret string) {
		expect(t, f.Bootstrap(t.Context(), func(s string) error { secret = s; return nil }), "", "")
		return secret
	}
	a := node(t, server.Client())
	first := bootstrap(a)
	must(a.PatchTenant(t.Context(), "default", api.TenantRequest{Wasm: new(false)}))
	server.Restart(false)
	second := bootstrap(node(t, server.Client()))
	if must(a.Authenticate(second)).Tenant.Wasm || must(a.Authenticate(first)).Tenant.Wasm {
		t.Error("the patch was lost")
	}

	expect(t, a.DeleteTenant(t.Context(), "default"), "", "")
	server.Restart(false)
	a.refuses(bootstrap(node(t, server.Client())), "revoked")
	if all := must(node(t, server.Client()).Tenants(t.Context())); len(all) != 0 {
		t.Errorf("got %+v", all)
	}
}

// Nodes write at random while Redis keeps going back to earlier states.
func TestHistoriesThatPartedComeTogether(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	for seed := range uint64(12) {
		random, ctx := rand.New(rand.NewPCG(seed, 0)), t.Context()
		must(client.FlushAll(ctx).Result())
		nodes, saved := []*fixture{node(t, client)}, []map[string]string{nil}
		var keys []api.Key
		revoked, deleted := map[string]bool{}, map[string]bool{}
		for range 80 {
			n, name := nodes[random.IntN(len(nodes))], string(rune('a'+random.IntN(6)))
			switch step := random.IntN(20); {
			case step < 8:
				_, _ = n.CreateTenant(ctx, api.TenantRequest{Name: name})
				keys = append(keys, must(n.CreateKey(ctx, name, api.KeyRequest{})))
			case step < 11 && len(keys) > 0:
				id := keys[random.IntN(len(keys))].ID
				revoked[id] = n.RevokeKey(ctx, id) == nil || revoked[id]
			case step < 14:
				_, _ = n.PatchTenant(ctx, name, api.TenantRequest{Quotas: &api.Quotas{Sessions: random.Int64N(100)}})
			case step < 15:
				deleted[name] = n.DeleteTenant(ctx, name) == nil || deleted[name]
			default:
				saved = append(saved, must(client.HGetAll(ctx, "rung:store").Result()))
				must(client.FlushAll(ctx).Result())
				if earlier := saved[random.IntN(len(saved))]; len(earlier) > 0 {
					must(client.HSet(ctx, "rung:store", earlier).Result())
				}
				if len(nodes) < 4 {
					nodes = append(nodes, node(t, client))
				}
			}
		}
		for _, n := range nodes {
			must(n.PatchSettings(ctx, api.SettingsRequest{}))
		}
		want := must(node(t, client).Export(ctx))
		for _, n := range nodes {
			if got := must(n.Export(ctx)); !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d: a node holds\n%+v, and Redis\n%+v", seed, got, want)
			}
		}
		for _, key := range keys {
			if works := nodes[0].answer(key.Key) == ""; works && revoked[key.ID] || !works && !revoked[key.ID] && !deleted[key.Tenant] {
				t.Errorf("seed %d: a key works: %v, and was revoked: %v", seed, works, revoked[key.ID])
			}
		}
	}
}

func TestASentinelFailoverLosesNothing(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t, "repl-diskless-sync-delay 0")
	replica := redistest.Start(t, "replicaof "+strings.Replace(master.Addr(), ":", " ", 1))
	replicaInfo := replica.Client()
	eventually(t, "the replica was in step", func() bool {
		return strings.Contains(replicaInfo.Info(t.Context(), "replication").Val(), "master_link_status:up")
	})
	// The test orders the failover, so that a slow machine can't cause one, or rule the replica out.
	sentinel := redistest.StartSentinel(t, master.Monitor("main"), "sentinel down-after-milliseconds main 600000")
	client := must(redisstore.Dial(t.Context(), "redis+sentinel://"+sentinel.Addr()+"/main", redisstore.Options{}))
	t.Cleanup(func() { client.Close() })
	a, b := node(t, client), node(t, client)
	a.follow()
	b.follow()
	kept, revoked := a.tenantWithKey("kept"), a.tenantWithKey("revoked")
	expect(t, a.RevokeKey(t.Context(), revoked.ID), "", "")
	must(b.Authenticate(kept.Key))

	orders := sentinel.Client()
	eventually(t, "the sentinel knew the replica", func() bool {
		replicas, _ := orders.Do(t.Context(), "sentinel", "replicas", "main").Slice()
		return len(replicas) == 1
	})

	master.Kill()
	eventually(t, "writes worked again", func() bool {
		must(b.Authenticate(kept.Key))
		if !strings.Contains(replicaInfo.Info(t.Context(), "replication").Val(), "role:master") {
			orders.Do(t.Context(), "sentinel", "failover", "main")
		}
		_, err := a.PatchSettings(t.Context(), api.SettingsRequest{Zoning: new(true)})
		return err == nil
	})
	eventually(t, "the other node followed", func() bool { return b.Settings().Zoning })
	late := node(t, replica.Client())
	must(late.Authenticate(kept.Key))
	late.refuses(revoked.Key, "revoked")
}
