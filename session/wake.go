package session

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// waking is one attempt to give a session a Box, which its callers share and any may leave.
type waking struct {
	deadline time.Time
	// err is set before done is closed.
	done chan struct{}
	err  error
}

// maxWakings keeps a call from starting Box after Box, if each dies at once.
const maxWakings = 3

// Resume starts a paused session ahead of its next call.
func (s *Session) Resume(ctx context.Context) error {
	return s.call(ctx, func(context.Context, *life) error { return nil })
}

// awake gives the holder of a turn a living Box. patience bounds the wait for the rung, and for room.
func (s *Session) awake(ctx context.Context, patience time.Duration) (*life, error) {
	deadline := time.Now().Add(patience)
	for attempt := 0; ; attempt++ {
		if l := s.current(); l != nil {
			return l, nil
		}
		if attempt == maxWakings {
			return nil, api.Errorf(api.CodeTierUnavailable, "the session's sandbox died each time that it was started; the server's log has the cause")
		}
		if err := s.m.hooks.Permit(ctx, s.view()); ctx.Err() != nil {
			return nil, whyStopped(ctx)
		} else if err != nil {
			return nil, err
		}
		w, err := s.wake(deadline)
		if err != nil {
			return nil, err
		}
		select {
		case <-w.done:
		case <-ctx.Done():
		}
		now := time.Now()
		switch {
		case ctx.Err() != nil:
			return nil, whyStopped(ctx)
		case w.err != nil && (now.Before(w.deadline) || !now.Before(deadline)):
			return nil, s.explain(w.err) // Otherwise a caller with less patience began it.
		}
	}
}

// wake gives the attempt that is under way, or begins one.
func (s *Session) wake(deadline time.Time) (*waking, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.refusalLocked(); err != nil || s.waking != nil {
		return s.waking, err
	}
	w, t := &waking{deadline: deadline, done: make(chan struct{})}, &turn{}
	s.waking = w
	// Its own turn keeps a pause waiting, though its callers have left.
	ctx := s.joinLocked(s.ctx, t, 0)
	go func() {
		s.work.Lock()
		if s.current() == nil {
			w.err = s.start(ctx, time.Until(deadline))
		}
		s.work.Unlock()
		s.mu.Lock()
		s.waking = nil
		s.leaveLocked(t)
		s.mu.Unlock()
		close(w.done)
	}()
	return w, nil
}

// start gives the session a Box: from its saved state, or else from its shelf.
// After an error all that was stored still stands. It needs work.
func (s *Session) start(ctx context.Context, patience time.Duration) (err error) {
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = whyStopped(ctx)
		}
	}()
	deadline := time.Now().Add(patience)
	keeper, err := s.m.keeper(ctx, s.Record().Tier, deadline)
	if err == nil {
		err = s.takeRoom(ctx, deadline)
	}
	if err != nil {
		return err
	}
	box, undo, err := s.furnish(ctx, keeper, patience)
	if err != nil {
		s.leaveRoom()
		return err
	}
	if !s.begin(box, undo) {
		return s.explain(shuttingDown())
	}
	return nil
}

// furnish gets a Box, and makes it ready for calls.
func (s *Session) furnish(ctx context.Context, keeper tiers.Keeper, patience time.Duration) (_ tiers.Box, undo func(), err error) {
	box, fresh, err := s.obtain(ctx, keeper, patience)
	if err != nil {
		return nil, nil, err
	}
	if undo, err = s.m.hooks.Outfit(ctx, s.view(), box, fresh); err != nil {
		return nil, nil, abandon(box, err)
	}
	if err := s.moveIn(ctx, box, fresh); err != nil {
		if err = abandon(box, err); undo != nil {
			undo()
		}
		return nil, nil, err
	}
	return box, undo, nil
}

// abandon ends a Box that couldn't be made ready. If it had died, the error says so.
func abandon(box tiers.Box, err error) error {
	defer box.Close()
	if api.CodeOf(err) == "" && hasDied(box, err) {
		return fmt.Errorf("%w: %w", api.Errorf(api.CodeTierUnavailable, "the session's sandbox died as it was being made ready; try again"), err)
	}
	return err
}

// obtain resumes the saved state if there is one that can be, and otherwise opens a fresh Box.
func (s *Session) obtain(ctx context.Context, keeper tiers.Keeper, patience time.Duration) (box tiers.Box, fresh bool, err error) {
	s.mu.Lock()
	spec := tiers.Spec{Tenant: s.data.Tenant, Language: s.data.Language, Image: s.data.Image, Limits: s.data.Limits, LayerBytes: s.data.LayerBytes}
	fork := s.data.Fork
	s.mu.Unlock()
	spec.Limits.QueueTimeoutMS = max(1, (patience + time.Millisecond - 1).Milliseconds())
	if s.state != "" {
		box, err = keeper.Resume(ctx, spec, filepath.Join(s.dir, s.state), fork)
		if !errors.Is(err, tiers.ErrStale) {
			return box, false, err
		}
		s.m.log.Warn("a session's saved state can't be resumed", "session", s.id, "error", err)
	}
	// The language only chooses the interpreter that is ready first, and an image may lack any.
	for _, spec.Language = range []string{api.Python, api.JavaScript, api.Bash} {
		if box, err = keeper.Open(ctx, spec); api.CodeOf(err) != api.CodeTierUnsuitable {
			break
		}
	}
	if err != nil {
		return nil, false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.data.Language, s.data.Route.Runtime, s.data.Route.Warm = spec.Language, box.Info().Runtime, box.Info().Warm
	return box, true, nil
}

// moveIn fills a fresh Box from the shelf. Then it drops the saved state, which
// after a crash would bring back a past that later calls had changed.
func (s *Session) moveIn(ctx context.Context, box tiers.Box, fresh bool) error {
	if fresh {
		if err := s.restore(ctx, box); err != nil {
			return fmt.Errorf("restoring the files of %s: %w", s.id, err)
		}
	}
	stale := fresh && s.state != ""
	if err := s.dropState(); err != nil {
		return diskFault(err)
	}
	if stale {
		s.mu.Lock()
		s.noteLocked(lostToStale)
		s.mu.Unlock()
		s.m.hooks.Event(s.view(), ActionLost, lostToStale)
	}
	return nil
}
