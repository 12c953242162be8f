package metrics

import (
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/redistest"
	"github.com/rung/rung/tiers/tiertest"
)

func ran(ms float64) *api.AuditRecord {
	return &api.AuditRecord{Outcome: "ok", Tier: api.Wasm, TotalMS: ms}
}

func statsOf(t *testing.T, r *Recorder, window string) api.Stats {
	t.Helper()
	stats, err := r.Stats(t.Context(), window)
	if err != nil {
		t.Fatal(err)
	}
	return stats
}

func TestCountsMoveThroughEachWindowAndLeave(t *testing.T) {
	began := time.Unix(1_800_000_000, 0)
	for window, span := range map[string]time.Duration{"5m": 5 * time.Minute, "1h": time.Hour, "24h": 24 * time.Hour} {
		now := began
		r := newRecorder(Options{}, func() time.Time { return now })
		r.Observe(&api.AuditRecord{Outcome: "error", Tier: api.GVisor, Route: api.Route{Warm: true, ClimbedFrom: api.Wasm}})
		r.Observe(&api.AuditRecord{Outcome: "rate_limited"})

		now = began.Add(span - time.Second)
		stats := statsOf(t, r, window)
		first := stats.Points[0]
		if gvisor := first.Tiers[api.GVisor]; !first.Time.Equal(began) || gvisor.Runs != 1 || gvisor.Warm != 1 || gvisor.Failed != 1 ||
			first.Tiers[api.Wasm] != (api.TierStats{Climbs: 1}) || stats.Total.Refusals[api.CodeRateLimited] != 1 {
			t.Errorf("%s begins with %+v", window, first)
		}
		if covered := time.Duration(len(stats.Points)*stats.StepSeconds) * time.Second; covered != span || stats.Shared || stats.Local {
			t.Errorf("%s covers %v, shared %v, local %v", window, covered, stats.Shared, stats.Local)
		}

		now = began.Add(span)
		if total := statsOf(t, r, window).Total; len(total.Tiers)+len(total.Refusals) > 0 {
			t.Errorf("%s still holds %+v", window, total)
		}
		r.Observe(ran(1))
		if total := statsOf(t, r, window).Total; len(total.Tiers) != 1 || len(total.Refusals) > 0 {
			t.Errorf("%s reused a step without emptying it: %+v", window, total)
		}
	}
	if _, err := New(Options{}).Stats(t.Context(), "1y"); api.CodeOf(err) != api.CodeInvalidRequest {
		t.Errorf("an unknown window gave %v", err)
	}
}

func TestPercentilesAreWithinATenth(t *testing.T) {
	for _, unit := range []float64{0.003, 0.07, 1, 900} {
		r := New(Options{})
		var observers sync.WaitGroup
		for i := range 100 {
			observers.Go(func() { r.Observe(ran(unit * float64(i+1))) })
		}
		observers.Wait()
		got := statsOf(t, r, "1h").Total.Tiers[api.Wasm]
		if got.Runs != 100 || math.Abs(got.P50MS/(50*unit)-1) > 0.1 || math.Abs(got.P99MS/(99*unit)-1) > 0.1 {
			t.Errorf("1 to 100 times %v gave %+v", unit, got)
		}
	}
}

func TestNodesShareTheirSeriesThroughAnOutage(t *testing.T) {
	redis := redistest.Start(t)
	var clock atomic.Int64
	clock.Store(1_800_000_000)
	join := func() *Recorder {
		r := newRecorder(Options{Node: "the same name", Redis: redis.Client()}, func() time.Time { return time.Unix(clock.Load(), 0) })
		t.Cleanup(func() { r.Close() })
		return r
	}
	sees := func(r *Recorder, runs int64, local bool) api.TierStats {
		t.Helper()
		for end := time.Now().Add(tiertest.Patience); ; time.Sleep(20 * time.Millisecond) {
			stats := statsOf(t, r, "")
			if got := stats.Total.Tiers[api.Wasm]; got.Runs == runs && stats.Local == local && stats.Shared {
				return got
			} else if time.Now().After(end) {
				t.Fatalf("got %+v and local %v, want %d runs and %v", got, stats.Local, runs, local)
			}
		}
	}
	a, b := join(), join()
	a.Observe(ran(1))
	b.Observe(ran(100))
	b.Observe(ran(100))
	if got := sees(a, 3, false); got.P50MS < 90 || got != sees(b, 3, false) {
		t.Errorf("the cluster's figures are %+v", got)
	}

	redis.Stop()
	clock.Add(10)
	b.Observe(ran(100))
	sees(a, 1, true)
	sees(b, 3, true)
	redis.Restart(false)
	sees(a, 4, false)

	// Redis can lose its data without a call ever failing.
	if err := redis.Client().FlushAll(t.Context()).Err(); err != nil {
		t.Fatal(err)
	}
	sees(a, 4, false)
	sees(b, 4, false)
	b.Close()
	sees(a, 4, false)
	for _, key := range redis.Client().Keys(t.Context(), "*").Val() {
		if redis.Client().TTL(t.Context(), key).Val() == -1 {
			t.Errorf("%s never expires", key)
		}
	}
}
