package main

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/redistest"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/warmpool"
	"github.com/rung/rung/warmpool/lease"
	"github.com/rung/rung/warmpool/linuxtier/linuxtiertest"
)

// trio is three servers on one Redis. All have Wasm, and only host has gVisor.
// The gateway is private, so with zoning on it hands public runs to the others.
type trio struct {
	redis                 *redistest.Server
	gateway, host, victim *clusterNode
	all                   []*clusterNode
}

func TestThreeNodesAreOneService(t *testing.T) {
	t.Parallel()
	c := trio{redis: redistest.Start(t)}
	c.host = startClusterNode(t, c.redis, "host", "RUNG_TIERS=wasm,gvisor", "RUNG_AGENT="+linuxtiertest.Agent(t))
	t.Cleanup(func() { c.host.stop(syscall.SIGTERM) }) // So that it removes its sandboxes.
	c.gateway, c.victim = startClusterNode(t, c.redis, "gateway", "RUNG_ZONE=private"), startClusterNode(t, c.redis, "victim")
	c.all = []*clusterNode{c.gateway, c.host, c.victim}
	for _, n := range c.all {
		awaitThat(t, n.name+" knows the others", func() bool { return len(n.sees(t)) == 3 })
	}
	for _, step := range []struct {
		name string
		test func(*testing.T)
	}{
		{"a revoked key is refused on all", c.revocation},
		{"a concurrency quota holds across nodes", c.quota},
		{"a gateway with only Wasm hands runs to gVisor", c.handOff},
		{"no policy opens a node's listeners or Redis", c.ownServices},
		{"10,000 concurrent claims get no sandbox twice", c.claims},
		{"only a killed node's runs fail", c.kill},
		{"runs go on without Redis, and a draining node finishes its own", c.outageAndDrain},
	} {
		if !t.Run(step.name, step.test) {
			return
		}
	}
}

func (c trio) revocation(t *testing.T) {
	key := c.gateway.newKey(t, "revoked", api.Quotas{})
	for _, n := range c.all {
		must(n.onWasm(t.Context(), key, "1"))
	}
	if err := c.gateway.admin.RevokeKey(t.Context(), key.ID); err != nil {
		t.Fatal(err)
	}
	revoked := time.Now()
	for _, n := range c.all {
		awaitThat(t, n.name+" refuses the key", func() bool {
			_, err := n.onWasm(t.Context(), key, "1")
			return api.CodeOf(err) == api.CodeUnauthorized
		})
	}
	t.Logf("all refused it within %v", time.Since(revoked))
}

func (c trio) quota(t *testing.T) {
	key := c.gateway.newKey(t, "limited", api.Quotas{ConcurrentRuns: 3})
	var sleepers []sleeper
	for _, n := range c.all {
		s := n.startSleeper(t, key)
		awaitThat(t, n.name+" has a run", func() bool {
			if len(s.ended) > 0 { // Another node was slow to give its slice back.
				s = n.startSleeper(t, key)
			}
			return n.wasmRuns(t) == 1
		})
		sleepers = append(sleepers, s)
	}
	var wg sync.WaitGroup
	for i := range 30 {
		wg.Go(func() {
			if _, err := c.all[i%3].onWasm(t.Context(), key, "1"); api.CodeOf(err) != api.CodeQuotaExceeded {
				t.Errorf("a fourth run, on %s: %v", c.all[i%3].name, err)
			}
		})
	}
	wg.Wait()
	sleepers[0].leave()
	awaitThat(t, "another node can use what was freed", func() bool {
		_, err := c.victim.onWasm(t.Context(), key, "1")
		return err == nil
	})
}

func (c trio) handOff(t *testing.T) {
	var gvisor api.TierStatus
	awaitThat(t, "gVisor is set up, or can't be", func() bool {
		gvisor = c.gateway.sees(t)["host"].Tiers[api.GVisor]
		return gvisor.Warm > 0 || !gvisor.Available && !strings.HasPrefix(gvisor.Reason, "it is being set up")
	})
	if !gvisor.Available {
		tiertest.Missing(t, errors.New(gvisor.Reason))
	}
	awaitThat(t, "the victim knows too", func() bool { return c.victim.sees(t)["host"].Tiers[api.GVisor].Available })
	key := c.gateway.newKey(t, "linux", api.Quotas{})
	climber := api.RunRequest{Code: "print('once', flush=True)\n_ = __import__('sub' + 'process').run(['uname'])"}
	reply := must(c.gateway.submit(t.Context(), key, climber))
	if reply.Stdout != "once\nLinux\n" || reply.Tier != api.GVisor || reply.Route.Node != "host" || reply.Route.ClimbedFrom != api.Wasm {
		t.Errorf("got %+v", reply)
	}

	// All three race for the host's sandboxes, and each run must be the first in its own.
	first := api.RunRequest{Code: "import subprocess\nopen('/tmp/taken', 'x').close()"}
	var wg sync.WaitGroup
	for i := range 6 {
		wg.Go(func() {
			if reply, err := c.all[i%3].submit(t.Context(), key, first); err != nil || reply.Status != api.StatusOK || reply.Route.Node != "host" {
				t.Errorf("got %+v, %v", reply, err)
			}
		})
	}
	wg.Wait()
	awaitThat(t, "the gateway reports the host's headroom", func() bool {
		gvisor := c.gateway.sees(t)["host"].Tiers[api.GVisor]
		return gvisor.Slots > 0 && gvisor.RefillPerSecond > 0
	})
}

// No test machine holds thousands of sandboxes. So the claims race for the
// host's real ones, and for those of three more owners that only pretend.
func (c trio) claims(t *testing.T) {
	const claims, each = 10_000, 2000
	redis, python := c.redis.Client(), warmpool.KindOf(api.GVisor, tiers.Spec{Language: api.Python})
	var names []string
	if c.host.sees(t)["host"].Tiers[api.GVisor].Available {
		awaitThat(t, "the host offers a sandbox", func() bool {
			for _, key := range redis.Keys(t.Context(), "rung:lease:offered:*").Val() {
				if strings.Contains(fmt.Sprint(redis.ZRange(t.Context(), key, 0, -1).Val()), python.String()+" ") {
					names = []string{strings.TrimPrefix(key, "rung:lease:offered:")}
				}
			}
			return names != nil
		})
	}
	real := len(names)
	owners := map[string]*lease.Owner{}
	publish := func() {
		for _, owner := range owners {
			if err := owner.Publish(t.Context()); err != nil {
				t.Error(err)
			}
		}
	}
	for _, name := range []string{"x", "y", "z"} {
		owners[name], names = lease.NewOwner(redis, name, time.Hour), append(names, name)
		owners[name].Stock(map[warmpool.Kind]int{python: each})
	}
	publish()

	won, start := make(chan lease.Lease, claims), make(chan struct{})
	var wg sync.WaitGroup
	for i := range claims {
		wg.Go(func() {
			<-start
			claim := lease.NewClaim(python, names, time.Hour)
			got, err := claim.Take(t.Context(), redis)
			if err == nil {
				won <- got
			} else if !errors.Is(err, lease.ErrNone) {
				t.Error(err)
			}
			if err == nil && i%10 == 0 {
				if again, err := claim.Take(t.Context(), redis); again != got {
					t.Errorf("a retry of %v gave %v, %v", got, again, err)
				}
			}
		})
	}
	close(start)
	for range 10 {
		publish()
	}
	wg.Wait()
	close(won)

	given, pretended := map[lease.Lease]bool{}, 0
	for got := range won {
		owner, pretends := owners[got.Owner]
		if given[got] || pretends && !owner.Redeem(python, got.ID) {
			t.Fatalf("%v was given twice", got)
		}
		if given[got] = true; pretends {
			pretended++
		}
	}
	if pretended != 3*each || len(given) < pretended+real {
		t.Errorf("%d leases were given, %d of them for the %d pretended sandboxes", len(given), pretended, 3*each)
	}
}

func (c trio) kill(t *testing.T) {
	key := c.gateway.newKey(t, "loaded", api.Quotas{})
	must(c.gateway.admin.PatchSettings(t.Context(), api.SettingsRequest{Zoning: new(true)}))
	awaitThat(t, "earlier runs have ended", func() bool { return c.host.wasmRuns(t)+c.victim.wasmRuns(t) == 0 })
	var sleepers []sleeper
	for c.host.wasmRuns(t) == 0 || c.victim.wasmRuns(t) == 0 {
		sleepers = append(sleepers, c.gateway.startSleeper(t, key))
		awaitThat(t, "it has begun", func() bool { return c.host.wasmRuns(t)+c.victim.wasmRuns(t) == len(sleepers) })
	}
	doomed := c.victim.wasmRuns(t)
	blamesVictim := func(err error) bool {
		return api.CodeOf(err) == api.CodeInternal && strings.Contains(err.Error(), "node victim died or stopped answering")
	}

	var served, byVictim atomic.Int32
	var over atomic.Bool
	var load sync.WaitGroup
	stop := func() { over.Store(true); load.Wait() }
	defer stop()
	for _, n := range []*clusterNode{c.gateway, c.gateway, c.gateway, c.gateway, c.host} {
		load.Go(func() {
			// A client of the gateway has at most one run on the victim when that dies.
			for mayLose := n == c.gateway; !over.Load(); served.Add(1) {
				reply, err := n.onWasm(t.Context(), key, "print(6 * 7)")
				if mayLose && blamesVictim(err) {
					mayLose = false
				} else if err != nil || reply.Stdout != "42\n" || reply.Route.Node == "gateway" {
					t.Errorf("through %s: %+v, %v", n.name, reply, err)
				} else if reply.Route.Node == "victim" {
					byVictim.Add(1)
				}
			}
		})
	}
	// By then the victim's long runs, which came first, have begun too.
	awaitThat(t, "the victim is under load", func() bool { return byVictim.Load() >= 30 })
	c.victim.stop(syscall.SIGKILL)
	before := served.Load()
	awaitThat(t, "the load has gone on", func() bool { return served.Load() >= before+100 })
	stop()

	failed := 0
	awaitThat(t, "the victim's runs have failed", func() bool {
		for _, s := range sleepers {
			if len(s.ended) > 0 {
				if failed++; !blamesVictim(<-s.ended) {
					t.Error("a long run ended without naming the victim")
				}
			}
		}
		return failed >= doomed
	})
	awaitThat(t, "the host has its own long runs, and none of the victim's", func() bool { return c.host.wasmRuns(t) == len(sleepers)-doomed })
	for _, s := range sleepers {
		s.leave()
	}
	awaitThat(t, "they end when their clients leave the gateway", func() bool { return c.host.wasmRuns(t) == 0 })
	awaitThat(t, "the victim is forgotten", func() bool { return len(c.gateway.sees(t)) == 2 })
}

func (c trio) outageAndDrain(t *testing.T) {
	key := c.gateway.newKey(t, "steady", api.Quotas{})
	must(c.gateway.onWasm(t.Context(), key, "1"))
	c.redis.Stop()
	for _, n := range []*clusterNode{c.gateway, c.host} {
		if reply, err := n.onWasm(t.Context(), key, "1"); err != nil || reply.Route.Node != "host" {
			t.Errorf("without Redis, through %s: %+v, %v", n.name, reply, err)
		}
	}
	c.redis.Restart(false)
	redis := c.redis.Client()
	awaitThat(t, "both have published again", func() bool { return redis.HLen(t.Context(), "rung:nodes:records").Val() == 2 })

	ended := make(chan error, 1)
	go func() {
		reply, err := c.gateway.onWasm(t.Context(), key, "import time; time.sleep(1)")
		if err == nil && reply.Status != api.StatusOK {
			err = fmt.Errorf("it ended with %s", reply.Status)
		}
		ended <- err
	}()
	awaitThat(t, "it has begun", func() bool { return c.host.wasmRuns(t) > 0 || len(ended) > 0 })
	c.host.stop(syscall.SIGTERM).exits(0)
	if err := <-ended; err != nil {
		t.Errorf("a run on a draining node: %v", err)
	}
	awaitThat(t, "no public node is left", func() bool {
		_, err := c.gateway.onWasm(t.Context(), key, "1")
		return api.CodeOf(err) == api.CodeTierUnavailable && strings.Contains(err.Error(), "needs a public node")
	})
}
