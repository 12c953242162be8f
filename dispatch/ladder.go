package dispatch

import (
	"cmp"
	"runtime"
	"slices"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cluster"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool"
)

// ladder is the rungs of this node and its peers, and the operator's rules for zones and stand-ins.
type ladder struct {
	rungs            map[api.Tier]*rung
	gvisorForMicroVM bool
	zone             api.Zone
	zoning           func() bool
	offer            cluster.Offer
	// cluster is nil on a single node.
	cluster *cluster.Cluster
}

// rung is one of this node's.
type rung struct {
	tiers.Tier
	demand warmpool.Rate
}

// terms are what a run asks of any rung.
type terms struct {
	pinned bool
	// zone is "" while zoning is off.
	zone api.Zone
	// session asks for a node that holds sessions, and secrets for one with the secrets key.
	session, secrets bool
}

func (t terms) metBy(o cluster.Offer) bool {
	return (!t.session || o.Home != "") && (!t.secrets || o.Secrets)
}

func (t terms) allow(zone api.Zone) bool { return t.zone == "" || t.zone == zone }

// step is an available rung, taken for itself or in another's place, and the nodes that have it.
type step struct {
	name    api.Tier
	standIn api.StandIn
	// local is nil if this node can't serve, and then there is a peer.
	local *rung
	peers []*cluster.Peer
	// room is false if runs are already waiting for it everywhere.
	room bool
}

func newLadder(o Options) ladder {
	l := ladder{
		rungs: map[api.Tier]*rung{}, gvisorForMicroVM: o.GVisorForMicroVM,
		zone: cmp.Or(o.Zone, api.ZonePublic), zoning: o.Zoning, cluster: o.Cluster,
	}
	l.offer.Secrets, l.offer.Cores = o.Vault != nil, runtime.GOMAXPROCS(0)
	if o.Sessions != nil && o.Tenants != nil {
		l.offer.Home = o.Sessions.Home()
	}
	for _, tier := range o.Tiers {
		l.rungs[tier.Name()] = &rung{Tier: tier}
	}
	return l
}

// zoneFor is the zone that a run of this reach must stay in, or "" for any.
func (l ladder) zoneFor(reach api.Reach) api.Zone {
	switch {
	case l.zoning == nil || !l.zoning():
		return ""
	case reach == api.ReachNone || reach == api.ReachPublic:
		return api.ZonePublic
	}
	return api.ZonePrivate
}

func (l ladder) status(name api.Tier) tiers.Status {
	if tier, ok := l.rungs[name]; ok {
		return tier.Status()
	}
	return tiers.Status{Lacking: true, TierStatus: api.TierStatus{Reason: "it isn't configured; add it to RUNG_TIERS"}}
}

// step finds what serves for a rung now. gVisor never stands in for a pinned one.
func (l ladder) step(name api.Tier, t terms) (step, bool) {
	if s, ok := l.find(step{name: name}, t); ok || name != api.MicroVM || l.realMicroVMs() {
		return s, ok
	}
	if s, ok := l.find(step{name: name, standIn: api.StandInEmulated}, t); ok || !l.gvisorForMicroVM || t.pinned {
		return s, ok
	}
	return l.find(step{name: api.GVisor, standIn: api.StandInGVisor}, t)
}

// find fills in the nodes that can serve as s. Wasm stays on this node if it can.
func (l ladder) find(s step, t terms) (step, bool) {
	forMicroVM := s.standIn == api.StandInGVisor
	if status := l.status(s.name); t.allow(l.zone) && t.metBy(l.offer) && status.Available && (status.StandIn == s.standIn || forMicroVM && l.canStandIn()) {
		s.local, s.room = l.rungs[s.name], status.Queued == 0
		if s.name == api.Wasm {
			return s, true
		}
	}
	for _, p := range l.cluster.Peers() {
		status := p.Rung(s.name)
		if forMicroVM {
			status.StandIn = p.Rung(api.MicroVM).StandIn
		}
		if t.allow(p.Zone()) && t.metBy(p.Offer()) && !p.Draining() && status.Available && status.StandIn == s.standIn {
			s.peers, s.room = append(s.peers, p), s.room || status.Queued == 0
		}
	}
	return s, s.local != nil || len(s.peers) > 0
}

// realMicroVMs reports whether any node has them or may soon, whatever its zone or state.
func (l ladder) realMicroVMs() bool {
	return l.anyMicroVMs(func(status tiers.Status) bool { return !status.Lacking && status.StandIn == "" })
}

// anyMicroVMs reports whether that rung is so on this node or a peer.
func (l ladder) anyMicroVMs(so func(tiers.Status) bool) bool {
	return so(l.status(api.MicroVM)) || slices.ContainsFunc(l.cluster.Peers(), func(p *cluster.Peer) bool { return so(p.Rung(api.MicroVM)) })
}

// canStandIn reports whether this node's gVisor may serve for microVMs, were there none.
func (l ladder) canStandIn() bool {
	gvisor := l.status(api.GVisor)
	return l.gvisorForMicroVM && l.status(api.MicroVM).Lacking && gvisor.Available && len(gvisor.Unenforced) == 0
}
