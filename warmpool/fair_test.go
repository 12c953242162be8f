package warmpool

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rung/rung/api"
)

// longestWait has one tenant keep the queue of a two-core rung full, and returns
// the longest that another's occasional run waited for its sandbox.
func longestWait(t *testing.T, hogRun time.Duration, kind int64) (longest time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		const cores = 2
		var starting atomic.Int64
		pool := NewPool(Sizing{Budget: 1000, PerKind: 16, Refills: 1, Starts: cores}, func(context.Context, int64) (*box, error) {
			// Starts share the cores evenly.
			starting.Add(1)
			defer starting.Add(-1)
			for left := startTime; left > 0; left -= time.Millisecond * cores / time.Duration(max(cores, starting.Load())) {
				time.Sleep(time.Millisecond)
			}
			return &box{cost: 1000}, nil // None fits the budget, so no run finds one warm.
		})
		defer pool.Close()
		queue := NewQueue(api.GVisor, 8, 32).WithSpares(2)
		ctx, stop := context.WithCancel(t.Context())
		run := func(tenant string, kind int64, work time.Duration) (waited time.Duration, err error) {
			began := time.Now()
			if err := queue.Enter(ctx, tenant, time.Hour); err != nil {
				return 0, err
			}
			defer queue.Leave(tenant)
			b, _, err := pool.Take(ctx, kind, tenant)
			waited = time.Since(began)
			time.Sleep(work)
			pool.Retire(b)
			return waited, err
		}
		var hog sync.WaitGroup
		for range 48 {
			hog.Go(func() {
				for ctx.Err() == nil {
					if _, err := run("hog", 1, hogRun); err != nil {
						time.Sleep(startTime / 2)
					}
				}
			})
		}
		for range 12 {
			time.Sleep(7*startTime + 13*time.Millisecond)
			waited, err := run("occasional", kind, time.Millisecond)
			if _, queued := queue.Load(); err != nil || queued < 24 {
				t.Errorf("with %d queued: %v", queued, err)
			}
			longest = max(longest, waited)
		}
		stop()
		hog.Wait()
	})
	return longest
}

func TestAnOccasionalRunWaitsAboutOneRefillBehindAFullQueue(t *testing.T) {
	for name, c := range map[string]struct {
		hogRun  time.Duration
		kind    int64
		refills float64
	}{
		"short runs":                 {time.Millisecond, 1, 1.1},
		"runs that hold their slots": {time.Minute, 1, 1.1},
		// Its start shares the cores with two of the other's.
		"another kind of sandbox": {time.Millisecond, 2, 1.7},
	} {
		if got := float64(longestWait(t, c.hogRun, c.kind)) / float64(startTime); got > c.refills {
			t.Errorf("%s: it waited %.2f refills", name, got)
		}
	}
}

func TestSparesAreOnlyForTenantsThatHoldNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for tenants, want := range map[string]int{"aaa": 2, "aabb": 3, "aabc": 3, "abc": 2} {
			q := NewQueue(api.GVisor, 2, 5).WithSpares(1)
			for _, tenant := range tenants {
				_ = q.Enter(t.Context(), string(tenant), time.Second)
			}
			if busy, _ := q.Load(); busy != want {
				t.Errorf("%s hold %d slots, want %d", tenants, busy, want)
			}
		}
	})
}

func TestRefillAndDemandAreMeasured(t *testing.T) {
	inYard(t, 1000, func(t *testing.T, y *yard) {
		y.burst(t, 10, 4)
		if got, want := y.RefillPerSecond(), 8/startTime.Seconds(); got != want {
			t.Errorf("%v refills a second, want %v", got, want)
		}
		var demand Rate
		for range 1200 {
			demand.Note()
			time.Sleep(time.Second / 20)
		}
		if got := demand.PerSecond(); math.Abs(got-20) > 0.5 {
			t.Errorf("20 a second are measured as %v", got)
		}
		if time.Sleep(2 * time.Minute); demand.PerSecond() != 0 {
			t.Errorf("two minutes later, demand is still %v", demand.PerSecond())
		}
	})
}
