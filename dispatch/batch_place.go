package dispatch

import (
	"context"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cluster"
)

const (
	// retryPause follows the refusal of a rung whose queue is full.
	retryPause = 100 * time.Millisecond
	// From heavyMS up, a Wasm run is worth handing to a peer.
	heavyMS = 2
	// A run slept if it lasted napMS, and computed for under 1/napFactor of its time.
	// One that only had to share its core stays well above that.
	napMS, napFactor = 50, 20
)

func (b *batches) lanesOf(name api.Tier) *lanes {
	switch name {
	case api.Wasm:
		return &b.wasm
	case api.GVisor:
		return &b.gvisor
	}
	return &b.microvm
}

// acquireInTurn is acquire for a batch's run, which waits for a full rung however long that takes.
func (r *run) acquireInTurn(ctx context.Context) (got *seat, err error) {
	err = r.onLowest(ctx, func(s step) (err error) {
		got, err = r.takeInTurn(ctx, s)
		return err
	})
	return got, err
}

// spareInTurn is spare for a batch's run.
func (r *run) spareInTurn(ctx context.Context, s step, patience time.Duration) *seat {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	got, _ := r.takeInTurn(ctx, s)
	return got
}

// takeInTurn waits for a lane, and keeps it until it has a sandbox. So a full rung holds the whole line back.
func (r *run) takeInTurn(ctx context.Context, s step) (got *seat, err error) {
	held := &laneSeat{lanes: r.batches.lanesOf(s.name), line: r.turn.lines[s.name]}
	if held.lane, err = r.awaitLane(ctx, s, held); err != nil {
		return nil, err
	}
	defer func() {
		if got == nil {
			held.lanes.leave(held.lane, false)
		}
	}()
	for {
		if err := r.stillAllowed(ctx, s); err != nil {
			return nil, err
		}
		if got, err = r.takeAt(ctx, s, held.lane.peer); err == nil {
			held.Seat, got.Seat = got.Seat, held
			return got, nil
		} else if api.CodeOf(err) != api.CodeOverloaded {
			return nil, err
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// takeAt takes a sandbox on a peer, or with nil on this node. Failing that, it tries those that are alive by then.
func (r *run) takeAt(ctx context.Context, s step, peer *cluster.Peer) (got *seat, err error) {
	patience := r.spec.Limits.QueueTimeout()
	if peer == nil {
		got, err = r.takeLocal(ctx, s, patience)
	} else {
		got, err = r.takeRemote(ctx, s, peer, "", patience)
	}
	if code := api.CodeOf(err); code != api.CodeOverloaded && code != api.CodeTierUnavailable && code != api.CodeStoreUnavailable {
		return got, err
	}
	if now, ok := r.ladder.find(step{name: s.name, standIn: s.standIn}, r.terms); ok && (peer != nil || len(now.peers) > 0) {
		return r.take(ctx, now, patience)
	}
	return nil, err
}

func (r *run) awaitLane(ctx context.Context, s step, held *laneSeat) (lane, error) {
	t, l := r.turn, held.line
	expected := t.from == l
	if !expected {
		t.pass()
	}
	if err := l.front.enter(ctx); err != nil {
		return lane{}, err
	}
	defer l.front.leave()
	defer t.pass()
	// Its line saw to this for a run that was expected. Without it, those that climbed would pile their replies up.
	if !expected {
		if err := t.reporting.pass(ctx); err != nil {
			return lane{}, err
		}
	}
	return held.lanes.enter(ctx, &l.share, r.venues(s, l.heavy.Load()))
}

// venues lists a step's nodes, with this one first.
func (r *run) venues(s step, heavy bool) (venues []venue) {
	peers := s.peers
	if s.local != nil {
		venues = append(venues, newVenue(nil, r.ladder.offer.Cores, s.local.Status().Slots))
		// A single run on Wasm never leaves a node that has it.
		if s.name == api.Wasm && heavy {
			others := r.ladder
			others.rungs = nil
			elsewhere, _ := others.find(step{name: api.Wasm}, r.terms)
			peers = elsewhere.peers
		}
	}
	if len(peers) == 0 {
		return venues
	}
	sound, suspect := r.ladder.cluster.Rank(peers, s.name)
	if len(venues)+len(sound) == 0 {
		sound = suspect
	}
	for _, p := range sound {
		venues = append(venues, newVenue(p, p.Offer().Cores, p.Rung(s.name).Slots))
	}
	return venues
}

// laneSeat gives its lane up with its sandbox.
type laneSeat struct {
	cluster.Seat
	lanes *lanes
	lane  lane
	line  *line
}

func (s *laneSeat) Release() {
	s.Seat.Release()
	s.lanes.leave(s.lane, false)
}

func (s *laneSeat) Run(ctx context.Context, emit func(api.Event)) (*api.RunReply, error) {
	var used api.Usage
	defer func() {
		s.line.heavy.Store(used.RunMS >= heavyMS)
		// No CPU time at all means that the rung couldn't tell.
		s.lanes.leave(s.lane, used.RunMS >= napMS && used.CPUMS > 0 && used.CPUMS < used.RunMS/napFactor)
	}()
	reply, err := s.Seat.Run(ctx, emit)
	if err == nil {
		used = reply.Usage
	}
	return reply, err
}
