package linuxtier

import (
	"context"
	"errors"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/remote"
	"github.com/rung/rung/tiers"
)

var _ tiers.Outfitter = (*sandbox)(nil)

func (s *sandbox) Wire(ctx context.Context, wiring tiers.Wiring) error {
	return s.outfit(ctx, func() error { return s.guest.client.Wire(ctx, wiring) })
}

func (s *sandbox) Mount(ctx context.Context, layer tiers.Layer) error {
	return s.outfit(ctx, func() error {
		if err := s.guest.machine.Limit(outerLimits(s.spec.Limits, layer.Bytes, false)); err != nil {
			return err
		}
		return s.guest.client.Mount(ctx, layer)
	})
}

// outfit settles on a guest first, since one that is replaced would lose what it was given.
func (s *sandbox) outfit(ctx context.Context, give func() error) error {
	err := s.begin(ctx)
	if err == nil {
		err = give()
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case !errors.Is(err, remote.ErrLost):
		return s.refusal(err)
	}
	err = s.guest.explain(ctx, err)
	if s.guest.machine.Usage().OOMKilled {
		return s.refusal(ErrTooSmall)
	}
	return s.lost(err)
}

// refusal words ErrTooSmall for a caller who has no run that could end with memory_limit.
func (s *sandbox) refusal(err error) error {
	if errors.Is(err, ErrTooSmall) {
		return api.Errorf(api.CodeInvalidRequest, "a sandbox can't be made ready in %d MiB; raise limits.memory_mb", s.spec.Limits.MemoryMB)
	}
	return err
}
