package quota

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/ledger"
	"github.com/rung/rung/store/ledger/ledgertest"
)

// simulate runs nodes with the default options on synctest's clock, from 90 s
// before midnight. Each call to the ledger takes 5 ms.
func simulate(t *testing.T, n int, test func(*testing.T, []node)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(day - 90*time.Second) // The clock starts at midnight.
		test(t, startNodes(t, distant{ledgertest.Bolt(t)}, n, Options{}))
	})
}

type distant struct{ ledger.Ledger }

func (d distant) Lease(ctx context.Context, lease ledger.Lease) (ledger.Leased, error) {
	time.Sleep(5 * time.Millisecond)
	return d.Ledger.Lease(ctx, lease)
}

// AddUsage spares these tests an fsync for each simulated second.
func (distant) AddUsage(context.Context, string, int64, []ledger.Usage) error { return nil }

func TestOnlyTheFirstRunWaitsForTheLedger(t *testing.T) {
	simulate(t, 3, func(t *testing.T, nodes []node) {
		c := callerWith(api.Quotas{RequestsPerMinute: 10_000, ConcurrentRuns: 3, CPUSecondsPerDay: 1000})
		for _, n := range nodes {
			n.admits(c).Settle(nil)
		}
		calls := nodes[0].leases.Load()
		// Three minutes at nine tenths of the quota, across midnight.
		for i := range 9000 {
			began := time.Now()
			for _, n := range nodes {
				n.admits(c).Settle(spent(time.Millisecond))
			}
			if time.Now() != began {
				t.Fatalf("run %d waited, at %v", i, began)
			}
			time.Sleep(20 * time.Millisecond)
		}
		if calls = nodes[0].leases.Load() - calls; calls > 2*180 {
			t.Errorf("%d calls in 180 s", calls)
		}
	})
}

func TestATenantWithNoQuotasNeverWaits(t *testing.T) {
	simulate(t, 1, func(t *testing.T, nodes []node) {
		nodes[0].cut.Store(true)
		began := time.Now()
		ticket, rate, err := nodes[0].Admit(t.Context(), callerWith(api.Quotas{}))
		equal(t, [...]any{rate, err, time.Now()}, [...]any{api.RateLimit{}, nil, began})
		ticket.Settle(nil)
	})
}

func TestADeadNodesHoldsExpireAndItsSpendingStays(t *testing.T) {
	simulate(t, 2, func(t *testing.T, nodes []node) {
		dead, live, c := nodes[0], nodes[1], callerWith(api.Quotas{ConcurrentRuns: 1, Sessions: 1, CPUSecondsPerDay: 100})
		dead.admits(c).Settle(spent(7 * time.Second))
		dead.admits(c)
		_, _ = dead.HoldSession(t.Context(), c)
		time.Sleep(3 * DefaultLeaseTTL)
		dead.cut.Store(true)
		live.refuses(c, api.CodeQuotaExceeded, "concurrent")
		time.Sleep(DefaultLeaseTTL)
		live.admits(c)
		used := live.used(c)
		equal(t, [...]any{used.ConcurrentRuns, used.Sessions, used.CPUSecondsToday}, [...]any{int64(1), int64(0), 7.0})
	})
}

func TestAMissedRecallIsMadeUpFor(t *testing.T) {
	simulate(t, 2, func(t *testing.T, nodes []node) {
		c := callerWith(api.Quotas{ConcurrentRuns: 1})
		nodes[0].deaf.Store(true)
		nodes[0].admits(c).Settle(nil)
		nodes[1].admits(c)
	})
}

func TestIdleSlicesGoBackUnasked(t *testing.T) {
	simulate(t, 2, func(t *testing.T, nodes []node) {
		c := callerWith(api.Quotas{ConcurrentRuns: 1})
		nodes[0].admits(c).Settle(spent(time.Second))
		time.Sleep(idleAfter + 3*renewEvery)
		equal(t, len(nodes[0].awake()), 0)
		nodes[0].cut.Store(true)
		nodes[1].admits(c).Settle(nil)
		equal(t, nodes[1].used(c).CPUSecondsToday, 1.0)
		time.Sleep(2 * time.Minute)
		_, kept := nodes[1].accounts.Load(c.Owner())
		equal(t, kept, false)
	})
}

func TestALedgerThatHangsIsWaitedForOnce(t *testing.T) {
	simulate(t, 2, func(t *testing.T, nodes []node) {
		n, c := nodes[0], callerWith(api.Quotas{RequestsPerMinute: 10})
		n.cut.Store(true)
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, _, err := n.Admit(impatient, c)
		equal(t, err, context.DeadlineExceeded)
		n.admits(c).Settle(nil)
		for range 4 {
			time.Sleep(time.Second)
			began := time.Now()
			n.admits(c).Settle(nil)
			equal(t, time.Now(), began)
		}
		n.refuses(c, api.CodeRateLimited, "its own share")
		n.cut.Store(false)
		time.Sleep(DefaultPatience + 2*renewEvery)
		for range 5 {
			nodes[1].admits(c).Settle(nil)
		}
		nodes[1].refuses(c, api.CodeRateLimited, "10 requests")
	})
}
