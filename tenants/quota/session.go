package quota

import (
	"context"
	"sync"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/ledger"
	"github.com/rung/rung/tenants"
)

// Count counts a request that isn't a run. One that computes is also refused
// once the day's CPU is spent. Its results are those of Admit.
func (m *Meter) Count(ctx context.Context, caller *tenants.Caller, computes bool) (api.RateLimit, error) {
	a := m.lockAccount(caller)
	defer a.mu.Unlock()
	err := m.takeLocked(ctx, a, requests)
	if err == nil && computes {
		err = m.takeLocked(ctx, a, cpu)
	}
	return m.rateLocked(a), err
}

// CheckCPU refuses a tenant that has spent the day's CPU. It counts nothing.
func (m *Meter) CheckCPU(ctx context.Context, caller *tenants.Caller) error {
	a := m.lockAccount(caller)
	defer a.mu.Unlock()
	return m.takeLocked(ctx, a, cpu)
}

// Spend charges CPU time that belongs to no run, such as that of a session's background processes.
func (m *Meter) Spend(caller *tenants.Caller, tier api.Tier, spent time.Duration) {
	wall := m.o.wall()
	m.tally.mu.Lock()
	at := cell{cpu.window(wall), caller.Tenant.Name, tier}
	totals := m.tally.cells[at]
	totals.Add(ledger.Totals{CPUMicros: micros(spent)})
	m.tally.cells[at] = totals
	m.tally.mu.Unlock()

	a := m.lockAccount(caller)
	defer a.mu.Unlock()
	m.useLocked(a, a.counterLocked(cpu, wall), micros(spent))
}

// HoldSession takes one of the tenant's sessions, until release is first called or this node dies.
func (m *Meter) HoldSession(ctx context.Context, caller *tenants.Caller) (release func(), err error) {
	a := m.lockAccount(caller)
	defer a.mu.Unlock()
	if err := m.takeLocked(ctx, a, sessions); err != nil {
		return nil, err
	}
	return sync.OnceFunc(a.releaseSession), nil
}

// KeepSession is HoldSession for one that exists already, which counts even beyond the quota.
func (m *Meter) KeepSession(caller *tenants.Caller) (release func()) {
	a := m.lockAccount(caller)
	defer a.mu.Unlock()
	m.useLocked(a, a.counters[sessions], 1)
	return sync.OnceFunc(a.releaseSession)
}

func (a *account) releaseSession() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.touchLocked()
	a.counters[sessions].used--
}
