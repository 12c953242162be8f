package dispatch

import (
	"context"
	"slices"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cluster"
	"github.com/rung/rung/tenants"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool"
)

// host serves the runs and errands that peers hand to this node. The node that took the
// request charges it, audits it and makes it climb.
type host struct {
	*Dispatcher
	callers func(keyID string) (*tenants.Caller, error)
}

// Host is what Options.Cluster is to Serve. callers finds a key in this node's own registry.
func (d *Dispatcher) Host(callers func(keyID string) (*tenants.Caller, error)) cluster.Host {
	return host{d, callers}
}

func (h host) Rungs() map[api.Tier]tiers.Status { return h.ladder.report() }

func (h host) Offer() cluster.Offer { return h.ladder.offer }

// Seat judges the request from scratch, and takes a sandbox here or nowhere.
func (h host) Seat(ctx context.Context, handed *cluster.Handoff) (cluster.Seat, error) {
	caller, err := h.callers(handed.KeyID)
	if err != nil {
		return nil, err
	}
	r := &run{Dispatcher: h.Dispatcher}
	if err := r.admit(Request{ID: handed.ID, Caller: caller, Pin: handed.Pin, Body: handed.Body}); err != nil {
		return nil, err
	}
	s, err := r.agree(handed.Tier, handed.StandIn)
	if err != nil {
		return nil, err
	}
	if handed.Lease != "" && (!h.ladder.cluster.Redeem(warmpool.KindOf(s.name, r.spec), handed.Lease) || !s.local.ready(r.spec)) {
		return nil, api.Errorf(api.CodeTierUnavailable, "node %s no longer has the sandbox that was leased", h.node)
	}
	got, err := r.takeLocal(ctx, s, min(handed.Patience, r.spec.Limits.QueueTimeout()))
	if err != nil {
		return nil, fault(s, err)
	}
	return guestSeat{got.Seat, caller, h.Dispatcher}, nil
}

// agree finds the step that a peer asks for, if this node's own policy leads there too.
func (r *run) agree(tier api.Tier, standIn api.StandIn) (step, error) {
	name := askedFor(tier, standIn)
	if !slices.Contains(r.rungs, name) {
		return step{}, api.Errorf(api.CodeTierNotAllowed,
			"node %s allows this run only on %q, and was asked for %.40q; if its key or tenant has just changed, try again", r.node, r.rungs, name)
	}
	if !r.terms.allow(r.ladder.zone) {
		return step{}, api.Errorf(api.CodeTierUnavailable, "zoning is on, and node %s isn't %s; try again", r.node, r.terms.zone)
	}
	s, ok := r.ladder.step(name, r.terms)
	if !ok || s.local == nil || s.name != tier || s.standIn != standIn {
		return step{}, api.Errorf(api.CodeTierUnavailable, "node %s can't offer the %s rung now: %s", r.node, name, reasonOf(r.ladder.status(name)))
	}
	return s, nil
}

// askedFor is the rung that policy must allow for a run to be on this one.
func askedFor(tier api.Tier, standIn api.StandIn) api.Tier {
	if standIn == api.StandInGVisor {
		return api.MicroVM
	}
	return tier
}

// guestSeat stops a peer's run when this node learns that its key is revoked, as the peer may not.
type guestSeat struct {
	cluster.Seat
	caller *tenants.Caller
	node   *Dispatcher
}

func (s guestSeat) Run(ctx context.Context, emit func(api.Event)) (*api.RunReply, error) {
	ctx, release := s.caller.Bind(ctx)
	defer release()
	reply, err := s.Seat.Run(ctx, emit)
	if err == nil {
		s.node.noteRevocation(ctx, reply)
	}
	return reply, err
}
