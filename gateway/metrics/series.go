package metrics

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rung/rung/api"
)

// Stats returns the series of a window: "5m" (or ""), "1h" or "24h". It covers
// every node, or this one alone while Redis is out of reach. Its only error is
// an *api.Error for another window.
func (r *Recorder) Stats(ctx context.Context, window string) (api.Stats, error) {
	i := slices.IndexFunc(r.rings, func(ring *ring) bool { return window == "" || ring.window == window })
	if i < 0 {
		return api.Stats{}, api.Errorf(api.CodeInvalidRequest, "window: %.20q is not offered; use 5m, 1h or 24h", window)
	}
	ring, now := r.rings[i], r.now().UTC()
	sums := make([]tally, len(ring.tallies))
	for i := range sums {
		sums[i].start = ring.floor(now.Unix()) - int64(len(sums)-1-i)*ring.step
	}
	stats := api.Stats{Node: r.node, Window: ring.window, StepSeconds: int(ring.step), Now: now, Shared: r.redis != nil}
	stats.Local = stats.Shared && (r.cutOff.Load() || r.addPeers(ctx, ring, sums) != nil)

	total := tally{start: sums[0].start}
	for i := range sums {
		r.mu.Lock()
		if own := ring.slot(sums[i].start); own.start == sums[i].start {
			sums[i].merge(own)
		}
		r.mu.Unlock()
		total.merge(&sums[i])
		stats.Points = append(stats.Points, sums[i].point())
	}
	stats.Total = total.point()
	return stats, nil
}

// ring holds the latest steps of one window.
type ring struct {
	window  string
	step    int64
	tallies []tally
}

func newRing(window string, stepSeconds int64, steps int) *ring {
	return &ring{window: window, step: stepSeconds, tallies: make([]tally, steps)}
}

func (r *ring) floor(second int64) int64 { return second - second%r.step }

func (r *ring) slot(second int64) *tally { return &r.tallies[second/r.step%int64(len(r.tallies))] }

// at returns the step that holds a second, emptied if it last held an earlier one.
func (r *ring) at(second int64) *tally {
	t := r.slot(second)
	if start := r.floor(second); t.start != start {
		*t = tally{start: start}
	}
	return t
}

// tally is what happened in one step. Its JSON is what nodes share.
type tally struct {
	Tiers    map[api.Tier]*tierTally `json:"tiers,omitempty"`
	Refusals map[api.Code]int64      `json:"refusals,omitempty"`

	start int64
	// unsent is true if Redis may lack some of it.
	unsent bool
}

type tierTally struct {
	Runs   int64         `json:"runs"`
	Warm   int64         `json:"warm"`
	Failed int64         `json:"failed"`
	Climbs int64         `json:"climbs"`
	Bins   map[int]int64 `json:"bins"`
}

func (t *tally) tier(name api.Tier) *tierTally {
	if t.Tiers == nil {
		t.Tiers = map[api.Tier]*tierTally{}
	}
	if t.Tiers[name] == nil {
		t.Tiers[name] = &tierTally{Bins: map[int]int64{}}
	}
	return t.Tiers[name]
}

func (t *tally) refuse(code api.Code, n int64) {
	if t.Refusals == nil {
		t.Refusals = map[api.Code]int64{}
	}
	t.Refusals[code] += n
}

func (t *tally) add(e event) {
	t.unsent = true
	if e.refusal != "" {
		t.refuse(e.refusal, 1)
		return
	}
	tier := t.tier(e.tier)
	tier.Runs++
	tier.Bins[e.bin]++
	if e.warm {
		tier.Warm++
	}
	if e.status != api.StatusOK {
		tier.Failed++
	}
	if e.climbedFrom != "" {
		t.tier(e.climbedFrom).Climbs++
	}
}

func (t *tally) merge(other *tally) {
	for code, n := range other.Refusals {
		t.refuse(code, n)
	}
	for _, name := range ladder {
		from := other.Tiers[name]
		if from == nil {
			continue
		}
		to := t.tier(name)
		to.Runs += from.Runs
		to.Warm += from.Warm
		to.Failed += from.Failed
		to.Climbs += from.Climbs
		for bin, n := range from.Bins {
			to.Bins[min(bin, binOf(longestMS))] += n
		}
	}
}

func (t *tally) point() api.StatsPoint {
	point := api.StatsPoint{Time: time.Unix(t.start, 0).UTC(), Refusals: t.Refusals, Tiers: map[api.Tier]api.TierStats{}}
	for name, tier := range t.Tiers {
		point.Tiers[name] = api.TierStats{
			Runs: tier.Runs, Warm: tier.Warm, Failed: tier.Failed, Climbs: tier.Climbs,
			P50MS: tier.percentile(0.5), P99MS: tier.percentile(0.99),
		}
	}
	return point
}

func (t *tierTally) percentile(share float64) float64 {
	rank := int64(math.Ceil(share * float64(t.Runs)))
	for _, bin := range slices.Sorted(maps.Keys(t.Bins)) {
		if rank -= t.Bins[bin]; rank <= 0 {
			return middleOf(bin)
		}
	}
	return 0
}
