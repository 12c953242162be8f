// Package throttle bounds how often something may happen.
package throttle

import (
	"maps"
	"net"
	"net/netip"
	"sync"
	"time"
)

// Pace allows a burst of events, and then one each interval.
type Pace struct {
	Burst    int
	Interval time.Duration
}

// Bucket holds one party to a Pace. Its zero value has the whole burst.
type Bucket struct {
	// Full is when the whole burst is there again.
	Full time.Time
}

// Wait is zero if an event is allowed now.
func (b Bucket) Wait(p Pace, now time.Time) time.Duration {
	return max(b.Full.Sub(now.Add(time.Duration(p.Burst-1)*p.Interval)), 0)
}

// Take counts an event.
func (b *Bucket) Take(p Pace, now time.Time) {
	if b.Full.Before(now) {
		b.Full = now
	}
	b.Full = b.Full.Add(p.Interval)
}

// Addresses beyond maxGuessers share one bucket.
const maxGuessers = 4096

// Guesses bounds the wrong keys of each client. Its zero value is ready for use.
type Guesses struct {
	mu      sync.Mutex
	buckets map[netip.Prefix]Bucket
}

// Try counts a guess against its client if it was wrong. If wait isn't zero the
// client has guessed too often, and must not learn whether this one was right.
func (g *Guesses) Try(p Pace, client net.Addr, right bool, now time.Time) (wait time.Duration) {
	who := network(client)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.buckets == nil {
		g.buckets = map[netip.Prefix]Bucket{}
	}
	if _, known := g.buckets[who]; !known && len(g.buckets) >= maxGuessers {
		if maps.DeleteFunc(g.buckets, func(_ netip.Prefix, b Bucket) bool { return !b.Full.After(now) }); len(g.buckets) >= maxGuessers {
			who = netip.Prefix{}
		}
	}
	b := g.buckets[who]
	if wait = b.Wait(p, now); wait == 0 && !right {
		b.Take(p, now)
		g.buckets[who] = b
	}
	return wait
}

// network is an IPv4 address, or the /64 that one IPv6 client has to itself.
func network(client net.Addr) netip.Prefix {
	tcp, ok := client.(*net.TCPAddr)
	if !ok {
		return netip.Prefix{}
	}
	ip := tcp.AddrPort().Addr().Unmap()
	prefix, _ := ip.Prefix(min(ip.BitLen(), 64))
	return prefix
}
