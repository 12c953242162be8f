package cluster

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool"
	"github.com/rung/rung/warmpool/lease"
)

// Load is the share of a rung's slots that runs hold or wait for. From 1 up, another must wait.
func Load(status tiers.Status) float64 {
	if status.Slots == 0 {
		return float64(status.Queued) + float64(status.Busy)/float64(status.Busy+1)
	}
	return float64(status.Busy+status.Queued) / float64(status.Slots)
}

// Load is that of the peer's rung, allowing for runs sent since its report.
func (p *Peer) Load(tier api.Tier) float64 {
	status := p.Rung(tier)
	status.Busy = max(status.Busy, int(p.link.runs.Load())-status.Queued)
	return Load(status)
}

// Rank orders peers for a run on a rung, the least loaded first. Those that
// failed a call of late are apart, as a last resort.
func (c *Cluster) Rank(peers []*Peer, tier api.Tier) (sound, suspect []*Peer) {
	load := make(map[*Peer]float64, len(peers))
	for _, i := range rand.Perm(len(peers)) {
		p := peers[i]
		if load[p] = p.Load(tier); p.link.failedWithin(c.silence) {
			suspect = append(suspect, p)
		} else {
			sound = append(sound, p)
		}
	}
	slices.SortStableFunc(sound, func(a, b *Peer) int { return cmp.Compare(load[a], load[b]) })
	return sound, suspect
}

// Claim leases a warm sandbox from the first of the peers that has one. It gives
// nil if none has, or if Redis is slow to say: a lease only saves time.
func (c *Cluster) Claim(ctx context.Context, peers []*Peer, kind warmpool.Kind) (owner *Peer, id string) {
	if len(peers) == 0 || c.cutOff.Load() {
		return nil, ""
	}
	owners := make([]string, len(peers))
	for i, p := range peers {
		owners[i] = p.record.Instance
	}
	ctx, cancel := context.WithTimeout(ctx, c.silence/40)
	defer cancel()
	got, err := lease.NewClaim(kind, owners, c.silence/2).Take(ctx, c.redis)
	if err != nil {
		return nil, ""
	}
	return peers[slices.Index(owners, got.Owner)], got.ID
}
