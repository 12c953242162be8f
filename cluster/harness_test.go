package cluster

import (
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/redistest"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/warmpool"
)

const key = "0123456789abcdef0123456789abcdef"

var python = warmpool.Kind{Tier: api.GVisor, Image: "default", Runtime: "python"}

// node is a member with one warm sandbox. Its program echoes its code; "wait" first waits for finish.
type node struct {
	*Cluster
	tiers.Tier
	finish                 chan struct{}
	held, begun, cancelled atomic.Int32
}

func (n *node) Stock() map[warmpool.Kind]int     { return map[warmpool.Kind]int{python: 1} }
func (n *node) Ready(tiers.Spec) bool            { return true }
func (n *node) Rungs() map[api.Tier]tiers.Status { return nil }
func (n *node) Close() error                     { return n.Cluster.Close() }

func (n *node) Offer() Offer { return Offer{Home: "home of " + n.self.Node} }

func (n *node) Seat(_ context.Context, h *Handoff) (Seat, error) {
	if h.Body.Code == "refuse" {
		return nil, warmpool.Overloaded(h.Tier, "is full")
	}
	n.held.Add(1)
	return echo{n, h.Body.Code}, nil
}

type echo struct {
	*node
	code string
}

func (e echo) Release() { e.held.Add(-1) }

func (e echo) Run(ctx context.Context, emit func(api.Event)) (*api.RunReply, error) {
	defer e.Release()
	e.begun.Add(1)
	reply := &api.RunReply{Status: api.StatusOK, Stdout: e.code}
	if emit != nil {
		emit(api.Event{Kind: api.EventStdout, Text: e.code})
	}
	switch e.code {
	case "fault":
		return nil, io.ErrShortWrite
	case "wait":
		select {
		case <-e.finish:
		case <-ctx.Done():
			e.cancelled.Add(1)
			reply.Status = api.StatusCancelled
		}
	}
	return reply, nil
}

// join starts a node that a stalled machine won't take for dead, unless adjusted.
func join(t *testing.T, server *redistest.Server, name string, adjust ...func(*Options)) *node {
	t.Helper()
	n := &node{finish: make(chan struct{})}
	o := Options{Node: name, Key: key, Redis: server.Client(), Tiers: []tiers.Tier{n}, Silence: 10 * time.Minute}
	for _, f := range adjust {
		f(&o)
	}
	var err error
	if n.Cluster, err = Join(t.Context(), o); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = n.Close() })
	n.Serve(n)
	return n
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(tiertest.Patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never came to pass that " + what)
		}
	}
}

func (n *node) hand(ctx context.Context, p *Peer, code string) (Seat, error) {
	return n.Hand(ctx, p, &Handoff{ID: "run_1", Body: &api.RunRequest{Code: code}, Tier: api.GVisor, Patience: time.Hour}, time.Hour)
}

// seat takes a sandbox on the node's first peer.
func (n *node) seat(t *testing.T, code string) Seat {
	t.Helper()
	seat, err := n.hand(t.Context(), n.Peers()[0], code)
	if err != nil {
		t.Fatal(err)
	}
	return seat
}

func wantError(t *testing.T, err error, code api.Code, text string) {
	t.Helper()
	if err == nil || api.CodeOf(err) != code || !strings.Contains(err.Error(), text) {
		t.Errorf("want %q with %q, got %v", code, text, err)
	}
}

// wire carries connections to a node, and can go silent or break.
type wire struct {
	net.Listener
	silent atomic.Bool

	mu      sync.Mutex
	to      string
	conns   []net.Conn
	carried strings.Builder
}

// joinByWire starts a node that its peers reach through a wire.
func joinByWire(t *testing.T, server *redistest.Server, name string, adjust ...func(*Options)) (*node, *wire) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	w := &wire{Listener: listener}
	n := join(t, server, name, append(adjust, func(o *Options) { o.AdvertiseURL = "https://" + w.Addr().String() })...)
	t.Cleanup(func() { _ = w.Close(); w.cut() })
	w.leadTo(n)
	go func() {
		for near, err := w.Accept(); err == nil; near, err = w.Accept() {
			w.connect(near)
		}
	}()
	return n, w
}

func (w *wire) leadTo(n *node) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.to = n.listener.Addr().String()
}

func (w *wire) connect(near net.Conn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	far, err := net.Dial("tcp", w.to)
	if err != nil {
		_ = near.Close()
		return
	}
	w.conns = append(w.conns, near, far)
	go w.carry(near, far)
	go w.carry(far, near)
}

func (w *wire) carry(from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		w.mu.Lock()
		w.carried.Write(buffer[:n])
		w.mu.Unlock()
		if w.silent.Load() {
			return
		}
		if _, failed := to.Write(buffer[:n]); err != nil || failed != nil {
			_ = to.Close()
			return
		}
	}
}

func (w *wire) cut() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, conn := range w.conns {
		_ = conn.Close()
	}
}

func (w *wire) saw(text string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Contains(w.carried.String(), text)
}
