package ledger

import (
	"context"
	"maps"
	"sync"
	"time"
)

// slice is one holder's part of one counter. Only what outlasts a lease is stored.
type slice struct {
	Keep  int64     `json:"keep"`
	Until time.Time `json:"until"`

	seq, used, held int64
	short           bool
	at, lapses      time.Time
}

// counters holds an account's slices, by counter and then holder.
type counters map[string]map[string]slice

// book is the embedded ledger's slices, in memory. It follows the same rules as lease.lua.
type book struct {
	mu       sync.Mutex
	accounts map[string]counters
	// changed names the accounts that differ from the file.
	changed  map[string]bool
	holders  map[string]time.Time
	watchers map[*func(holder, account, counter string)]bool
}

// Lease implements Ledger. It never touches the disk.
func (b *book) Lease(ctx context.Context, lease Lease) (Leased, error) {
	if err := ctx.Err(); err != nil {
		return Leased{}, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(b.holders, func(_ string, lapses time.Time) bool { return !now.Before(lapses) })
	_, known := b.holders[lease.Holder]
	if lease.Seq > 0 {
		b.holders[lease.Holder] = now.Add(lease.TTL)
	}
	leased := Leased{Holders: len(b.holders), Known: known, Grants: make([][]Grant, len(lease.Accounts))}
	for i, account := range lease.Accounts {
		b.accounts[account.Name].sweep(now)
		for _, claim := range account.Claims {
			leased.Grants[i] = append(leased.Grants[i], b.grantLocked(&lease, account.Name, claim, now))
		}
	}
	return leased, nil
}

func (b *book) grantLocked(lease *Lease, account string, claim Claim, now time.Time) Grant {
	var grant Grant
	var own slice
	live := false
	for holder, s := range b.accounts[account][claim.Counter] {
		lapsed := !now.Before(s.lapses)
		if lapsed {
			s.used, s.held, s.short = s.Keep, s.Keep, false
		}
		if holder == lease.Holder {
			own = s
			continue
		}
		grant.OthersUsed += s.used
		grant.OthersHeld += s.held
		grant.Recalled = grant.Recalled || s.short
		if s.held > 0 && !lapsed {
			live, grant.Age = true, max(grant.Age, now.Sub(s.at))
		}
	}
	if lease.Seq <= own.seq {
		grant.Held = own.held
		return grant
	}
	grant.Held = max(claim.Used, min(claim.Want, claim.Limit-grant.OthersHeld))
	next := slice{
		Keep: min(claim.Keep, grant.Held), Until: now.Add(claim.Life),
		seq: lease.Seq, used: claim.Used, held: grant.Held, short: grant.Held < claim.Need, at: now, lapses: now.Add(lease.TTL),
	}
	if b.accounts[account] == nil {
		b.accounts[account] = counters{}
	}
	if b.accounts[account][claim.Counter] == nil {
		b.accounts[account][claim.Counter] = map[string]slice{}
	}
	b.accounts[account][claim.Counter][lease.Holder] = next
	if next.Keep != own.Keep {
		b.changed[account] = true
	}
	if next.short && live {
		for recall := range b.watchers {
			(*recall)(lease.Holder, account, claim.Counter)
		}
	}
	return grant
}

func (c counters) sweep(now time.Time) {
	for name, slices := range c {
		maps.DeleteFunc(slices, func(_ string, s slice) bool { return !now.Before(s.Until) })
		if len(slices) == 0 {
			delete(c, name)
		}
	}
}

// Recalls implements Ledger.
func (b *book) Recalls(ctx context.Context, recall func(holder, account, counter string)) {
	b.mu.Lock()
	b.watchers[&recall] = true
	b.mu.Unlock()
	<-ctx.Done()
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.watchers, &recall)
}
