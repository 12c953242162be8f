package gateway

import (
	"hash/maphash"
	"net"
	"net/netip"
	"sync"
	"time"
)

// buckets bounds a throttle's memory, and the rate of all clients together.
const buckets = 1024

// bucket allows a burst of events, and then one each interval. It is the time
// at which its whole burst is there again.
type bucket struct{ full time.Time }

// pace is a bucket's size, and how fast it fills.
type pace struct {
	burst    int
	interval time.Duration
}

// wait is zero if an event is allowed now.
func (b *bucket) wait(p pace, now time.Time) time.Duration {
	return max(b.full.Sub(now.Add(time.Duration(p.burst-1)*p.interval)), 0)
}

func (b *bucket) take(p pace, now time.Time) {
	if b.full.Before(now) {
		b.full = now
	}
	b.full = b.full.Add(p.interval)
}

// guessPace is slow enough to save any key of 16 characters, and ends a
// lockout a second after the last wrong key.
var guessPace = pace{burst: 20, interval: time.Second}

// throttle bounds the wrong keys of each client. Clients are hashed to buckets
// under a secret seed, so none can choose whose it shares.
type throttle struct {
	seed maphash.Seed
	now  func() time.Time

	mu      sync.Mutex
	buckets [buckets]bucket
}

func newThrottle() *throttle { return &throttle{seed: maphash.MakeSeed(), now: time.Now} }

// try counts a guess against its client if it was wrong. If wait isn't zero the
// client has guessed too often, and must not learn whether this one was right.
func (t *throttle) try(client net.Addr, right bool) (wait time.Duration) {
	b := &t.buckets[maphash.Comparable(t.seed, network(client))%buckets]
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.now()
	if wait = b.wait(guessPace, now); wait == 0 && !right {
		b.take(guessPace, now)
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
