package quota

import (
	"context"
	"math"
	"time"

	"github.com/rung/rung/api"
)

// A run that waits for a slice asks again after these pauses, doubling.
const firstPause, longestPause = 2 * time.Millisecond, 128 * time.Millisecond

type verdict int

const (
	admit verdict = iota
	refuse
	// ask means that only the ledger can tell.
	ask
)

// judgeLocked decides on a run that has waited since a time, which is zero if it hasn't.
func (m *Meter) judgeLocked(c *counter, limit int64, since time.Time) verdict {
	switch {
	case limit == 0:
		return admit
	case m.local.Load():
		if c.used < c.localLimit(limit, m.nodes.Load()) {
			return admit
		}
		return refuse
	case c.used < c.Held && time.Now().Before(c.lapses):
		return admit
	case c.used >= limit, c.kind.period() > 0 && c.used+c.OthersUsed >= limit:
		return refuse
	case since.IsZero():
		return ask
	case c.full.After(since), c.lapses.Add(-m.o.LeaseTTL).Sub(since) > m.o.Patience:
		return refuse
	}
	return ask
}

// takeLocked takes one of a quota, or of CPU checks that some is left. It unlocks the account while it waits.
func (m *Meter) takeLocked(ctx context.Context, a *account, k kind) error {
	var since time.Time
	var again <-chan time.Time
	for pause := firstPause; ; {
		round, wall := *m.round.Load(), m.o.wall()
		c := a.counterLocked(k, wall)
		switch m.judgeLocked(c, a.limits[k], since) {
		case admit:
			if k != cpu {
				m.useLocked(a, c, 1)
			}
			return nil
		case refuse:
			return m.refusalLocked(a, c, wall)
		}
		if since.IsZero() {
			since = time.Now()
		}
		if again == nil {
			m.hurryLocked(a)
			again, pause = time.After(pause), min(2*pause, longestPause)
		}
		var err error
		c.waiting++
		a.mu.Unlock()
		select {
		case <-round:
		case <-again:
			again = nil
		case <-ctx.Done():
			err = ctx.Err()
		case <-m.life.Done():
			err = &api.Error{Code: api.CodeOverloaded, Message: "the server is shutting down; try again", RetryAfter: time.Second}
		}
		a.mu.Lock()
		c.waiting--
		a.touchLocked()
		if err != nil {
			return err
		}
	}
}

// useLocked counts a use, and has the slice topped up before it runs out.
func (m *Meter) useLocked(a *account, c *counter, amount int64) {
	c.used += amount
	if c.kind.period() == 0 {
		c.peak = max(c.peak, c.used)
	}
	if c.used > c.refillAt && a.limits[c.kind] > 0 {
		c.refillAt = math.MaxInt64
		m.hurryLocked(a)
	}
}

func (m *Meter) refusalLocked(a *account, c *counter, wall time.Time) error {
	var e *api.Error
	switch c.kind {
	case requests:
		e = api.Errorf(api.CodeRateLimited,
			"the tenant's quota of %d requests a minute is used up; wait for the next minute, or have quotas.requests_per_minute raised", a.quotas.RequestsPerMinute)
	case cpu:
		e = api.Errorf(api.CodeQuotaExceeded,
			"the tenant's quota of %d CPU seconds a day is used up; wait for 00:00 UTC, or have quotas.cpu_seconds_per_day raised", a.quotas.CPUSecondsPerDay)
	case runs:
		e = api.Errorf(api.CodeQuotaExceeded,
			"the tenant's quota of %d concurrent runs is in use; wait for one to end, or have quotas.concurrent_runs raised", a.quotas.ConcurrentRuns)
	default:
		e = api.Errorf(api.CodeQuotaExceeded,
			"the tenant's quota of %d sessions is in use; end one, or have quotas.sessions raised", a.quotas.Sessions)
	}
	e.RetryAfter = wholeSeconds(c.left(wall))
	if m.local.Load() && m.nodes.Load() > 1 {
		e.Message += ". Redis is out of reach, so this node allows only its own share of the quota"
		e.RetryAfter = min(e.RetryAfter, time.Minute)
	}
	return e
}

func (m *Meter) rateLocked(a *account) api.RateLimit {
	limit := a.limits[requests]
	if limit == 0 {
		return api.RateLimit{}
	}
	c := a.counters[requests]
	remaining := limit - c.OthersUsed - c.used
	if m.local.Load() {
		remaining = c.localLimit(limit, m.nodes.Load()) - c.used
	}
	return api.RateLimit{Limit: limit, Remaining: max(remaining, 0), Reset: wholeSeconds(c.left(m.o.wall()))}
}

// wholeSeconds rounds up, to at least one, so that a client that waits so long isn't early.
func wholeSeconds(d time.Duration) time.Duration {
	return max((d + time.Second - 1).Truncate(time.Second), time.Second)
}
