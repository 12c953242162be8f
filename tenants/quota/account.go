package quota

import (
	"strconv"
	"sync"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/ledger"
)

// kind is one of a tenant's quotas.
type kind int

const (
	requests kind = iota
	// cpu is in microseconds.
	cpu
	runs
	sessions
	kinds
)

const (
	day = 24 * time.Hour
	// maxLimit keeps sums exact in Redis's scripts, whose numbers are floats.
	maxLimit = 1 << 50
	// spareShare is the part, of what nobody holds, that a node leases beyond its need.
	spareShare = 4
	// skew is how long the ledger keeps a counter after its end, for nodes whose clocks are behind.
	skew = time.Minute
)

// period is how often a quota that is spent starts afresh. It is zero for one that is held and given back.
func (k kind) period() time.Duration { return [kinds]time.Duration{requests: time.Minute, cpu: day}[k] }

// window numbers the period that holds a time.
func (k kind) window(wall time.Time) int64 {
	if k.period() == 0 {
		return 0
	}
	return wall.UnixNano() / int64(k.period())
}

// counter is this node's view of one quota in one window.
type counter struct {
	kind   kind
	window int64
	// waiting counts the runs that need a larger slice, and peak is the most that was held at once.
	used, waiting, peak int64
	// Grant is the ledger's last answer, and reported what it was told of used. Held is good until lapses.
	ledger.Grant
	reported int64
	lapses   time.Time
	claimed  bool
	// refillAt is the use beyond which a larger slice is asked for.
	refillAt int64
	// full is a time since which every node has said that it has nothing to give back.
	full time.Time
	// Until lean has passed, another node is short, and this one holds no spare.
	lean time.Time
}

func (c *counter) name() string {
	return [kinds]string{"requests", "cpu", "runs", "sessions"}[c.kind] + ":" + strconv.FormatInt(c.window, 10)
}

// left is the time until the window ends.
func (c *counter) left(wall time.Time) time.Duration {
	if c.kind.period() == 0 {
		return 0
	}
	return time.Unix(0, (c.window+1)*int64(c.kind.period())).Sub(wall)
}

// claim says what to ask for. It gives up at once whatever it doesn't ask for again.
func (c *counter) claim(limit int64, wall time.Time, spare bool) ledger.Claim {
	need := c.used + c.waiting
	want := need
	if spare && limit > 0 && time.Now().After(c.lean) {
		want = max(need, c.peak)
		want += max(limit-c.OthersHeld-want, 0) / spareShare
	} else {
		c.peak = 0
	}
	if c.claimed = true; want < c.Held {
		c.Held, c.full = want, time.Time{}
	}
	// A dead node may have admitted all of its slice of requests. Of CPU, a day is too long to go without one.
	keep := [kinds]int64{requests: want, cpu: c.used}[c.kind]
	return ledger.Claim{Counter: c.name(), Limit: limit, Used: c.used, Need: need, Want: want, Keep: keep, Life: max(c.left(wall), 0) + skew}
}

// granted takes in the answer to a claim that was sent at a time.
func (c *counter) granted(claim ledger.Claim, grant ledger.Grant, sent time.Time, ttl time.Duration) {
	c.Grant, c.reported, c.lapses = grant, claim.Used, sent.Add(ttl)
	base := max(claim.Need, c.peak)
	c.refillAt = base + (grant.Held-base)/2
	if grant.OthersHeld == grant.OthersUsed && grant.Held+grant.OthersHeld >= claim.Limit {
		c.full = sent.Add(-grant.Age - time.Millisecond) // Ages are rounded.
	}
}

// localLimit is this node's even share of what was left when the ledger last answered.
func (c *counter) localLimit(limit, nodes int64) int64 {
	if c.kind.period() == 0 {
		return (limit + nodes - 1) / nodes
	}
	return c.reported + (max(limit-c.OthersUsed-c.reported, 0)+nodes-1)/nodes
}

// account is one tenant on this node.
type account struct {
	owner, tenant string

	mu     sync.Mutex
	quotas api.Quotas
	limits [kinds]int64
	// ahead holds the next window's counter, once that is near.
	counters, ahead [kinds]*counter
	// changes counts changes of the quotas, and touches all uses. The last was at touched.
	changes, touches int64
	touched          time.Time
	// reported is the value of touches at which the ledger had all there was to know, and no slice was held.
	reported          int64
	urgent, forgotten bool
}

func newAccount(owner, tenant string) *account {
	a := &account{owner: owner, tenant: tenant}
	for k := range kinds {
		a.counters[k] = &counter{kind: k}
	}
	return a
}

func (a *account) touchLocked() { a.touches, a.touched = a.touches+1, time.Now() }

// setQuotasLocked voids the slices of each quota that has changed.
func (a *account) setQuotasLocked(q api.Quotas) {
	if q == a.quotas {
		return
	}
	a.quotas = q
	a.changes++
	for k, limit := range [kinds]int64{
		requests: q.RequestsPerMinute, cpu: min(q.CPUSecondsPerDay, maxLimit/1_000_000) * 1_000_000, runs: q.ConcurrentRuns, sessions: q.Sessions,
	} {
		if limit = min(max(limit, 0), maxLimit); limit != a.limits[k] {
			a.limits[k], a.ahead[k] = limit, nil
			a.counters[k].Held, a.counters[k].full = 0, time.Time{}
		}
	}
}

// counterLocked moves on to the window of a time. It never moves back, even if the clock does.
func (a *account) counterLocked(k kind, wall time.Time) *counter {
	if window := k.window(wall); window > a.counters[k].window {
		next := a.ahead[k]
		if next == nil || next.window != window {
			next = &counter{kind: k, window: window}
		}
		a.counters[k], a.ahead[k] = next, nil
	}
	return a.counters[k]
}

// busyLocked reports whether any run or session holds a place, or waits for one.
func (a *account) busyLocked() bool {
	for _, c := range a.counters {
		if c.waiting > 0 || c.kind.period() == 0 && c.used > 0 {
			return true
		}
	}
	return false
}
