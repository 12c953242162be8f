package dispatch

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rung/rung/api"
)

// freshFor is how long a run's admission stands without a second look.
const freshFor = time.Second

// batches is what all of a node's batches share. The zero value is ready.
type batches struct {
	wasm, gvisor, microvm lanes

	mu      sync.Mutex
	tenants map[string]*quotaLine
}

// quotaLine has a tenant's batches take turns at its quotas.
type quotaLine struct {
	front turnstile
	// freed rings when one of their runs gives its place back.
	freed   bell
	batches int
}

func (b *batches) join(tenant string) *quotaLine {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.tenants == nil {
		b.tenants = map[string]*quotaLine{}
	}
	if b.tenants[tenant] == nil {
		b.tenants[tenant] = &quotaLine{front: make(turnstile, 1), freed: make(bell, 1)}
	}
	b.tenants[tenant].batches++
	return b.tenants[tenant]
}

func (b *batches) leave(tenant string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.tenants[tenant].batches--; b.tenants[tenant].batches == 0 {
		delete(b.tenants, tenant)
	}
}

// awaitQuota gives a turn its caller, and a ticket or the refusal of a quota that isn't worth waiting for.
func (f *flow) awaitQuota(ctx context.Context, t *turn) (err error) {
	if err := f.quota.front.enter(ctx); err != nil {
		return err
	}
	defer f.quota.front.leave()
	for {
		t.admitted = time.Now()
		if t.caller, err = f.current(); err != nil || f.meter == nil {
			return err
		}
		var wait time.Duration
		t.ticket, wait, t.refusal = f.meter.AdmitSpare(ctx, t.caller, int(f.unbegun.Load()))
		if t.refusal != nil {
			return ctx.Err()
		} else if wait == 0 {
			return nil
		}
		select {
		case <-f.quota.freed:
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// stillAllowed judges a run again if it has waited, which can take hours:
// its key may have expired, its tenant changed, or the day's CPU been spent.
func (r *run) stillAllowed(ctx context.Context, s step) error {
	t := r.turn
	if time.Since(t.admitted) < freshFor {
		return nil
	}
	caller, err := t.current()
	if err != nil {
		return err
	}
	now := &run{Dispatcher: r.Dispatcher}
	if err := now.admitInBatch(t.request(caller, t.index), nil); err != nil {
		return err
	}
	if !slices.Contains(now.rungs, askedFor(s.name, s.standIn)) || now.terms.zone != r.terms.zone {
		return api.Errorf(api.CodeTierNotAllowed, "the policy changed while the run waited for the %s rung; send it again", s.name)
	}
	if r.meter == nil {
		return nil
	}
	return r.meter.CheckCPU(ctx, caller)
}
