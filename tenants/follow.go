package tenants

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store"
)

const (
	// pollEvery bounds how late a change arrives when its announcement is lost.
	pollEvery = 250 * time.Millisecond
	// leastGrace leaves room for a few polls.
	leastGrace = 4 * pollEvery
	// askEvery bounds how often callers, who may hold no key, make a node ask the store.
	askEvery = 20 * time.Millisecond
	// storePatience bounds one exchange with a shared store.
	storePatience = 5 * time.Second
)

// contact is how the last exchange with a shared store went.
type contact struct {
	// tried is when it began, and current when the last that succeeded began.
	tried, current time.Time
	fault          error
}

// Follow keeps r current with other nodes, and saves keys' last use, until ctx
// ends. Let it return before closing the store.
func (r *Registry) Follow(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() { r.keepSavingUse(ctx) })
	if r.shared == nil {
		return
	}
	r.following.Store(true)
	defer r.following.Store(false)
	changed := make(chan struct{}, 1)
	workers.Go(func() {
		r.shared.Watch(ctx, func() {
			select {
			case changed <- struct{}{}:
			default:
			}
		})
	})
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-poll.C:
		}
		_ = r.syncSince(ctx, time.Now()) // sync logs a fault, and the next poll tries again.
	}
}

// Healthy returns nil while keys are accepted, and otherwise the refusal that they get.
func (r *Registry) Healthy() error {
	if r.shared == nil {
		return nil
	}
	last := r.contact.Load()
	if time.Since(last.current) <= r.grace {
		return nil
	}
	return unavailable(fmt.Sprintf("after %v without it (RUNG_REDIS_GRACE), this node can't tell which keys were revoked", r.grace), last.fault)
}

// Outage returns why the last exchange with a shared store failed, or nil. It is for operators' eyes.
func (r *Registry) Outage() error { return r.contact.Load().fault }

// catchUp brings in all that other nodes had committed when it was called.
// Callers that arrive together share one exchange.
func (r *Registry) catchUp(ctx context.Context) error {
	if r.shared == nil {
		return nil
	}
	if err := r.silence(); err != nil {
		return err
	}
	return r.syncSince(ctx, time.Now())
}

// freshen lets an admin read on one node what was just written on another. In
// an outage, memory is the best answer that there is.
func (r *Registry) freshen(ctx context.Context) { _ = r.catchUp(ctx) }

// silence returns the last fault if it was a timeout, so that only Follow waits for the next.
func (r *Registry) silence() error {
	if fault := r.Outage(); r.following.Load() && timedOut(fault) {
		return fault
	}
	return nil
}

// syncSince syncs, unless that was tried after the given time.
func (r *Registry) syncSince(ctx context.Context, since time.Time) error {
	ctx, done, err := r.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer done()
	last := r.contact.Load()
	if last.tried.After(since) {
		return last.fault
	}
	time.Sleep(askEvery - time.Since(last.tried))
	return r.sync(ctx)
}

// sync advances to a shared store's revision, and notes how that went. It needs r.turn.
func (r *Registry) sync(ctx context.Context) error {
	if r.shared == nil {
		return nil
	}
	last, began := r.contact.Load(), time.Now()
	err := r.advance(ctx)
	switch {
	case errors.Is(err, context.Canceled):
	case err != nil:
		r.contact.Store(&contact{tried: began, current: last.current, fault: err})
		if last.fault == nil {
			r.log.Warn("Redis is unavailable: admin writes are refused, and known keys work until the grace ends", "grace", r.grace, "error", err)
		}
	default:
		r.contact.Store(&contact{tried: began, current: began})
		if last.fault != nil {
			r.log.Info("Redis is back", "after", began.Sub(last.current).Round(time.Millisecond))
		}
	}
	return err
}

// advance replays the commits that memory lacks, or failing that reloads. It needs r.turn.
func (r *Registry) advance(ctx context.Context) error {
	if r.shared == nil || r.ahead {
		return r.reload(ctx)
	}
	commits, err := r.shared.Since(ctx, r.revision)
	if errors.Is(err, store.ErrNoHistory) {
		return r.reload(ctx)
	}
	for _, commit := range commits {
		r.apply(commit.Revision, commit.Change)
	}
	return err
}

func timedOut(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
}

// unavailable names the cause without Redis's address, since anyone may be asking.
func unavailable(outcome string, cause error) error {
	var why string
	switch _, network := errors.AsType[*net.OpError](cause); {
	case cause == nil || timedOut(cause):
		why = "it doesn't answer"
	case network:
		why = "it can't be reached"
	default:
		why = "it gave an error"
	}
	err := api.Errorf(api.CodeStoreUnavailable, "Redis is unavailable (%s), and %s; try again once it is back, and see the server's log for the cause", why, outcome)
	err.RetryAfter = time.Second
	return err
}
