package quota

import (
	"context"
	"time"

	"github.com/rung/rung/store/ledger"
)

const (
	// renewEvery is how often slices are renewed, and use is reported.
	renewEvery = time.Second
	// roundGap bounds the calls that tenants at the edge of their quotas can cause.
	roundGap = time.Millisecond
	// leaseAhead is how long before a window begins its slice is leased.
	leaseAhead = 5 * time.Second
	// idleAfter is when a tenant that makes no requests loses its slices.
	idleAfter = 30 * time.Second
	// leanFor is how long a node holds no spare after a recall.
	leanFor = time.Second
)

// hurryLocked puts the account in the next round, and starts that now.
func (m *Meter) hurryLocked(a *account) {
	if a.urgent {
		return
	}
	a.urgent = true
	m.mu.Lock()
	m.urgent = append(m.urgent, a)
	m.mu.Unlock()
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// recall gives back the unused part of a slice, which another node is short of.
func (m *Meter) recall(holder, owner, name string) {
	found, ok := m.accounts.Load(owner)
	if !ok || holder == m.holder {
		return
	}
	a := found.(*account)
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, c := range append(a.counters[:], a.ahead[:]...) {
		if c != nil && c.name() == name {
			c.lean = time.Now().Add(leanFor)
			m.hurryLocked(a)
		}
	}
}

// renew runs the rounds: one each second for all accounts, and others in between for the urgent ones.
func (m *Meter) renew() {
	ticker := time.NewTicker(renewEvery)
	defer ticker.Stop()
	for all := true; ; {
		accounts := m.takeUrgent()
		if all {
			accounts = append(m.awake(), accounts...)
		}
		wake := m.wake
		if !m.runRound(accounts) {
			wake = nil // Nobody waits for the ledger now, so a try each second is enough.
		}
		time.Sleep(roundGap)
		select {
		case <-m.life.Done():
			return
		case <-wake:
			all = false
		case <-ticker.C:
			all = true
		}
	}
}

func (m *Meter) takeUrgent() []*account {
	m.mu.Lock()
	accounts := m.urgent
	m.urgent = nil
	m.mu.Unlock()
	for _, a := range accounts {
		a.mu.Lock()
		a.urgent = false
		a.mu.Unlock()
	}
	return accounts
}

// runRound reports whether the ledger answered.
func (m *Meter) runRound(accounts []*account) bool {
	defer func() { close(*m.round.Swap(new(make(chan struct{})))) }()
	ctx, cancel := context.WithTimeout(m.life, m.o.Patience)
	defer cancel()
	known, err := m.lease(ctx, accounts, m.o.LeaseTTL)
	switch {
	case m.life.Err() != nil:
	case err != nil && !m.local.Swap(true):
		m.o.Log.Warn("quotas can't be shared, so this node applies its own share of each", "nodes", m.nodes.Load(), "error", err)
	case err == nil && m.local.Swap(false):
		m.o.Log.Info("quotas are shared again")
	}
	if err == nil && !known {
		// The ledger may have lost everything. Even an idle account has CPU time to report.
		for _, found := range m.accounts.Range {
			a := found.(*account)
			a.mu.Lock()
			a.touches++
			m.hurryLocked(a)
			a.mu.Unlock()
		}
	}
	return err == nil
}

// awake lists the accounts that hold slices or have something to report. It forgets those that were last used before today.
func (m *Meter) awake() (accounts []*account) {
	today := cpu.window(m.o.wall())
	for _, found := range m.accounts.Range {
		a := found.(*account)
		a.mu.Lock()
		if a.reported != a.touches {
			accounts = append(accounts, a)
		} else if a.counters[cpu].window < today {
			a.forgotten = true
			m.accounts.Delete(a.owner)
		}
		a.mu.Unlock()
	}
	return accounts
}

// asked is what one account put into a lease.
type asked struct {
	*account
	ledger.Account
	which            []*counter
	changes, touches int64
	resting          bool
}

// lease reports the accounts' use, and takes their new slices. With no ttl it gives them all back.
func (m *Meter) lease(ctx context.Context, accounts []*account, ttl time.Duration) (known bool, err error) {
	m.seq++
	lease, sent, wall := ledger.Lease{Holder: m.holder, Seq: m.seq, TTL: ttl}, time.Now(), m.o.wall()
	var asks []asked
	seen := map[*account]bool{}
	for _, a := range accounts {
		if !seen[a] {
			ask := a.ask(wall, ttl > 0)
			seen[a], asks, lease.Accounts = true, append(asks, ask), append(lease.Accounts, ask.Account)
		}
	}
	leased, err := m.ledger.Lease(ctx, lease)
	if err != nil {
		return false, err
	}
	m.nodes.Store(int64(max(leased.Holders, 1)))
	for i, ask := range asks {
		m.answer(ask, leased.Grants[i], sent)
	}
	return leased.Known, nil
}

func (a *account) ask(wall time.Time, staying bool) asked {
	a.mu.Lock()
	defer a.mu.Unlock()
	ask := asked{account: a, Account: ledger.Account{Name: a.owner}, changes: a.changes, touches: a.touches}
	ask.resting = !staying || !a.busyLocked() && (a.limits == [kinds]int64{} || time.Since(a.touched) > idleAfter)
	for k := range kinds {
		c := a.counterLocked(k, wall)
		if a.ahead[k] == nil && a.limits[k] > 0 && k.period() > 0 && c.left(wall) < leaseAhead {
			a.ahead[k] = &counter{kind: k, window: c.window + 1}
		}
		for _, c := range [...]*counter{c, a.ahead[k]} {
			if c != nil && (c.claimed || c.used > 0 || a.limits[k] > 0) {
				ask.which, ask.Claims = append(ask.which, c), append(ask.Claims, c.claim(a.limits[k], wall, !ask.resting))
			}
		}
	}
	return ask
}

func (m *Meter) answer(ask asked, grants []ledger.Grant, sent time.Time) {
	a := ask.account
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.changes != ask.changes {
		m.hurryLocked(a) // The slices are of the old quotas.
		return
	}
	if ask.resting {
		a.reported = ask.touches
	}
	for i, c := range ask.which {
		c.granted(ask.Claims[i], grants[i], sent, m.o.LeaseTTL)
		if c.Recalled && c.Held > ask.Claims[i].Need {
			c.lean = time.Now().Add(leanFor) // The recall itself was missed.
			m.hurryLocked(a)
		}
	}
}
