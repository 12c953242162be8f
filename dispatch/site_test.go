package dispatch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cluster"
	"github.com/rung/rung/egress"
	"github.com/rung/rung/session"
	"github.com/rung/rung/store"
	"github.com/rung/rung/store/redistest"
	"github.com/rung/rung/tenants"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
)

// keeper is a fake Linux rung, whose sandboxes are all boxes. They share its files.
type keeper struct {
	*fakeRung
	files sync.Map
}

func (k *keeper) Acquire(ctx context.Context, spec tiers.Spec) (tiers.Sandbox, error) {
	if _, err := k.Open(ctx, spec); err != nil {
		return nil, err
	}
	return &box{keeper: k, done: make(chan struct{})}, nil
}

func (k *keeper) Open(context.Context, tiers.Spec) (tiers.Box, error) {
	if k.refusal != nil {
		return nil, k.refusal
	}
	k.held.Add(1)
	return &box{keeper: k, done: make(chan struct{})}, nil
}

func (k *keeper) Resume(ctx context.Context, spec tiers.Spec, _ string, _ bool) (tiers.Box, error) {
	return k.Open(ctx, spec)
}

// box knows four programs: "wait", "dial HOST", "dial-and-break HOST", and "env", which prints what it was wired with.
// Any other prints its interpreter.
type box struct {
	*keeper
	wiring tiers.Wiring
	done   chan struct{}
	end    sync.Once
}

func (b *box) Wire(_ context.Context, w tiers.Wiring) error { b.wiring = w; return nil }
func (b *box) Mount(context.Context, tiers.Layer) error     { return errors.ErrUnsupported }
func (b *box) Drop(context.Context, string) error           { return nil }
func (b *box) Files() tiers.Files                           { return boxFiles{&b.files} }
func (b *box) Processes() tiers.Processes                   { return boxProcesses{} }
func (b *box) CPU() time.Duration                           { return 0 }
func (b *box) Save(context.Context, string) error           { b.Close(); return nil }
func (b *box) Done() <-chan struct{}                        { return b.done }
func (b *box) Err() error                                   { return nil }
func (b *box) Close()                                       { b.end.Do(func() { b.Release(); close(b.done) }) }

func (b *box) Exec(ctx context.Context, p *tiers.Program, sink tiers.Sink) (*tiers.Outcome, error) {
	return b.Cell(ctx, tiers.Cell{Program: *p, Interpreter: "once"}, sink)
}

func (b *box) Cell(ctx context.Context, cell tiers.Cell, sink tiers.Sink) (*tiers.Outcome, error) {
	b.runs.Add(1)
	outcome := &tiers.Outcome{Status: api.StatusOK, CPU: time.Second}
	switch verb, host, _ := strings.Cut(string(cell.Code), " "); verb {
	case "wait":
		_ = sink.Stdout([]byte("waiting"))
		<-ctx.Done()
		outcome.Kill(api.StatusCancelled)
	case "dial", "dial-and-break":
		near, far := net.Pipe()
		defer near.Close()
		go b.wiring.Serve(pipeEnd{far})
		_, _ = fmt.Fprintf(near, "CONNECT %s:443 HTTP/1.1\r\nHost: %[1]s:443\r\n\r\n", host)
		if _, _ = io.Copy(io.Discard, near); verb != "dial" {
			return nil, io.ErrUnexpectedEOF
		}
	case "env":
		_ = sink.Stdout(fmt.Append(nil, b.wiring.Env))
	default:
		_ = sink.Stdout(fmt.Appendf(nil, "%s %s %d", cell.Interpreter, cell.Dir, cell.Limits.TimeoutMS))
	}
	return outcome, nil
}

type pipeEnd struct{ net.Conn }

func (p pipeEnd) CloseWrite() error { return p.Close() }

// boxFiles describes any path as an empty file, and lists nothing.
type boxFiles struct{ all *sync.Map }

func (boxFiles) Stat(_ context.Context, path string) (api.FileInfo, error) {
	return api.FileInfo{Path: path}, nil
}
func (f boxFiles) Mkdir(ctx context.Context, path string) (api.FileInfo, error) {
	return f.Stat(ctx, path)
}
func (f boxFiles) Move(ctx context.Context, from, to string) (api.FileInfo, error) {
	return f.Stat(ctx, from+" to "+to)
}
func (boxFiles) List(context.Context, string, int) (*api.FileList, error) {
	return &api.FileList{}, nil
}
func (boxFiles) Remove(context.Context, string) error { return nil }

func (f boxFiles) Open(_ context.Context, path string) (io.ReadCloser, api.FileInfo, error) {
	found, _ := f.all.Load(path)
	data, _ := found.([]byte)
	return io.NopCloser(bytes.NewReader(data)), api.FileInfo{Path: path, Size: int64(len(data))}, nil
}

func (f boxFiles) Write(_ context.Context, path string, content io.Reader, _ int64) (api.FileInfo, error) {
	data, err := io.ReadAll(content)
	if err == nil {
		f.all.Store(path, data)
	}
	return api.FileInfo{Path: path, Size: int64(len(data))}, err
}

// boxProcesses each print bytes that aren't text, and exit with their pid.
type boxProcesses struct{}

func (boxProcesses) Start(_ context.Context, c tiers.Command) (tiers.Process, error) {
	return tiers.Process{PID: 7, Command: c}, nil
}
func (boxProcesses) List(context.Context) ([]tiers.Process, error)  { return nil, nil }
func (boxProcesses) Input(context.Context, int, []byte, bool) error { return nil }
func (boxProcesses) Signal(context.Context, int, int) error         { return nil }
func (boxProcesses) Follow(_ context.Context, pid int, sink tiers.Sink) (int, error) {
	if err := sink.Stdout([]byte("\xe6")); err != nil {
		return 0, err
	}
	return pid, sink.Stdout([]byte("\x9d\xb1"))
}

// nowhere resolves no name, so the proxy dials nothing.
type nowhere struct{}

func (nowhere) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return nil, errors.New("no such host")
}

// site is a node with real sessions, proxy, meter and trail, over fake Linux rungs.
type site struct {
	*rig
	registry *tenants.Registry
	options  Options
	linux    map[api.Tier]*keeper
	dir      string
}

// newSite has the tenant acme, whose key has every scope but override, and the secret TOKEN. Start it once it is adjusted.
func newSite(t *testing.T) *site {
	stored := must(store.Open(filepath.Join(t.TempDir(), "rung.db")))
	t.Cleanup(func() { _ = stored.Close() })
	registry := must(tenants.New(stored))
	must(registry.CreateTenant(t.Context(), api.TenantRequest{
		Name: "acme", Tenancy: api.TenancySingle, Egress: &api.Egress{Allow: []string{"a.test", "b.test"}, AllowPrivate: []string{"db.internal"}},
	}))
	s := siteOf(t, "n1", registry, must(egress.NewVault(egress.GenerateKey(), registry)))
	must(s.options.Vault.Put(t.Context(), "acme", "TOKEN", api.SecretRequest{Value: "SECRET_VALUE", Hosts: []string{"a.test"}}))
	s.Caller = s.key(api.KeyRequest{Author: api.AuthorTrusted, Scopes: []string{"network", "private", "secret:*"}})
	return s
}

// neighbour is another node with the same tenants, and no rungs but those named.
func (s *site) neighbour(name string, rungs ...api.Tier) *site {
	other := siteOf(s.t.(*testing.T), name, s.registry, s.options.Vault)
	other.Caller, other.options.Tiers = s.Caller, nil
	for _, name := range rungs {
		other.options.Tiers = append(other.options.Tiers, other.linux[name])
	}
	return other
}

func siteOf(t *testing.T, name string, registry *tenants.Registry, vault *egress.Vault) *site {
	s := &site{rig: newRig(t), registry: registry, dir: t.TempDir()}
	s.keepBooks()
	s.linux = map[api.Tier]*keeper{api.GVisor: {fakeRung: s.gvisor}, api.MicroVM: {fakeRung: s.microvm}}
	s.options = Options{
		Node: name, Tiers: []tiers.Tier{s.wasm, s.linux[api.GVisor], s.linux[api.MicroVM]}, WasmBudget: time.Hour, Meter: s.meter, Audit: s.audit,
		Tenants: registry, Vault: vault, Egress: must(egress.New(egress.Options{Vault: vault, Resolver: nowhere{}})),
	}
	return s
}

// start may be called again, for a restart. A node joins the cluster of redis, if that isn't nil.
func (s *site) start(redis *redistest.Server) *site {
	o := &s.options
	if o.Sessions != nil {
		equal(s.rig, o.Sessions.Close(s.t.Context()), nil)
	}
	sessions := must(session.Open(session.Options{Dir: s.dir, Node: o.Node, Tiers: o.Tiers}))
	s.t.Cleanup(func() { _ = sessions.Close(context.Background()) })
	if o.Sessions = sessions; redis != nil {
		o.Cluster = must(cluster.Join(s.t.Context(), cluster.Options{
			Node: o.Node, Zone: o.Zone, Key: strings.Repeat("0123456789abcdef", 2), Redis: redis.Client(), Silence: tiertest.Patience * 10,
		}))
		s.t.Cleanup(func() { _ = o.Cluster.Close() })
	}
	if s.Dispatcher = New(*o); redis != nil {
		o.Cluster.Serve(s.Host(s.registry.CallerByKeyID))
	}
	return s
}

// bothWays runs a scenario on one node, and through a node that has no rungs.
func bothWays(t *testing.T, scenario func(t *testing.T, front, home *site)) {
	t.Run("here", func(t *testing.T) {
		s := newSite(t).start(nil)
		scenario(t, s, s)
	})
	t.Run("on a peer", func(t *testing.T) {
		redis := redistest.Start(t)
		home := newSite(t).start(redis)
		scenario(t, home.neighbour("front").start(redis), home)
	})
}

func (s *site) key(r api.KeyRequest) *tenants.Caller {
	return must(s.registry.Authenticate(must(s.registry.CreateKey(s.t.Context(), "acme", r)).Key))
}

func (s *site) patch(r api.TenantRequest) {
	must(s.registry.PatchTenant(s.t.Context(), "acme", r))
	s.Caller = must(s.registry.CallerByKeyID(s.Caller.Key.ID))
}

// open makes a session, which the site's request is then for.
func (s *site) open(r api.SessionRequest) *api.Session {
	s.t.Helper()
	r.Limits = r.Limits.Or(api.Limits{QueueTimeoutMS: tiertest.Patience.Milliseconds()})
	made, err := s.CreateSession(s.t.Context(), Call{ID: "req_1", Caller: s.Caller, Pin: s.Pin}, &r)
	if err != nil {
		s.t.Fatal(err)
	}
	s.Body = &api.RunRequest{Code: "1", Session: made.ID, User: r.User}
	return made
}

func (s *site) on() Call {
	return Call{ID: "req_1", Caller: s.Caller, Session: s.Body.Session, User: s.Body.User}
}

func (s *site) runs(code string) *api.RunReply {
	s.t.Helper()
	s.Body.Code = code
	reply, err := s.Run(s.t.Context(), s.Request)
	if err != nil {
		s.t.Fatal(err)
	}
	return reply
}

func (s *site) fails(err error, code api.Code, texts ...string) {
	s.t.Helper()
	if api.CodeOf(err) != code {
		s.t.Fatalf("want %q, got %v", code, err)
	}
	s.mentions(err.Error(), texts...)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func only[T any](_ T, err error) error { return err }
