package session

import (
	"time"

	"github.com/rung/rung/api"
)

// checkTerm keeps a term within both of the ceilings that it takes the place of.
func (m *Manager) checkTerm(lengthMS int64) error {
	if most := min(m.options.Ceilings.PauseAfterMS, m.options.Ceilings.IdleTimeoutMS); lengthMS < 1 || lengthMS > most {
		return api.Errorf(api.CodeInvalidRequest, "timeout: this server keeps a session running for at most %s at a time; ask for less, and renew it", millis(most))
	}
	return nil
}

// Renew starts the session's term afresh, with this length. It doesn't resume the session.
func (s *Session) Renew(lengthMS int64) error {
	if err := s.m.checkTerm(lengthMS); err != nil {
		return err
	}
	s.mu.Lock()
	err := s.refusalLocked()
	if err == nil && s.data.Term.LengthMS == 0 {
		err = api.Errorf(api.CodeInvalidRequest, "the session wasn't made with a term; change its lifetimes instead")
	}
	if err == nil {
		s.touchLocked()
		s.data.Term.LengthMS, s.data.Term.EndsAt = lengthMS, time.Now().Add(millis(lengthMS))
	}
	s.mu.Unlock()
	if err != nil {
		return err
	}
	return diskFault(s.store())
}

// startTerm does nothing to a session that has none.
func (d *stored) startTerm(now time.Time) {
	if d.Term.LengthMS > 0 {
		d.Term.EndsAt, d.Term.Suspended = now.Add(millis(d.Term.LengthMS)), false
	}
}

// inTermLocked is true while a term's clock runs, which it does through the Manager's own pauses.
func (s *Session) inTermLocked() bool { return s.data.Term.LengthMS > 0 && !s.data.Term.Suspended }

func (s *Session) termOverLocked(now time.Time) bool {
	return s.inTermLocked() && !now.Before(s.data.Term.EndsAt)
}

// suspend pauses the session and stops its term. It needs work.
func (s *Session) suspend() error {
	// The term stops first, so that it can't end the session during the save.
	s.mu.Lock()
	stops := s.inTermLocked()
	if stops {
		s.data.Term.Suspended, s.dirty = true, true
	}
	s.mu.Unlock()
	err := s.pause(true)
	switch {
	case !stops:
		return err
	case err == nil:
		return diskFault(s.flush())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.data.Term.Suspended, s.dirty = false, true
	return err
}

// pauseAtTermEnd waits for the calls under way as Pause does. If they outlast that, a later sweep tries again.
func (s *Session) pauseAtTermEnd() {
	over := false
	err := s.alone(s.ctx, "pause", func() error {
		s.mu.Lock()
		over = s.termOverLocked(time.Now())
		s.mu.Unlock()
		if !over {
			return nil
		}
		return s.suspend()
	})
	switch {
	case err != nil:
		if over {
			s.m.log.Error("a session can't be paused", "session", s.id, "error", err)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.pauseAgainAt = time.Now().Add(pauseRetry)
	case over:
		s.m.hooks.Event(s.view(), ActionPause, "it reached the end of its term")
	}
}
