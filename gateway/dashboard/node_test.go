package dashboard_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/gateway"
	"github.com/rung/rung/gateway/metrics"
	sessions "github.com/rung/rung/session"
	"github.com/rung/rung/store"
	"github.com/rung/rung/store/ledger"
	"github.com/rung/rung/store/redisstore"
	"github.com/rung/rung/store/redistest"
	"github.com/rung/rung/tenants"
	"github.com/rung/rung/tenants/audit"
	"github.com/rung/rung/tenants/quota"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
)

const adminKey = "the-admin-key-of-these-tests"

// node is a real gateway on loopback.
type node struct {
	t        *testing.T
	url      string
	door     *door
	registry *tenants.Registry
	trail    *audit.Trail
	recorder *metrics.Recorder
}

// start uses the embedded store if redis is nil.
func start(t *testing.T, redis *redistest.Server, rungs ...tiers.Tier) *node {
	t.Helper()
	var db store.Store
	var books ledger.Ledger
	counting := metrics.Options{Node: "here"}
	if redis == nil {
		db, books = must(store.Open(filepath.Join(t.TempDir(), "rung.db"))), must(ledger.OpenBolt(filepath.Join(t.TempDir(), "ledger.db")))
	} else {
		counting.Redis = redis.Client()
		db, books = redisstore.New(counting.Redis), ledger.NewRedis(counting.Redis)
	}
	n := &node{t: t, registry: must(tenants.New(db)), trail: audit.New(books, audit.Options{Node: "here"}), recorder: metrics.New(counting)}
	meter := quota.New(books, quota.Options{Patience: tiertest.Patience})
	for _, part := range []io.Closer{db, books, n.recorder, meter, n.trail} {
		t.Cleanup(func() { part.Close() })
	}
	manager := must(sessions.Open(sessions.Options{Dir: t.TempDir(), Node: "here", Tiers: rungs}))
	t.Cleanup(func() { _ = manager.Close(context.Background()) })
	server := gateway.New(gateway.Options{
		Dispatcher: dispatch.New(dispatch.Options{
			Node: "here", Tiers: rungs, WasmBudget: tiertest.Patience, Meter: meter, Audit: n.trail, Observe: n.recorder.Observe,
			Sessions: manager, Tenants: n.registry,
		}),
		Tenants: n.registry, Meter: meter, Audit: n.trail, Metrics: n.recorder, AdminKey: adminKey, DashboardHosts: []string{"rung.example"},
	})
	n.door = &door{Listener: must(net.Listen("tcp", "127.0.0.1:0"))}
	n.url = "http://" + n.door.Addr().String()
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(n.door) })
	t.Cleanup(func() {
		_ = server.Shutdown(t.Context())
		serving.Wait()
	})
	return n
}

// tenant makes one, and a key for it.
func (n *node) tenant(request api.TenantRequest, author api.Author) api.Key {
	must(n.registry.CreateTenant(n.t.Context(), request))
	patient := api.Defaults{Limits: tiertest.Patient(api.RunRequest{}).Limits}
	return must(n.registry.CreateKey(n.t.Context(), request.Name, api.KeyRequest{Author: author, Defaults: patient}))
}

type answer struct {
	status int
	header http.Header
	body   string
}

// send takes a route such as "GET /capacity", and headers such as "Origin: null".
func (n *node) send(route, body string, headers ...string) answer {
	method, path, _ := strings.Cut(route, " ")
	request := must(http.NewRequestWithContext(n.t.Context(), method, n.url+path, strings.NewReader(body)))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	request.Host, request.Close = request.Header.Get("Host"), true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		n.t.Fatal(err)
	}
	defer response.Body.Close()
	return answer{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
}

func (n *node) expect(status int, words string, got answer) answer {
	n.t.Helper()
	if got.status != status || !strings.Contains(got.body, words) {
		n.t.Errorf("got %d %.300s, want %d with %q", got.status, got.body, status, words)
	}
	return got
}

// door lets a test cut a server off, and keep its port.
type door struct {
	net.Listener
	mu    sync.Mutex
	shut  bool
	conns []net.Conn
}

func (d *door) Accept() (net.Conn, error) {
	conn, err := d.Listener.Accept()
	if err == nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.conns = append(d.conns, conn); d.shut {
			conn.Close()
		}
	}
	return conn, err
}

func (d *door) set(shut bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.shut = shut; shut {
		for _, conn := range d.conns {
			conn.Close()
		}
	}
}

// prop stands for a Linux rung that only has to be seen.
type prop struct {
	name   api.Tier
	status api.TierStatus
}

func (p prop) Name() api.Tier       { return p.name }
func (p prop) Status() tiers.Status { return tiers.Status{TierStatus: p.status} }
func (p prop) Close() error         { return nil }

func (p prop) Acquire(context.Context, tiers.Spec) (tiers.Sandbox, error) {
	return nil, api.Errorf(api.CodeOverloaded, "%s is full", p.name)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
