package cluster

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// Peer is another node, as it last described itself. It doesn't change.
type Peer struct {
	record record
	// until is when it counts as dead, unless it is heard of again.
	until time.Time
	link  *link
}

// Name is the peer's Options.Node.
func (p *Peer) Name() string { return p.record.Node }

// Zone is the peer's Options.Zone.
func (p *Peer) Zone() api.Zone { return p.record.Zone }

// Draining reports whether it has stopped taking runs.
func (p *Peer) Draining() bool { return p.record.Draining }

// Offer is what it has besides its rungs.
func (p *Peer) Offer() Offer { return p.record.Offer }

// Rung is the state of one of its rungs.
func (p *Peer) Rung(name api.Tier) tiers.Status { return p.record.Rungs[name] }

// Peers are the other live nodes, by name, from memory. Don't change the slice. A nil Cluster has none.
func (c *Cluster) Peers() []*Peer {
	if c == nil {
		return nil
	}
	return *c.peers.Load()
}

// see takes in the answer of exchange.lua. A peer that is missing from it stays
// until its time is up, since Redis may have come back empty. The time that
// Redis was away doesn't count.
func (c *Cluster) see(live []string) {
	now := time.Now()
	known := map[string]*Peer{}
	for _, p := range c.Peers() {
		if c.cutOff.Load() {
			p = &Peer{record: p.record, until: now.Add(c.silence), link: p.link}
		}
		known[p.record.Instance] = p
	}
	for pair := range slices.Chunk(live, 2) {
		rec, ok := c.read(pair[0])
		if !ok || rec.Instance == c.self.Instance {
			continue
		}
		left, _ := strconv.ParseInt(pair[len(pair)-1], 10, 64)
		p := &Peer{record: rec, until: now.Add(time.Duration(left) * time.Millisecond)}
		if before := known[rec.Instance]; before != nil {
			p.link = before.link
		} else {
			p.link = c.newLink(&rec)
		}
		known[rec.Instance] = p
	}

	all := slices.SortedFunc(maps.Values(known), func(a, b *Peer) int {
		return cmp.Or(cmp.Compare(a.Name(), b.Name()), cmp.Compare(a.record.Instance, b.record.Instance))
	})
	var peers []*Peer
	for _, p := range all {
		if p.record.Left || !now.Before(p.until) || c.restarted(p, all, now) {
			p.link.transport.CloseIdleConnections()
		} else {
			peers = append(peers, p)
		}
	}
	c.logChanges(*c.peers.Swap(&peers), peers)
}

// restarted reports whether p has fallen silent while another node goes by its name.
func (c *Cluster) restarted(p *Peer, all []*Peer, now time.Time) bool {
	overdue := p.until.Add(c.silence / 4)
	return p.Name() == c.self.Node && overdue.Before(now.Add(c.silence)) ||
		slices.ContainsFunc(all, func(other *Peer) bool {
			return other.Name() == p.Name() && !other.record.Left && overdue.Before(other.until)
		})
}

func (c *Cluster) read(sealed string) (rec record, ok bool) {
	data, ok := c.keys.open([]byte(sealed))
	if !ok {
		c.warnOnce("Redis holds a node's record that wasn't made with this RUNG_CLUSTER_KEY, and it is ignored; give every node the same key")
		return rec, false
	}
	if json.Unmarshal(data, &rec) != nil || rec.Format != format {
		c.warnOnce("a node runs a version of Rung that this one can't work with, and is ignored; upgrade them all")
		return rec, false
	}
	return rec, true
}

func (c *Cluster) warnOnce(message string) {
	if !c.warned[message] {
		c.warned[message] = true
		c.log.Warn(message)
	}
}

func (c *Cluster) logChanges(before, after []*Peer) {
	report := func(message string, these, notIn []*Peer) {
		for _, p := range these {
			if !slices.ContainsFunc(notIn, func(other *Peer) bool { return other.link == p.link }) {
				c.log.Info(message, "peer", p.Name(), "zone", p.Zone(), "url", p.record.URL)
			}
		}
	}
	report("a peer has gone", before, after)
	report("a peer has come", after, before)
}
