package quota

import (
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/ledger"
	"github.com/rung/rung/store/ledger/ledgertest"
	"github.com/rung/rung/store/redistest"
)

// crowd calls work from four goroutines on each node, so many times each.
func crowd(nodes []node, times int, work func(node)) {
	var all sync.WaitGroup
	for i := range 4 * len(nodes) {
		all.Go(func() {
			for range times {
				work(nodes[i%len(nodes)])
			}
		})
	}
	all.Wait()
}

func TestNodesAdmitExactlyTheQuotaOfRequests(t *testing.T) {
	ledgertest.Each(t, func(t *testing.T, l ledger.Ledger) {
		o, clock := patient()
		nodes, c := startNodes(t, l, 3, o), callerWith(api.Quotas{RequestsPerMinute: 500})
		for range 2 {
			var admitted atomic.Int64
			crowd(nodes, 100, func(n node) {
				if ticket, _, err := n.Admit(t.Context(), c); err == nil {
					admitted.Add(1)
					ticket.Settle(nil)
				}
			})
			equal(t, admitted.Load(), int64(500))
			equal(t, nodes[0].refuses(c, api.CodeRateLimited, "500 requests a minute"), 40*time.Second)
			clock.Add(int64(time.Minute))
		}
		_, rate, _ := nodes[1].Admit(t.Context(), c)
		equal(t, rate, api.RateLimit{Limit: 500, Remaining: 499, Reset: 40 * time.Second})
	})
}

func TestConcurrentRunsNeverPassTheQuota(t *testing.T) {
	ledgertest.Each(t, func(t *testing.T, l ledger.Ledger) {
		o, _ := patient()
		nodes, c := startNodes(t, l, 3, o), callerWith(api.Quotas{ConcurrentRuns: 5})
		var running, admitted atomic.Int64
		crowd(nodes, 100, func(n node) {
			ticket, _, err := n.Admit(t.Context(), c)
			if err != nil {
				return
			}
			if now := running.Add(1); now > 5 {
				t.Errorf("%d runs at once", now)
			}
			time.Sleep(time.Duration(admitted.Add(1)%4) * time.Millisecond)
			running.Add(-1)
			ticket.Settle(nil)
		})
		// No place has leaked, and one node can have them all.
		for range 5 {
			nodes[0].admitsSoon(c)
		}
		nodes[1].refuses(c, api.CodeQuotaExceeded, "5 concurrent runs")
	})
}

func TestAQuotaOfOneWorksFromAnyNode(t *testing.T) {
	ledgertest.Each(t, func(t *testing.T, l ledger.Ledger) {
		o, _ := patient()
		nodes, c := startNodes(t, l, 3, o), callerWith(api.Quotas{ConcurrentRuns: 1, Sessions: 1})
		for i := range 12 {
			here, there := nodes[i%3], nodes[(i+1)%3]
			ticket := here.admitsSoon(c)
			equal(t, there.refuses(c, api.CodeQuotaExceeded, "concurrent_runs"), time.Second)
			ticket.Settle(nil)

			var release func()
			var err error
			ledgertest.Await(t, "the session's place is free", func() bool {
				release, err = here.HoldSession(t.Context(), c)
				return err == nil
			})
			_, err = there.HoldSession(t.Context(), c)
			equal(t, api.CodeOf(err), api.CodeQuotaExceeded)
			release()
			release()
		}
	})
}

func TestCPUIsOverspentOnlyByRunsInFlight(t *testing.T) {
	ledgertest.Each(t, func(t *testing.T, l ledger.Ledger) {
		o, clock := patient()
		nodes, c := startNodes(t, l, 3, o), callerWith(api.Quotas{CPUSecondsPerDay: 10})
		var runs atomic.Int64
		crowd(nodes, 150, func(n node) {
			if ticket, _, err := n.Admit(t.Context(), c); err == nil {
				runs.Add(1)
				ticket.Settle(spent(10 * time.Millisecond))
			}
		})
		if n := runs.Load(); n < 1000 || n > 1000+12 {
			t.Errorf("%d runs of 10 ms were admitted, 12 at a time", n)
		}
		equal(t, nodes[2].refuses(c, api.CodeQuotaExceeded, "10 CPU seconds"), 12*time.Hour-20*time.Second)
		clock.Add(int64(12 * time.Hour))
		nodes[2].admits(c)
	})
}

func TestAChangedQuotaAppliesToTheNextRequest(t *testing.T) {
	ledgertest.Each(t, func(t *testing.T, l ledger.Ledger) {
		o, _ := patient()
		nodes := startNodes(t, l, 2, o)
		a, b := nodes[0], nodes[1]
		a.admits(callerWith(api.Quotas{})).Settle(spent(3 * time.Second))
		a.refuses(callerWith(api.Quotas{CPUSecondsPerDay: 3}), api.CodeQuotaExceeded, "CPU")
		a.admits(callerWith(api.Quotas{ConcurrentRuns: 100}))
		two := callerWith(api.Quotas{ConcurrentRuns: 2})
		b.admits(two)
		a.refuses(two, api.CodeQuotaExceeded, "2 concurrent")
		b.refuses(two, api.CodeQuotaExceeded, "2 concurrent")
		b.admits(callerWith(api.Quotas{RequestsPerMinute: math.MaxInt64, ConcurrentRuns: math.MaxInt64, CPUSecondsPerDay: math.MaxInt64}))
		ledgertest.Await(t, "a sees b's use", func() bool {
			return a.used(two) == api.QuotaUse{RequestsThisMinute: 7, ConcurrentRuns: 3, CPUSecondsToday: 3}
		})
		// A tenant made again under the name inherits nothing.
		two.Tenant.CreatedAt = time.Now()
		a.admits(two)
		equal(t, a.used(two), api.QuotaUse{RequestsThisMinute: 1, ConcurrentRuns: 1})
	})
}

func TestANodeThatStopsLeavesOnlyWhatItSpent(t *testing.T) {
	ledgertest.Each(t, func(t *testing.T, l ledger.Ledger) {
		o, _ := patient()
		nodes, c := startNodes(t, l, 2, o), callerWith(api.Quotas{RequestsPerMinute: 100, ConcurrentRuns: 1, CPUSecondsPerDay: 100})
		nodes[0].admits(c).Settle(spent(time.Second))
		equal(t, nodes[0].Close(), nil)
		nodes[1].admits(c)
		equal(t, nodes[1].used(c), api.QuotaUse{RequestsThisMinute: 2, ConcurrentRuns: 1, CPUSecondsToday: 1})
	})
}

func TestRedisGoesAwayAndComesBackEmpty(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	o, _ := patient()
	nodes, c := startNodes(t, ledger.NewRedis(server.Client()), 2, o), callerWith(api.Quotas{ConcurrentRuns: 4})
	a, b := nodes[0], nodes[1]
	all := func(local bool) func() bool {
		return func() bool { return a.Local() == local && b.Local() == local }
	}
	server.Stop()
	ledgertest.Await(t, "both notice", all(true))
	a.admits(c).Settle(spent(time.Second))
	a.admits(c)
	a.admits(c)
	a.refuses(c, api.CodeQuotaExceeded, "its own share")
	b.admits(c)
	report, err := a.Standing(t.Context(), []api.Tenant{c.Tenant})
	equal(t, [...]any{report.Local, report.Tenants[0].Used.ConcurrentRuns, err}, [...]any{true, int64(2), nil})

	server.Restart(false)
	ledgertest.Await(t, "both recover", all(false))
	a.admits(c)
	b.refuses(c, api.CodeQuotaExceeded, "4 concurrent runs")
	ledgertest.Await(t, "the outage's usage is written", func() bool {
		usage, _ := b.Usage(t.Context(), api.UsageQuery{})
		return len(usage.Rows) == 1 && usage.Rows[0].CPUSeconds == 1
	})
}

func TestAFrozenRedisStopsNeitherRunsNorShutdown(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	nodes := startNodes(t, ledger.NewRedis(server.Client()), 2, Options{Patience: time.Second})
	server.Pause()
	for _, n := range nodes {
		n.admits(callerWith(api.Quotas{ConcurrentRuns: 1})).Settle(spent(time.Second))
		ledgertest.Await(t, "local limits apply", n.Local)
	}
	if nodes[0].Close() == nil {
		t.Error("usage was lost without a word")
	}
	server.Resume()
	ledgertest.Await(t, "the other recovers", func() bool { return !nodes[1].Local() })
}

func BenchmarkAdmitAndSettle(b *testing.B) {
	n := startNodes(b, ledger.NewRedis(redistest.Start(b).Client()), 1, Options{})[0]
	c := callerWith(api.Quotas{RequestsPerMinute: 1 << 40, ConcurrentRuns: 100, CPUSecondsPerDay: 1 << 30})
	attempts := spent(time.Microsecond)
	for b.Loop() {
		ticket, _, _ := n.Admit(b.Context(), c)
		ticket.Settle(attempts)
	}
}
