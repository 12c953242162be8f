// Package quota holds tenants to their quotas on all nodes, and counts their usage.
//
// A node leases a slice of each quota from the ledger ahead of need, and admits
// runs against it in memory. A node that comes up short has the ledger recall
// what the others hold but don't use.
package quota

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/ledger"
	"github.com/rung/rung/tenants"
)

// The defaults of Options.
const (
	DefaultLeaseTTL = 10 * time.Second
	DefaultPatience = 2 * time.Second
)

// Options configure a Meter.
type Options struct {
	// Node names this server in the log.
	Node string
	// LeaseTTL is how long a dead node's slices stay taken. It must be several seconds.
	LeaseTTL time.Duration
	// Patience bounds a call to the ledger, and the wait for another node to give a slice back.
	Patience time.Duration
	// Log may be nil.
	Log *slog.Logger

	// wall decides the minute and the day.
	wall func() time.Time
}

// Meter is one node's share of the work. It is safe for concurrent use.
type Meter struct {
	ledger ledger.Ledger
	o      Options
	// holder names this process in the ledger.
	holder string
	// accounts maps a tenant's Owner to its *account.
	accounts sync.Map
	tally    tally

	// local is true while the ledger doesn't answer. nodes is how many shared it when it last did.
	local atomic.Bool
	nodes atomic.Int64
	// round is closed, and replaced, when a call to the ledger has ended.
	round atomic.Pointer[chan struct{}]
	// seq belongs to whoever runs the rounds.
	seq int64

	mu     sync.Mutex
	urgent []*account
	wake   chan struct{}

	life context.Context
	stop context.CancelFunc
	done sync.WaitGroup
}

// New starts a Meter. The ledger stays the caller's to close, after the Meter.
func New(l ledger.Ledger, o Options) *Meter {
	o.LeaseTTL, o.Patience = cmp.Or(o.LeaseTTL, DefaultLeaseTTL), cmp.Or(o.Patience, DefaultPatience)
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler)).With("node", o.Node)
	if o.wall == nil {
		o.wall = time.Now
	}
	m := &Meter{ledger: l, o: o, holder: rand.Text()[:16], wake: make(chan struct{}, 1), tally: newTally()}
	m.nodes.Store(1)
	m.round.Store(new(make(chan struct{})))
	m.life, m.stop = context.WithCancel(context.Background())
	m.done.Go(m.renew)
	m.done.Go(m.writeUsage)
	m.done.Go(func() { l.Recalls(m.life, m.recall) })
	return m
}

// Local reports whether the ledger is out of reach, so that local limits apply.
func (m *Meter) Local() bool { return m.local.Load() }

// Close gives back every slice, and writes the usage that is left. Call it when the runs have ended.
func (m *Meter) Close() error {
	m.stop()
	m.done.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), 2*m.o.Patience)
	defer cancel()
	_, err := m.lease(ctx, m.awake(), 0)
	return errors.Join(err, m.flushUsage(ctx))
}

// Ticket is a run's place among its tenant's concurrent runs.
type Ticket struct {
	meter   *Meter
	account *account
}

// Admit counts a request, and takes a place for its run, under the quotas that
// the caller's tenant has now. An error is an *api.Error, or ctx's. The figures
// are good either way. Settle the ticket once, unless there is an error.
func (m *Meter) Admit(ctx context.Context, caller *tenants.Caller) (Ticket, api.RateLimit, error) {
	a := m.lockAccount(caller)
	defer a.mu.Unlock()
	// So that one call to the ledger gets all that a first run needs.
	a.counters[runs].peak = max(a.counters[runs].peak, 1)
	for _, k := range [...]kind{requests, cpu, runs} {
		if err := m.takeLocked(ctx, a, k); err != nil {
			return Ticket{}, m.rateLocked(a), err
		}
	}
	return Ticket{m, a}, m.rateLocked(a), nil
}

// Settle gives the place up, and charges the attempts. All but the last of them climbed.
func (t Ticket) Settle(attempts []api.Attempt) {
	m, a := t.meter, t.account
	wall := m.o.wall()
	m.tally.add(wall, a.tenant, attempts)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.touchLocked()
	a.counters[runs].used--
	spent := a.counterLocked(cpu, wall)
	for _, attempt := range attempts {
		m.useLocked(a, spent, micros(attempt.CPU))
	}
}

func (m *Meter) lockAccount(caller *tenants.Caller) *account {
	owner := caller.Owner()
	for {
		found, ok := m.accounts.Load(owner)
		if !ok {
			found, _ = m.accounts.LoadOrStore(owner, newAccount(owner, caller.Tenant.Name))
		}
		a := found.(*account)
		a.mu.Lock()
		if !a.forgotten {
			a.touchLocked()
			a.setQuotasLocked(caller.Tenant.Quotas)
			return a
		}
		a.mu.Unlock()
	}
}

func micros(d time.Duration) int64 { return max(d.Microseconds(), 0) }
