package dispatch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// stallFactor tells a slow program from a stalled host. A climb over budget is
// remembered only if the higher rung, too, took at least 1/stallFactor of the budget.
const stallFactor = 10

// start takes the first sandbox. A program that climbed before skips Wasm, where it can.
func (r *run) start(ctx context.Context) (*seat, error) {
	climb, ok := r.recall()
	if !ok {
		return r.acquire(ctx)
	}
	s, ok := r.shortcut(climb)
	switch {
	case !ok:
	case climb.need != "":
		r.rungs, r.need, r.why = r.rungs[1:], climb.need, climb.reason()
		return r.acquire(ctx)
	default:
		// Wasm can run it, so it is worth no longer a wait than the budget that it saves.
		began := time.Now()
		higher := r.spare(ctx, s, min(r.budget, r.spec.Limits.QueueTimeout()))
		r.countQueueing(began)
		if higher != nil {
			r.why = climb.reason()
			return higher, nil
		}
	}
	return r.acquire(ctx)
}

func (r *run) mayClimb() bool { return r.rungs[0] == api.Wasm && len(r.rungs) > 1 }

func (r *run) recall() (climb, bool) {
	if !r.mayClimb() {
		return climb{}, false
	}
	return r.climbs.recall(r.spec.Tenant, r.program)
}

// shortcut finds the rung for a program that climbed before. One that needs Linux queues for it.
func (r *run) shortcut(c climb) (step, bool) {
	s, ok := r.first(r.rungs[1:])
	return s, ok && (s.room || c.need != "")
}

// spare takes a sandbox that the run can do without, so no failure is an error.
func (r *run) spare(ctx context.Context, s step, patience time.Duration) *seat {
	if r.turn != nil {
		return r.spareInTurn(ctx, s, patience)
	}
	got, _ := r.take(ctx, s, patience)
	return got
}

// tryWasm runs the program on Wasm, and starts it again higher up if that can't or shouldn't finish it.
func (r *run) tryWasm(ctx context.Context, wasm *seat, graded bool) (*api.RunReply, error) {
	if r.relay != nil && !r.canClimb() {
		return r.streamWasm(ctx, wasm)
	}
	r.relay.hold()
	reply, higher, err := r.race(ctx, wasm)
	need, needy := errors.AsType[*tiers.NeedError](err)
	// Wasm may have finished just as the higher sandbox arrived, and then its answer stands.
	unfinished := err != nil || reply.Status == api.StatusCancelled || reply.Status == api.StatusTimeout
	if higher != nil && (!unfinished || ctx.Err() != nil) {
		higher.Release()
		higher = nil
	}
	switch {
	case needy:
		return r.climbForNeed(ctx, need.Need, higher)
	case higher != nil:
		r.route.ClimbedFrom, r.why = api.Wasm, fmt.Sprintf("the program outran Wasm's budget of %v, and started again", r.budget)
		reply, err = r.finish(ctx, higher)
		if err == nil && reply.Usage.RunMS >= milliseconds(r.budget/stallFactor) {
			r.climbs.remember(r.spec.Tenant, r.program, "")
		}
	case graded && err == nil && reply.Status == api.StatusTimeout && r.canClimb():
		r.rungs, r.route.ClimbedFrom, r.why = r.rungs[1:], api.Wasm, "the program is being graded, and ran out of time on Wasm, which is slower"
		if higher, err = r.acquire(ctx); err != nil {
			return nil, err
		}
		return r.finish(ctx, higher)
	default:
		if r.settle(wasm); err == nil {
			r.announce()
		}
	}
	return reply, err
}

// climbForNeed starts the program again, in higher if that isn't nil.
func (r *run) climbForNeed(ctx context.Context, need string, higher *seat) (*api.RunReply, error) {
	err := r.learnNeed(need)
	if err != nil {
		return nil, err
	}
	r.route.ClimbedFrom = api.Wasm
	if higher == nil {
		if higher, err = r.acquire(ctx); err != nil {
			return nil, err
		}
	}
	return r.finish(ctx, higher)
}

// learnNeed rules Wasm out, for this run and for the next of the same program.
func (r *run) learnNeed(need string) error {
	need = fmt.Sprintf("%.200s", need) // The program chose some of it.
	err := r.leaveWasm(need)
	if err == nil {
		r.climbs.remember(r.spec.Tenant, r.program, need)
	}
	return err
}

// race runs the program on Wasm. Once that is over budget it also asks the next
// rung for a sandbox, if there is room, and stops Wasm only when it has one.
func (r *run) race(ctx context.Context, wasm *seat) (reply *api.RunReply, higher *seat, err error) {
	if !r.mayClimb() || r.spec.Limits.Timeout() <= r.budget {
		reply, err = r.exec(ctx, wasm)
		return reply, nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	found := make(chan *seat, 1)
	timer := time.AfterFunc(r.budget, func() {
		var got *seat
		if s, ok := r.first(r.rungs[1:]); ok && s.room {
			if got = r.spare(ctx, s, r.spec.Limits.QueueTimeout()); got != nil {
				stop()
			}
		}
		found <- got
	})
	reply, err = r.exec(ctx, wasm)
	stop()
	if !timer.Stop() {
		higher = <-found
	}
	return reply, higher, err
}
