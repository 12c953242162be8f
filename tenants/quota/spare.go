package quota

import (
	"context"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tenants"
)

// Runs that can wait leave these parts of a quota, 1/n, to the tenant's requests that can't.
const keptRuns, keptRequests = 4, 10

// recheck is how soon a run that waits asks again: for a place, and for a request, whose quota may be raised meanwhile.
const recheckRuns, recheckRequests = 20 * time.Millisecond, time.Second

// AdmitSpare is Admit for a run that can wait, and is the first of left such.
// If wait isn't zero there is no room yet, and nothing was counted: ask again
// after that long. An error is the day's CPU being spent, or ctx's.
func (m *Meter) AdmitSpare(ctx context.Context, caller *tenants.Caller, left int) (_ Ticket, wait time.Duration, err error) {
	a := m.lockAccount(caller)
	defer a.mu.Unlock()
	places := a.counters[runs]
	places.peak = max(places.peak, 1)
	if err := m.takeLocked(ctx, a, cpu); err != nil {
		return Ticket{}, 0, err
	}
	if limit := a.limits[runs]; limit > 1 && places.used >= limit-max(limit/keptRuns, 1) {
		return Ticket{}, recheckRuns, nil
	}
	// Runs that all fit in this minute aren't made to wait for the next.
	a.counterLocked(requests, m.o.wall())
	if rate := m.rateLocked(a); rate.Limit > 0 && rate.Remaining <= rate.Limit/keptRequests && rate.Remaining < int64(left) {
		return Ticket{}, recheckRequests, nil
	}
	// A place can be given back, and a request can't.
	if err := m.takeLocked(ctx, a, runs); api.CodeOf(err) == api.CodeQuotaExceeded {
		return Ticket{}, recheckRuns, nil
	} else if err != nil {
		return Ticket{}, 0, err
	}
	if err := m.takeLocked(ctx, a, requests); err != nil {
		if places.used--; api.CodeOf(err) == api.CodeRateLimited {
			return Ticket{}, recheckRequests, nil
		}
		return Ticket{}, 0, err
	}
	return Ticket{m, a}, 0, nil
}
