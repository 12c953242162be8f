package quota

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/ledger"
	"github.com/rung/rung/store/ledger/ledgertest"
	"github.com/rung/rung/tenants"
)

// link is one node's way to a real ledger, which a test can spoil.
type link struct {
	ledger.Ledger
	// cut makes calls hang, deaf drops recalls, and lossy loses the answers to writes of usage.
	cut, deaf, lossy atomic.Bool
	leases           atomic.Int64
}

func (l *link) Lease(ctx context.Context, lease ledger.Lease) (ledger.Leased, error) {
	l.leases.Add(1)
	if l.cut.Load() {
		<-ctx.Done()
		return ledger.Leased{}, ctx.Err()
	}
	return l.Ledger.Lease(ctx, lease)
}

func (l *link) Recalls(ctx context.Context, recall func(holder, account, counter string)) {
	l.Ledger.Recalls(ctx, func(holder, account, counter string) {
		if !l.deaf.Load() && !l.cut.Load() {
			recall(holder, account, counter)
		}
	})
}

func (l *link) AddUsage(ctx context.Context, holder string, seq int64, rows []ledger.Usage) error {
	err := l.Ledger.AddUsage(ctx, holder, seq, rows)
	if l.lossy.Load() {
		return errors.New("the answer was lost")
	}
	return err
}

type node struct {
	*Meter
	*link
	t testing.TB
}

// stillClock is twenty seconds into a minute of today, until a test adds to it.
type stillClock struct{ atomic.Int64 }

func (c *stillClock) now() time.Time { return time.Unix(0, c.Load()) }

// patient nodes run on the real clock, where no stall may pass for an outage or a death.
func patient() (Options, *stillClock) {
	clock := new(stillClock)
	clock.Store(time.Now().Truncate(day).Add(12*time.Hour + 20*time.Second).UnixNano())
	return Options{Patience: 2 * time.Minute, LeaseTTL: time.Hour, wall: clock.now}, clock
}

// startNodes returns once they all know of each other.
func startNodes(t testing.TB, l ledger.Ledger, n int, o Options) (nodes []node) {
	for range n {
		way := &link{Ledger: l}
		m := New(way, o)
		t.Cleanup(func() { _ = m.Close() })
		nodes = append(nodes, node{m, way, t})
	}
	for _, each := range nodes {
		ledgertest.Await(t, "the nodes have met", func() bool { return each.nodes.Load() >= int64(n) })
	}
	return nodes
}

func callerWith(q api.Quotas) *tenants.Caller {
	return &tenants.Caller{Tenant: api.Tenant{Name: "acme", Quotas: q}}
}

func (n node) admits(c *tenants.Caller) Ticket {
	n.t.Helper()
	ticket, _, err := n.Admit(n.t.Context(), c)
	if err != nil {
		n.t.Fatal(err)
	}
	return ticket
}

// admitsSoon is for a place that another node has just freed, and may not have reported yet.
func (n node) admitsSoon(c *tenants.Caller) (ticket Ticket) {
	n.t.Helper()
	ledgertest.Await(n.t, "a place is free", func() bool {
		var err error
		ticket, _, err = n.Admit(n.t.Context(), c)
		return err == nil
	})
	return ticket
}

func (n node) refuses(c *tenants.Caller, code api.Code, text string) (retryAfter time.Duration) {
	n.t.Helper()
	_, _, err := n.Admit(n.t.Context(), c)
	e, ok := errors.AsType[*api.Error](err)
	if !ok || e.Code != code || !strings.Contains(e.Message, text) {
		n.t.Fatalf("want %s about %q, got %v", code, text, err)
	}
	return e.RetryAfter
}

func (n node) used(c *tenants.Caller) api.QuotaUse {
	n.t.Helper()
	report, err := n.Standing(n.t.Context(), []api.Tenant{c.Tenant})
	if err != nil {
		n.t.Fatal(err)
	}
	return report.Tenants[0].Used
}

func spent(cpu time.Duration) []api.Attempt {
	return []api.Attempt{{Tier: api.Wasm, CPU: cpu, Wall: cpu}}
}

func equal(t testing.TB, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}
