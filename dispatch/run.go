package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cluster"
	"github.com/rung/rung/egress"
	"github.com/rung/rung/tiers"
)

// run is one request on its way.
type run struct {
	*Dispatcher

	// body has the key's defaults filled in.
	body     api.RunRequest
	program  *tiers.Program
	spec     tiers.Spec
	route    api.Route
	pin      api.Tier
	override bool
	terms    terms
	// handoff is the request as a peer would get it.
	handoff cluster.Handoff
	tenant  string
	// supplies is nil if it asks for none. secrets names those that it has.
	supplies *supplies
	secrets  []string
	// gate is its way out, if it has one on this node.
	gate *egress.Gate
	// order is nil if it asks for no packages.
	order *order
	relay *relay
	// turn is nil unless the run is one of a batch.
	turn *turn

	// rungs are those that may and could run it, lowest first. There is always one.
	rungs []api.Tier
	// need is what it takes that Wasm lacks, if that is known.
	need string
	// why completes "the rung is chosen: …", unless it is simply the lowest.
	why    string
	tier   api.Tier
	queued time.Duration
	// attempts are what the tenant is charged for.
	attempts []api.Attempt
}

func (r *run) do(ctx context.Context, req Request) (*api.RunReply, error) {
	if req.Body.Session != "" {
		return r.inSession(ctx, req)
	}
	if err := r.admit(req); err != nil {
		return nil, err
	}
	return r.carry(ctx, req)
}

// carry takes a run that was admitted to its end.
func (r *run) carry(ctx context.Context, req Request) (*api.RunReply, error) {
	s, err := r.start(ctx)
	if err != nil {
		return nil, err
	}
	var reply *api.RunReply
	if s.name == api.Wasm {
		reply, err = r.tryWasm(ctx, s, req.Graded)
	} else {
		reply, err = r.finish(ctx, s)
	}
	if err != nil {
		return nil, err
	}
	r.route.Reasons = append(r.route.Reasons, reply.Route.Reasons...) // A peer may say why it cancelled.
	reply.ID, reply.Tier, reply.Route, reply.Usage.QueueMS = req.ID, r.tier, r.route, milliseconds(r.queued)
	return reply, nil
}

// acquire takes a sandbox on the lowest rung that is available.
func (r *run) acquire(ctx context.Context) (got *seat, err error) {
	defer r.countQueueing(time.Now())
	if r.turn != nil {
		return r.acquireInTurn(ctx)
	}
	err = r.onLowest(ctx, func(s step) (err error) {
		got, err = r.take(ctx, s, r.spec.Limits.QueueTimeout())
		return err
	})
	return got, err
}

// onLowest tries the rungs from the lowest up, until one is available. A full rung is waited for, and never passed over.
func (r *run) onLowest(ctx context.Context, try func(step) error) error {
	var refusal error
	for _, name := range r.rungs {
		if err := ctx.Err(); err != nil {
			return err
		}
		s, ok := r.ladder.step(name, r.terms)
		if !ok {
			continue
		}
		err := try(s)
		if err == nil {
			return nil
		}
		if api.CodeOf(err) != api.CodeTierUnavailable {
			return fault(s, err)
		}
		refusal = cmp.Or(refusal, err)
	}
	if e, ok := errors.AsType[*api.Error](refusal); ok {
		if r.need != "" {
			return api.Errorf(e.Code, "the program needs %s, but %s", r.need, e.Message)
		}
		return e
	}
	return r.unavailable()
}

func (r *run) countQueueing(since time.Time) { r.queued += time.Since(since) }

// finish runs the program on a rung that it won't leave.
func (r *run) finish(ctx context.Context, s *seat) (*api.RunReply, error) {
	r.settle(s)
	r.relay.discard()
	r.announce()
	reply, err := r.exec(ctx, s)
	if need, ok := errors.AsType[*tiers.NeedError](err); ok {
		return nil, api.Errorf(api.CodeTierUnsuitable, "the program needs %s, which the %s rung lacks; do without it", need.Need, r.tier)
	}
	return reply, err
}

// exec runs the program, and gives the seat up.
func (r *run) exec(ctx context.Context, s *seat) (*api.RunReply, error) {
	began := time.Now()
	reply, err := s.Run(ctx, r.relay.sink())
	r.charge(s.name, reply, time.Since(began))
	if err != nil {
		return nil, fault(s.step, err)
	}
	r.route.Warm, r.route.Runtime = reply.Route.Warm, reply.Route.Runtime
	return reply, nil
}

// fault names the rung in an error, unless that is a refusal.
func fault(s step, err error) error {
	if api.CodeOf(err) != "" {
		return err
	}
	return fmt.Errorf("the %s rung: %w", s.name, err)
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
