package dispatch

import (
	"context"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cluster"
	"github.com/rung/rung/tiers"
)

// Explain says where Run would start a request now, and runs nothing. It claims
// no lease, so among several nodes it names only the likeliest.
func (d *Dispatcher) Explain(req Request) (*api.Explanation, error) {
	if req.Body.Session != "" {
		got, err := d.deliver(context.Background(), req.Caller, cellErrand(opExplain, req))
		if err != nil {
			return nil, err
		}
		return &api.Explanation{Tier: got.Session.Tier, Route: got.Session.Route}, nil
	}
	r := &run{Dispatcher: d}
	if err := r.admit(req); err != nil {
		return nil, err
	}
	s, ok := r.first(r.rungs)
	if climb, known := r.recall(); known {
		if higher, taken := r.shortcut(climb); taken {
			s, ok, r.why = higher, true, climb.reason()
		}
	}
	if !ok {
		r.because(r.unavailable().Message)
		return &api.Explanation{Route: r.route}, nil
	}
	likely := &seat{step: s}
	if len(s.peers) > 0 {
		likely.peer = d.ladder.order(s)[0]
	}
	r.settle(likely)
	return &api.Explanation{Tier: s.name, Route: r.route}, nil
}

// Capacity reports every rung of every live node, those that aren't configured too.
func (d *Dispatcher) Capacity() api.Capacity {
	own := api.Node{ID: d.node, Zone: d.ladder.zone, Tiers: map[api.Tier]api.TierStatus{}}
	own.Draining = d.ladder.cluster != nil && d.ladder.cluster.Draining()
	for name, status := range d.ladder.report() {
		own.Tiers[name] = status.TierStatus
	}
	nodes := []api.Node{own}
	for _, p := range d.ladder.cluster.Peers() {
		nodes = append(nodes, nodeOf(p))
	}
	return api.Capacity{Nodes: nodes}
}

// SessionCounts counts the sessions that this node holds.
func (d *Dispatcher) SessionCounts() (running, paused int) {
	for _, s := range d.list(nil, "").Sessions {
		if s.State == api.SessionRunning {
			running++
		} else {
			paused++
		}
	}
	return running, paused
}

func nodeOf(p *cluster.Peer) api.Node {
	node := api.Node{ID: p.Name(), Zone: p.Zone(), Draining: p.Draining(), Tiers: map[api.Tier]api.TierStatus{}}
	for _, name := range api.Ladder() {
		node.Tiers[name] = p.Rung(name).TierStatus
	}
	return node
}

// report is the state of this node's rungs.
func (l ladder) report() map[api.Tier]tiers.Status {
	report := map[api.Tier]tiers.Status{}
	for _, name := range api.Ladder() {
		status := l.status(name)
		if rung := l.rungs[name]; rung != nil {
			status.DemandPerSecond = rung.demand.PerSecond()
		}
		if name == api.MicroVM && l.canStandIn() && !l.realMicroVMs() {
			status.StandIn = api.StandInGVisor
		}
		report[name] = status
	}
	return report
}
