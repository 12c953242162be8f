package session

import (
	"errors"
	"slices"
	"time"

	"github.com/rung/rung/api"
)

// vetSoon asks behind the sweep whether a running session may go on, and pauses it if not.
func (s *Session) vetSoon() {
	if !s.vetting.CompareAndSwap(false, true) {
		return
	}
	s.m.chores.Go(func() {
		defer s.vetting.Store(false)
		// An error that is no verdict, as at a shutdown, pauses nothing.
		refusal, ok := errors.AsType[*api.Error](s.m.hooks.Permit(s.m.closing, s.view()))
		if ok && refusal.Code != api.CodeOverloaded {
			s.pauseRefused(refusal)
		}
	})
}

// pauseRefused leaves cells to end, as they were admitted and have their limits: a later sweep asks again.
// Other calls have no limit, so they are stopped after the session's queue timeout.
func (s *Session) pauseRefused(refusal *api.Error) {
	t := &turn{kind: soleTurn, unasked: true}
	s.mu.Lock()
	if s.life == nil || s.refusalLocked() != nil || time.Now().Before(s.pauseAgainAt) ||
		slices.ContainsFunc(s.turns, func(t *turn) bool { return t.kind == cellTurn || t.kind == soleTurn }) {
		s.mu.Unlock()
		return
	}
	ahead := slices.Clone(s.turns)
	ctx := s.joinLocked(s.ctx, t, len(s.turns))
	s.mu.Unlock()
	defer s.leave(t)
	impatience := time.AfterFunc(s.limits().QueueTimeout(), func() {
		for _, other := range ahead {
			other.cancel(refusal)
		}
	})
	defer impatience.Stop()
	select {
	case <-t.ready:
	case <-ctx.Done():
		return
	}
	impatience.Stop()
	s.cutFollowers()
	s.pauseOwn("it may no longer run: " + refusal.Message)
}
