package soak

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
	"github.com/rung/rung/internal/cgroup"
	"github.com/rung/rung/internal/servertest"
	"github.com/rung/rung/store/redistest"
)

var ladder = []api.Tier{api.Wasm, api.GVisor, api.MicroVM}

// service is two nodes and their Redis. Only the doomed node is ever killed.
type service struct {
	t              *testing.T
	redis          *redistest.Server
	steady, doomed *node
	// keys are those of the usual tenants, and rationedKey that of one with a tight quota.
	keys        []string
	rationedKey string
}

// node is a folder, and the servers that take it one after another.
type node struct {
	role   string
	tiers  []api.Tier
	poolMB int
	// dir holds its data folder and its TMPDIR.
	dir   string
	log   *os.File
	lives int
	life  atomic.Pointer[life]
	// cgroups are those that any of its servers made for a rung.
	cgroups map[string]bool
}

// life is one server. Each has a name of its own, so that an error can be held to the right one.
type life struct {
	*servertest.Server
	name      string
	transport *http.Transport
	// dead is set before the kill. Nothing dials its port afterwards, which another program may get.
	dead atomic.Bool
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func startService(t *testing.T, f form) *service {
	t.Setenv("RUNG_TEST_SERVER", servertest.Program(t)) // A restart then builds nothing.
	s := &service{t: t, redis: redistest.Start(t)}
	s.steady, s.doomed = s.newNode("steady", ladder, f.steadyPoolMB), s.newNode("doomed", ladder[:f.doomedRungs], f.doomedPoolMB)
	s.awaitWhole()
	tenant := func(name string, quotas api.Quotas) string {
		return s.steady.life.Load().Tenant(t, api.TenantRequest{Name: name, Quotas: &quotas, Limits: &api.Limits{TimeoutMS: time.Hour.Milliseconds()}}, api.KeyRequest{})
	}
	s.keys = []string{
		tenant("first", api.Quotas{}), tenant("second", api.Quotas{}),
		// These are counted, and never reached.
		tenant("counted", api.Quotas{ConcurrentRuns: 100 * mostInFlight, Sessions: 100 * mostInFlight}),
	}
	s.rationedKey = tenant("rationed", api.Quotas{ConcurrentRuns: 2})
	s.redis.Save()
	return s
}

func (s *service) newNode(role string, tiers []api.Tier, poolMB int) *node {
	n := &node{role: role, tiers: tiers, poolMB: poolMB, dir: s.t.TempDir(), cgroups: map[string]bool{}}
	n.log = must(os.Create(filepath.Join(s.t.ArtifactDir(), role+".log")))
	s.t.Cleanup(func() { _ = n.log.Close() })
	if err := os.Mkdir(filepath.Join(n.dir, "tmp"), 0o700); err != nil {
		s.t.Fatal(err)
	}
	s.launch(n)
	return n
}

func (s *service) launch(n *node) {
	n.lives++
	l := &life{name: fmt.Sprint(n.role, n.lives)}
	l.Server = servertest.Start(s.t, servertest.Options{
		Tiers: n.tiers, DataDir: filepath.Join(n.dir, "data"), Log: n.log,
		Env: append(servertest.InCluster(s.redis.URL(), l.name), "TMPDIR="+filepath.Join(n.dir, "tmp"), "RUNG_WASM_BUDGET=200ms",
			fmt.Sprint("RUNG_POOL_MB=", n.poolMB), fmt.Sprint("RUNG_QUEUE_DEPTH=", queueDepth)),
	})
	l.transport = &http.Transport{MaxIdleConnsPerHost: mostInFlight, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		if l.dead.Load() {
			return nil, errors.New("the node was killed")
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
	s.t.Cleanup(l.transport.CloseIdleConnections)
	n.life.Store(l)
}

func (l *life) client(key string) *client.Client {
	return must(client.New(l.URL, key, client.WithTransport(l.transport)))
}

func (s *service) nodes() []*node { return []*node{s.steady, s.doomed} }

// view is the cluster as one node sees it, with that node first.
func (s *service) view(n *node) []api.Node {
	capacity, err := n.life.Load().Admin.Capacity(s.t.Context())
	if err != nil {
		s.t.Fatalf("%s doesn't answer: %v", n.role, err)
	}
	return capacity.Nodes
}

// awaitWhole waits until each node has Redis, knows the other's present server and no earlier one, and sees every rung on both.
func (s *service) awaitWhole() {
	for _, n := range s.nodes() {
		for _, tier := range n.tiers {
			n.life.Load().Ready(s.t, tier)
		}
		n.noteCgroups()
		if sites, _ := n.countCgroups(); cgroup.Find().Has(cgroup.Memory) && sites < int64(len(n.tiers)-1) {
			s.t.Fatalf("only %d of %s's cgroups were found, so a leak of them would go unseen", sites, n.role)
		}
	}
	for _, n := range s.nodes() {
		servertest.Await(s.t, n.role+" sees the whole cluster", func() bool {
			view := s.view(n)
			for _, other := range s.nodes() {
				i := slices.IndexFunc(view, func(seen api.Node) bool { return seen.ID == other.life.Load().name })
				if i < 0 || slices.ContainsFunc(other.tiers, func(tier api.Tier) bool { return !view[i].Tiers[tier].Available }) {
					return false
				}
			}
			_, err := n.life.Load().Admin.PatchSettings(s.t.Context(), api.SettingsRequest{Zoning: new(false)})
			return len(view) == 2 && err == nil
		})
	}
}

// awaitIdle waits until no slot is held. A run that outlived its client would hold one for longer than this waits.
func (s *service) awaitIdle() {
	for _, n := range s.nodes() {
		servertest.Await(s.t, n.role+" has no run left", func() bool {
			for _, tier := range s.view(n)[0].Tiers {
				if tier.Busy+tier.Queued > 0 {
					return false
				}
			}
			return true
		})
	}
}

// awaitQuotasFree waits until no tenant is counted as having a run or a session.
func (s *service) awaitQuotasFree() {
	for _, n := range s.nodes() {
		servertest.Await(s.t, n.role+" counts no run or session against a quota", func() bool {
			report, err := n.life.Load().Admin.Quotas(s.t.Context())
			return err == nil && !report.Local && !slices.ContainsFunc(report.Tenants, func(tenant api.Standing) bool {
				return tenant.Used.ConcurrentRuns != 0 || tenant.Used.Sessions != 0
			})
		})
	}
}
