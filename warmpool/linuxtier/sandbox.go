package linuxtier

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/remote"
	"github.com/rung/rung/tiers"
)

const (
	// pingPatience is how long an idle guest has to show that it is alive, before another is taken.
	pingPatience = 15 * time.Second
	// maxReplacements bounds the dead guests that one run goes through.
	maxReplacements = 32
)

// sandbox is a guest in the hands of one holder.
type sandbox struct {
	tier     *Tier
	engine   *engine
	template *template
	spec     tiers.Spec
	info     tiers.Info
	guest    *guest
	// kept is true if the guest is to be a box's.
	kept bool
	// begun is true once the guest has its limits, and can no longer be swapped.
	begun   bool
	release sync.Once
}

func (s *sandbox) Info() tiers.Info { return s.info }

func (s *sandbox) Release() {
	s.release.Do(func() {
		s.engine.pool.Retire(s.guest)
		s.tier.queue.Leave(s.spec.Tenant)
	})
}

func (s *sandbox) Exec(ctx context.Context, program *tiers.Program, sink tiers.Sink) (*tiers.Outcome, error) {
	switch err := s.begin(ctx); {
	case err == nil:
	case ctx.Err() != nil:
		return tiers.Killed(api.StatusCancelled), nil
	case errors.Is(err, ErrTooSmall):
		return tiers.Killed(api.StatusMemoryLimit), nil
	default:
		return nil, err
	}
	machine := s.guest.machine
	before := machine.Usage()
	outcome, err := s.guest.client.Exec(ctx, program, sink)
	if err != nil && !errors.Is(err, remote.ErrLost) {
		return nil, err
	}
	after := machine.Usage()
	if err != nil && !after.OOMKilled {
		err = s.guest.explain(ctx, err)
		after = machine.Usage()
	}
	switch {
	case err != nil && after.OOMKilled:
		outcome = tiers.Killed(api.StatusMemoryLimit)
	case err != nil:
		return nil, s.lost(err)
	case outcome.Status == api.StatusError && after.OOMKilled && !before.OOMKilled:
		outcome.Kill(api.StatusMemoryLimit)
	}
	// The host's count of CPU time is one that a guest can't forge.
	if after.CPU > before.CPU {
		outcome.CPU = after.CPU - before.CPU
	}
	// gVisor's own figure counts pages that it has only reserved, and misses a program's children.
	outcome.PeakMemory = cmp.Or(after.PeakMemory, outcome.PeakMemory)
	return outcome, nil
}

// begin makes sure that the guest is alive, taking another while it isn't, and sets its limits.
func (s *sandbox) begin(ctx context.Context) error {
	for replaced := 0; !s.begun; replaced++ {
		patient, cancel := context.WithTimeout(ctx, pingPatience)
		err := s.guest.client.Ping(patient)
		cancel()
		if err == nil {
			err = s.guest.limit(s.spec.Limits, s.kept)
			if s.begun = err == nil; s.begun || errors.Is(err, ErrTooSmall) {
				return err
			}
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if replaced == maxReplacements || s.tier.ctx.Err() != nil {
			return s.lost(err)
		}
		s.engine.log.Warn("a sandbox was dead before its program began; taking another", "sandbox", s.guest.plan.ID, "error", err)
		s.engine.pool.Retire(s.guest)
		if _, err := s.take(ctx, time.Now().Add(s.spec.Limits.QueueTimeout())); err != nil {
			return err
		}
	}
	return nil
}

// lost logs why a guest died, and gives the caller an error without the host's details.
func (s *sandbox) lost(why error) error {
	if s.tier.ctx.Err() != nil {
		return s.tier.unavailable(shuttingDown)
	}
	s.engine.log.Error("a sandbox died during a run", "sandbox", s.guest.plan.ID, "error", why)
	return api.Errorf(api.CodeInternal, "the %s sandbox died before its program had ended; run it again, and see the server's log for %s", s.tier.name, s.guest.plan.ID)
}

func (g *guest) limit(limits api.Limits, kept bool) error {
	g.client.SetLimits(limits)
	return g.machine.Limit(outerLimits(limits, 0, kept))
}
