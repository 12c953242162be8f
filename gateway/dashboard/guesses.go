package dashboard

import (
	"maps"
	"net/netip"
	"sync"
	"time"
)

const (
	// An address may send freeGuesses wrong keys at once, and then one each guessEvery.
	freeGuesses = 5
	guessEvery  = 12 * time.Second
	// Addresses beyond maxGuessers share one allowance.
	maxGuessers = 4096
)

// guesses limits wrong keys by address. Its zero value is ready for use.
type guesses struct {
	mu sync.Mutex
	// forgiven is when each address has its whole allowance back.
	forgiven map[netip.Prefix]time.Time
}

// try notes an attempt. If the address has none left, it returns how long to
// wait, for the right key too: otherwise the limit would slow no guessing.
func (g *guesses) try(client netip.Addr, right bool, now time.Time) (wait time.Duration) {
	client = client.Unmap()
	// One IPv6 host commonly has a whole /64.
	who, _ := client.Prefix(min(client.BitLen(), 64))
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.forgiven == nil {
		g.forgiven = map[netip.Prefix]time.Time{}
	}
	if len(g.forgiven) >= maxGuessers {
		maps.DeleteFunc(g.forgiven, func(_ netip.Prefix, at time.Time) bool { return !at.After(now) })
	}
	if _, known := g.forgiven[who]; !known && len(g.forgiven) >= maxGuessers {
		who = netip.Prefix{}
	}
	debt := max(g.forgiven[who].Sub(now), 0)
	if wait := debt - (freeGuesses-1)*guessEvery; wait > 0 {
		return wait
	}
	if !right {
		g.forgiven[who] = now.Add(debt + guessEvery)
	}
	return 0
}
