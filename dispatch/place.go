package dispatch

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cluster"
	"github.com/rung/rung/image/layers"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool"
)

// maxClaims bounds the leases that one run tries. One is lost if its owner used the sandbox first.
const maxClaims = 2

// seat is a sandbox in hand, on this node or on a peer.
type seat struct {
	step
	cluster.Seat
	// peer is nil for this node.
	peer *cluster.Peer
}

// take gets a sandbox of a step within patience: a warm one here, or a warm one
// on a peer, or else any from the node with the most room. No program has begun
// when it returns, so it is free to try one node after another.
func (r *run) take(ctx context.Context, s step, patience time.Duration) (*seat, error) {
	if len(s.peers) == 0 || s.local != nil && s.local.ready(r.spec) {
		return r.takeLocal(ctx, s, patience)
	}
	deadline := time.Now().Add(patience)
	if got := r.takeLeased(ctx, s, deadline); got != nil {
		return got, nil
	}
	var got *seat
	err := r.ladder.onAnyNode(s, deadline, func(peer *cluster.Peer) (err error) {
		if peer == nil {
			got, err = r.takeLocal(ctx, s, time.Until(deadline))
		} else {
			got, err = r.takeRemote(ctx, s, peer, "", time.Until(deadline))
		}
		return err
	})
	return got, err
}

// onAnyNode tries a step's nodes in order, with nil for this one, until one is neither full nor unable.
func (l ladder) onAnyNode(s step, deadline time.Time, try func(*cluster.Peer) error) (refusal error) {
	for _, peer := range l.order(s) {
		err := try(peer)
		switch code := api.CodeOf(err); {
		case code != api.CodeOverloaded && code != api.CodeTierUnavailable && code != api.CodeStoreUnavailable:
			return err
		// A rung that is full anywhere is full, not missing.
		case refusal == nil || code == api.CodeOverloaded:
			refusal = err
		}
		// Time lost on a silent peer is no reason to pass over one with a sandbox ready.
		if api.CodeOf(err) == api.CodeOverloaded && time.Now().After(deadline) {
			break
		}
	}
	return refusal
}

// order lists the nodes of a step as they are to be tried, with nil for this
// one. Only if this one is full do peers go before it.
func (l ladder) order(s step) []*cluster.Peer {
	nodes, suspect := l.cluster.Rank(s.peers, s.name)
	if s.local != nil {
		at := 0
		for load := cluster.Load(s.local.Status()); load >= 1 && at < len(nodes) && nodes[at].Load(s.name) < load; {
			at++
		}
		nodes = slices.Insert(nodes, at, nil)
	}
	return append(nodes, suspect...)
}

func (r *run) takeLeased(ctx context.Context, s step, deadline time.Time) *seat {
	// A warm sandbox is worth less than this node's cache of packages.
	if s.name == api.Wasm || r.order != nil {
		return nil
	}
	for range maxClaims {
		peers, _ := r.ladder.cluster.Rank(s.peers, s.name)
		owner, lease := r.ladder.cluster.Claim(ctx, peers, warmpool.KindOf(s.name, r.spec))
		if owner == nil {
			break
		}
		if got, err := r.takeRemote(ctx, s, owner, lease, time.Until(deadline)); err == nil {
			return got
		}
	}
	return nil
}

func (r *run) takeRemote(ctx context.Context, s step, peer *cluster.Peer, lease string, patience time.Duration) (*seat, error) {
	h := r.handoff
	h.Tier, h.StandIn, h.Lease, h.Patience = s.name, s.standIn, lease, max(patience, time.Millisecond)
	remote, err := r.ladder.cluster.Hand(ctx, peer, &h, r.spec.Limits.Timeout())
	if err != nil {
		return nil, err
	}
	return &seat{step: s, Seat: remote, peer: peer}, nil
}

func (r *run) takeLocal(ctx context.Context, s step, patience time.Duration) (_ *seat, err error) {
	s.local.demand.Note()
	if r.spec.Image != api.DefaultImage {
		deadline := time.Now().Add(patience)
		if err := r.fetchImage(ctx, deadline); err != nil {
			return nil, err
		}
		patience = time.Until(deadline)
	}
	spec := r.spec
	spec.Limits.QueueTimeoutMS = max(patience.Round(time.Millisecond).Milliseconds(), 1)
	local := &localSeat{program: r.program, outputBytes: spec.Limits.OutputBytes}
	var layer *layers.Layer
	if r.order != nil {
		if layer, local.reason, err = r.layer(ctx, r.order, s.name, s.standIn); err != nil {
			return nil, err
		}
		defer layer.Close()
		spec.LayerBytes = layer.Bytes
	}
	local.sandbox, err = s.local.Acquire(ctx, spec)
	if err != nil {
		return nil, err
	}
	if r.supplies != nil {
		if err := r.supply(ctx, local, layer); err != nil {
			local.Release()
			return nil, err
		}
	}
	return &seat{step: s, Seat: local}, nil
}

func (r *run) fetchImage(ctx context.Context, deadline time.Time) error {
	patient, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	err := r.ladder.cluster.Fetch(patient, r.spec.Image)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		waiting := api.Errorf(api.CodeOverloaded, "node %s is still fetching the image %q; try again shortly, or raise limits.queue_timeout_ms", r.node, r.spec.Image)
		waiting.RetryAfter = time.Second
		return waiting
	}
	return err
}

// ready reports whether the rung has a warm sandbox for spec. One that can't say is taken to.
func (r *rung) ready(spec tiers.Spec) bool {
	lender, ok := r.Tier.(warmpool.Lender)
	return !ok || lender.Ready(spec)
}
