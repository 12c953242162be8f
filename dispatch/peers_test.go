package dispatch

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cluster"
	"github.com/rung/rung/store/redistest"
	"github.com/rung/rung/tenants"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/warmpool"
)

// member is a rig in a cluster, on real Redis. Its Caller is also its registry's only key.
type member struct {
	*rig
	cluster *cluster.Cluster
	redis   redis.UniversalClient
	options Options
	// warm is how many Python sandboxes its gVisor has ready.
	warm atomic.Int32
}

type lendingRung struct {
	*fakeRung
	warm *atomic.Int32
}

func (l lendingRung) Ready(tiers.Spec) bool { return l.warm.Load() > 0 }

func (l lendingRung) Stock() map[warmpool.Kind]int {
	return map[warmpool.Kind]int{warmpool.KindOf(l.name, tiers.Spec{Language: api.Python}): int(l.warm.Load())}
}

// newMember has only the rungs named. Join it once it is adjusted.
func newMember(t *testing.T, name string, rungs ...api.Tier) *member {
	m := &member{rig: newRig(t), options: Options{Node: name, WasmBudget: time.Hour}}
	m.Body.Limits = api.Limits{TimeoutMS: tiertest.Patience.Milliseconds(), QueueTimeoutMS: tiertest.Patience.Milliseconds()}
	all := map[api.Tier]tiers.Tier{api.Wasm: m.wasm, api.GVisor: lendingRung{m.gvisor, &m.warm}, api.MicroVM: m.microvm}
	for _, name := range rungs {
		m.options.Tiers = append(m.options.Tiers, all[name])
	}
	return m
}

// join makes a cluster, in which the last member knows of all the others at once.
func join(t *testing.T, members ...*member) *redistest.Server {
	server := redistest.Start(t)
	for _, m := range members {
		var err error
		m.redis = server.Client()
		m.cluster, err = cluster.Join(t.Context(), cluster.Options{
			Node: m.options.Node, Zone: m.options.Zone, Key: "0123456789abcdef0123456789abcdef", Redis: m.redis, Tiers: m.options.Tiers, Silence: 10 * time.Minute,
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = m.cluster.Close() })
		m.options.Cluster = m.cluster
		m.Dispatcher = New(m.options)
		m.cluster.Serve(m.Host(func(string) (*tenants.Caller, error) { return m.Caller, nil }))
	}
	return server
}

func (m *member) runsAt(node string, tier api.Tier, texts ...string) *api.RunReply {
	m.t.Helper()
	reply := m.runsOn(tier, texts...)
	equal(m.rig, reply.Route.Node, node)
	return reply
}

func (m *member) in(zone api.Zone) *member {
	m.options.Zone, m.options.Zoning = zone, func() bool { return true }
	return m
}

func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(tiertest.Patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never came to pass that " + what)
		}
	}
}

func TestAGatewayFrontsTheRungsOfItsPeers(t *testing.T) {
	t.Parallel()
	vms, gateway := newMember(t, "vms", api.Wasm, api.MicroVM), newMember(t, "gateway", api.Wasm)
	vms.microvm.status.Slots = 7
	server := join(t, vms, gateway)

	server.Pause()
	gateway.runsAt("gateway", api.Wasm)
	server.Resume()

	gateway.wasm.failure = &tiers.NeedError{Need: "a socket"}
	reply := gateway.runsAt("vms", api.MicroVM, "needs a socket", "node vms runs it: node gateway, which took the request, doesn't offer that rung")
	equal(gateway.rig, reply.Route.ClimbedFrom, api.Wasm)
	equal(gateway.rig, gateway.explains(api.MicroVM).Node, "vms")
	equal(gateway.rig, [2]int32{vms.wasm.runs.Load(), vms.microvm.runs.Load()}, [2]int32{0, 1})

	nodes := gateway.Capacity().Nodes
	if len(nodes) != 2 || nodes[0].Tiers[api.Wasm].DemandPerSecond == 0 || nodes[1].Zone != api.ZonePublic || nodes[1].Tiers[api.MicroVM].Slots != 7 {
		t.Errorf("the capacity is %+v", nodes)
	}
}

func TestARunClimbsFromOnePeerToAnother(t *testing.T) {
	t.Parallel()
	for name, adjust := range map[string]func(light, gateway *member){
		"for a need": func(light, _ *member) { light.wasm.failure = &tiers.NeedError{Need: "a socket"} },
		"over budget": func(light, gateway *member) {
			light.wasm.work, gateway.options.WasmBudget = time.Hour, time.Millisecond
		},
	} {
		t.Run(name, func(t *testing.T) {
			light, heavy, gateway := newMember(t, "light", api.Wasm), newMember(t, "heavy", api.GVisor), newMember(t, "gateway")
			adjust(light, gateway)
			join(t, light, heavy, gateway)
			equal(gateway.rig, gateway.runsAt("heavy", api.GVisor).Route.ClimbedFrom, api.Wasm)
		})
	}
}

func TestAWarmSandboxAnywhereGoesBeforeAColdOneHere(t *testing.T) {
	t.Parallel()
	cold, stocked, own := newMember(t, "cold", api.GVisor), newMember(t, "stocked", api.GVisor), newMember(t, "own", api.GVisor)
	stocked.warm.Store(100)
	join(t, cold, stocked, own)
	own.runsAt("stocked", api.GVisor, "had no such sandbox ready")
	own.Body.Language = api.Bash
	own.runsAt("own", api.GVisor)
	own.Body.Language = api.Python
	own.warm.Store(1)
	own.runsAt("own", api.GVisor)
	// Redis may still offer these, but their owner has the last word.
	own.warm.Store(0)
	stocked.warm.Store(0)
	own.runsAt("own", api.GVisor)
}

func TestARunThatNeverBeganGoesElsewhereAndOneThatDidDoesNot(t *testing.T) {
	t.Parallel()
	full, busy, own := newMember(t, "full", api.GVisor), newMember(t, "busy", api.GVisor), newMember(t, "own", api.GVisor, api.MicroVM)
	full.gvisor.refusal = warmpool.Overloaded(api.GVisor, "is full")
	busy.gvisor.status.Busy, busy.gvisor.failure = 3, api.Errorf(api.CodeTierUnavailable, "it broke half-way")
	own.gvisor.status.Queued = 5
	join(t, full, busy, own)
	own.refuses(api.CodeTierUnavailable, "it broke half-way")
	equal(own.rig, [3]int32{busy.gvisor.runs.Load(), own.gvisor.runs.Load(), own.microvm.runs.Load()}, [3]int32{1, 0, 0})
}

func TestTheReceiverJudgesARunByItsOwnRegistryAndNeverForwards(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct {
		code   api.Code
		adjust func(host *member)
	}{
		`node host allows this run only on ["wasm" "microvm"]`: {api.CodeTierNotAllowed, func(m *member) { m.Caller.Tenant.Tenancy = api.TenancyMulti }},
		"node host isn't private":                              {api.CodeTierUnavailable, func(m *member) { m.in(api.ZonePublic).Caller.Key.Reach = api.ReachPrivate }},
		"limits.timeout_ms":                                    {api.CodeInvalidRequest, func(m *member) { m.Caller.Tenant.Limits.TimeoutMS = 1 }},
	} {
		host, gateway := newMember(t, "host", api.GVisor), newMember(t, "gateway")
		c.adjust(host)
		join(t, host, gateway)
		gateway.refuses(c.code, want)
		equal(host.rig, host.gvisor.runs.Load(), 0)
	}

	able, unable := newMember(t, "able", api.GVisor), newMember(t, "unable")
	join(t, able, unable)
	host := unable.Host(func(string) (*tenants.Caller, error) { return unable.Caller, nil })
	if _, err := host.Seat(t.Context(), &cluster.Handoff{Body: unable.Body, Tier: api.GVisor}); api.CodeOf(err) != api.CodeTierUnavailable {
		t.Errorf("a node without the rung answered %v", err)
	}
}

func TestAClientsLeavingCancelsThePeersRun(t *testing.T) {
	t.Parallel()
	host, gateway := newMember(t, "host", api.GVisor), newMember(t, "gateway")
	host.gvisor.work = time.Hour
	join(t, host, gateway)
	ctx, leave := context.WithCancel(t.Context())
	go func() {
		for host.gvisor.runs.Load() == 0 && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		leave()
	}()
	reply, err := gateway.Run(ctx, gateway.Request)
	if err != nil || reply.Status != api.StatusCancelled || reply.Usage.CPUMS != 1 || host.gvisor.held.Load() != 0 {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestZonesKeepPrivateAndPublicRunsApart(t *testing.T) {
	t.Parallel()
	public, private := newMember(t, "public", api.Ladder()...).in(api.ZonePublic), newMember(t, "private", api.Ladder()...).in(api.ZonePrivate)
	join(t, public, private)
	await(t, "they have met", func() bool { return len(public.cluster.Peers()) == 1 })
	for reach, want := range map[api.Reach]struct {
		node string
		tier api.Tier
	}{
		api.ReachNone: {"public", api.Wasm}, api.ReachPublic: {"public", api.Wasm},
		api.ReachPrivate: {"private", api.GVisor}, api.ReachSecrets: {"private", api.MicroVM},
	} {
		for _, m := range []*member{public, private} {
			m.Body.Risk.Reach = reach
			m.runsAt(want.node, want.tier, "so the run goes to a "+want.node+" node")
		}
	}
}

func TestZonesHoldOnASingleNode(t *testing.T) {
	for zone, reach := range map[api.Zone]api.Reach{"": api.ReachPrivate, api.ZonePrivate: api.ReachNone} {
		m, zoning := newMember(t, "alone", api.GVisor), false
		m.options.Zone, m.options.Zoning, m.Body.Risk.Reach = zone, func() bool { return zoning }, reach
		m.Dispatcher = New(m.options)
		m.runsAt("alone", api.GVisor)
		zoning = true
		m.refuses(api.CodeTierUnavailable, "none is alive", "RUNG_ZONE=")
		m.explains("", "none is alive")
	}
}

func TestStandInsServeOnlyWhileNoNodeOffersRealMicroVMs(t *testing.T) {
	t.Parallel()
	pair := func(t *testing.T, adjust func(peer, own *member)) *member {
		peer, own := newMember(t, "peer", api.GVisor, api.MicroVM), newMember(t, "own", api.GVisor, api.MicroVM)
		own.options.GVisorForMicroVM, own.Body.Risk.Tenancy = true, api.TenancyMulti
		own.Caller.Tenant.Wasm = false
		own.microvm.missing(true)
		adjust(peer, own)
		join(t, peer, own)
		return own
	}
	equal(newRig(t), pair(t, func(_, own *member) {
		own.microvm.status = tiers.Status{TierStatus: api.TierStatus{Available: true, StandIn: api.StandInEmulated}}
	}).runsAt("peer", api.MicroVM).Route.StandIn, "")
	pair(t, func(peer, _ *member) { peer.microvm.refusal = warmpool.Overloaded(api.MicroVM, "is full") }).refuses(api.CodeOverloaded)
	pair(t, func(peer, _ *member) { peer.microvm.missing(false) }).refuses(api.CodeTierUnavailable, "microvm on node peer", "Nothing stands in")
	pair(t, func(peer, _ *member) { peer.microvm.missing(true) }).runsAt("own", api.GVisor, "gvisor stands in")

	// A peer stands in only if its own operator said so.
	remote := func(consent bool) func(peer, own *member) {
		return func(peer, own *member) {
			peer.options.GVisorForMicroVM = consent
			peer.microvm.missing(true)
			own.gvisor.missing(true)
		}
	}
	pair(t, remote(true)).runsAt("peer", api.GVisor, "gvisor stands in")
	pair(t, remote(false)).refuses(api.CodeTierUnavailable)
}
