package session

import (
	"context"
	"io"
	"log/slog"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// node is a Manager on a fake rung, and is its Hooks.
type node struct {
	*Manager
	t       *testing.T
	keeper  *fakeKeeper
	options Options

	mu                   sync.Mutex
	held, quota, outfits int
	deleted              bool
	refusal              error
	spent                time.Duration
	events               []string
}

// onNode runs a test on a fake clock, which moves only when every goroutine waits.
func onNode(t *testing.T, o Options, test func(t *testing.T, n *node)) {
	t.Helper()
	o.Dir = t.TempDir()
	synctest.Test(t, func(t *testing.T) { test(t, startNode(t, o)) })
}

func startNode(t *testing.T, o Options, before ...func(*node)) *node {
	t.Helper()
	n := &node{t: t, keeper: &fakeKeeper{release: make(chan struct{})}, quota: math.MaxInt}
	o.Tiers, o.Log = []tiers.Tier{n.keeper}, slog.New(slog.NewTextHandler(t.Output(), nil))
	n.options, n.Manager = o, must(Open(o))
	n.freeBytes = func(string) int64 { return math.MaxInt64 }
	for _, prepare := range before {
		prepare(n)
	}
	n.Start(n)
	t.Cleanup(func() {
		n.ok(n.Close(context.Background()))
		synctest.Wait()
		if alive := n.keeper.alive(); len(alive) > 0 || n.outfits != 0 || len(n.running) > 0 {
			t.Errorf("a closed Manager has %d boxes, %d outfits and %d places", len(alive), n.outfits, len(n.running))
		}
	})
	return n
}

func (n *node) restart() *node {
	n.ok(n.Close(n.t.Context()))
	return startNode(n.t, n.options, func(next *node) { next.deleted = n.deleted })
}

// crash gives the node that would start if this one were killed now.
func (n *node) crash() *node {
	synctest.Wait()
	o := n.options
	o.Dir = n.t.TempDir()
	n.ok(os.CopyFS(o.Dir, os.DirFS(n.options.Dir)))
	return startNode(n.t, o)
}

func (n *node) with(do func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	do()
}

func (n *node) Hold(context.Context, *Record) (func(), error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.held >= n.quota {
		return nil, api.Errorf(api.CodeQuotaExceeded, "too many")
	}
	n.held++
	return func() { n.with(func() { n.held-- }) }, nil
}

func (n *node) Permit(context.Context, *Record) (err error) {
	n.with(func() { err = n.refusal })
	return err
}

func (n *node) Outfit(_ context.Context, _ *Record, box tiers.Box, _ bool) (func(), error) {
	if err := box.Err(); err != nil {
		return nil, err
	}
	n.with(func() { n.outfits++ })
	return func() { n.with(func() { n.outfits-- }) }, nil
}

func (n *node) Alive(*Record) (alive bool) {
	n.with(func() { alive = !n.deleted })
	return alive
}

func (n *node) Spent(_ *Record, cpu time.Duration) { n.with(func() { n.spent += cpu }) }

func (n *node) Event(_ *Record, action, _ string) {
	n.with(func() { n.events = append(n.events, action) })
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (n *node) ok(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

func (n *node) refuses(err error, code api.Code, part string) {
	n.t.Helper()
	if api.CodeOf(err) != code || !strings.Contains(err.Error(), part) {
		n.t.Fatalf("got %v, want %s with %q", err, code, part)
	}
}

func (n *node) reported(actions ...string) {
	n.t.Helper()
	synctest.Wait()
	if !slices.Equal(n.events, actions) {
		n.t.Errorf("the events are %v, want %v", n.events, actions)
	}
}

func record() Record {
	return Record{Owner: "acme/1", Session: api.Session{Tier: api.GVisor, Tenant: "acme", Limits: api.DefaultLimits()}}
}

func (n *node) create(l api.Lifetimes) *Session { return must(n.Create(n.t.Context(), record(), l)) }

func (n *node) find(id string) *Session {
	n.t.Helper()
	s, ok := n.Get(id)
	if !ok {
		n.t.Fatalf("%s is gone", id)
	}
	return s
}

func (n *node) is(s *Session, want api.SessionState) {
	n.t.Helper()
	synctest.Wait()
	if got := s.Record().State; got != want {
		n.t.Fatalf("the session is %s, want %s", got, want)
	}
}

type reply struct {
	*Result
	stdout string
	err    error
}

func run(ctx context.Context, s *Session, interpreter, code string) (r reply) {
	sink := tiers.NewCollector(1 << 10)
	cell := tiers.Cell{Program: tiers.Program{Code: []byte(code)}, Interpreter: interpreter, Limits: s.limits()}
	if r.Result, r.err = s.Run(ctx, cell, sink); r.err == nil {
		r.stdout = sink.Reply(r.Outcome).Stdout
	}
	return r
}

// behind starts a call, and lets it get as far as it can.
func behind[T any](call func() T) <-chan T {
	done := make(chan T, 1)
	go func() { done <- call() }()
	synctest.Wait()
	return done
}

func (n *node) begin(s *Session, interpreter, code string) <-chan reply {
	return behind(func() reply { return run(n.t.Context(), s, interpreter, code) })
}

// check wants a reply's note to have the given part, or no loss at all for "".
func (n *node) check(r reply, status api.Status, stdout, note string) {
	n.t.Helper()
	n.ok(r.err)
	if r.Status != status || r.stdout != stdout || r.StateLost != (note != "") || !strings.Contains(r.StateNote, note) {
		n.t.Fatalf("got %s, %q, lost %v, %q; want %s, %q, %q", r.Status, r.stdout, r.StateLost, r.StateNote, status, stdout, note)
	}
}

func (n *node) gives(s *Session, interpreter, code, stdout, note string) {
	n.t.Helper()
	n.check(run(n.t.Context(), s, interpreter, code), api.StatusOK, stdout, note)
}

func (n *node) holds(s *Session, path, want string) {
	n.t.Helper()
	content, _, err := s.Files().Open(n.t.Context(), path)
	n.ok(err)
	defer content.Close()
	if got := string(must(io.ReadAll(content))); got != want {
		n.t.Errorf("%s holds %q, want %q", path, got, want)
	}
}

func (n *node) leftNothing() {
	n.t.Helper()
	synctest.Wait()
	left := must(os.ReadDir(n.options.Dir))
	if len(left) != 1 || n.held != 0 || n.diskBytes.Load() != 0 || len(n.keeper.alive()) != 0 {
		n.t.Errorf("left %v, %d places in the quota, %d bytes and %d boxes", left, n.held, n.diskBytes.Load(), len(n.keeper.alive()))
	}
}
