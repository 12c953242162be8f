package session

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/rung/rung/tiers"
)

// life is the time for which a session has one Box. Its fields that change are guarded by the session's mu.
type life struct {
	box tiers.Box
	// ctx ends with it.
	ctx    context.Context
	cancel context.CancelFunc
	undo   func()
	// charged is the Box's CPU that cells or Hooks.Spent have accounted for.
	charged time.Duration
	// saving is true while the Box's end is no loss.
	saving bool
	// behind is true if the shelf may lack something, and shelving while a goroutine sees to that.
	behind, shelving bool
	// changes counts those that callers were told of.
	changes int
	// note says how it was lost, if it was.
	note string
}

// The ways in which a session loses its state.
const (
	lostToCrash  = "the server stopped without saving the session"
	lostToMemory = "the session ran out of memory"
	lostToDeath  = "the session's sandbox died"
	lostToSave   = "the session's sandbox was lost while it was being saved"
	lostToStale  = "the session's saved state can't be resumed, as happens after an upgrade of the server or its image"
)

func lossNote(cause string) string {
	return cause + ": variables and background processes are gone, and the workspace's files are restored from their last copy"
}

// begin makes box the session's. It gives false, and ends the Box, if the session is over.
func (s *Session) begin(box tiers.Box, undo func()) bool {
	l := &life{box: box, undo: undo}
	l.ctx, l.cancel = context.WithCancel(s.ctx)
	s.mu.Lock()
	s.life = l
	if s.data.Term.Suspended {
		s.data.startTerm(time.Now())
		s.dirty = true
	}
	over := s.ended || s.ctx.Err() != nil
	s.mu.Unlock()
	if over {
		s.retire(l, "")
		return false
	}
	go func() {
		select {
		case <-box.Done():
			s.bury(l, nil)
		case <-l.ctx.Done():
		}
	}()
	return true
}

// current is the session's life, or nil if it has none that is alive.
func (s *Session) current() *life {
	s.mu.Lock()
	l := s.life
	s.mu.Unlock()
	if l == nil || s.bury(l, nil) {
		return nil
	}
	return l
}

// bury says whether a life's Box has died, going by the Box and by one of its errors, and if so retires it.
func (s *Session) bury(l *life, err error) bool {
	if !hasDied(l.box, err) {
		return false
	}
	cause := lostToDeath
	if outOfMemory(l.box, err) {
		cause = lostToMemory
	}
	s.mu.Lock()
	saving := l.saving
	s.mu.Unlock()
	if !saving && s.retire(l, cause) {
		s.m.log.Warn("a session's sandbox was lost", "session", s.id, "error", errors.Join(err, l.box.Err()))
	}
	return true
}

func hasDied(box tiers.Box, err error) bool {
	select {
	case <-box.Done():
		return true
	default:
		return errors.Is(err, tiers.ErrBoxLost)
	}
}

func outOfMemory(box tiers.Box, err error) bool {
	return errors.Is(err, tiers.ErrBoxMemory) || errors.Is(box.Err(), tiers.ErrBoxMemory)
}

// retire ends a life, and gives false if that was done before. cause is empty unless its state is lost.
func (s *Session) retire(l *life, cause string) bool {
	s.mu.Lock()
	if s.life != l {
		s.mu.Unlock()
		return false
	}
	s.life = nil
	if s.ended {
		cause = ""
	}
	if cause != "" {
		l.note = lossNote(cause)
		s.noteLocked(cause)
	}
	s.mu.Unlock()

	l.cancel()
	s.charge(l, 0)
	l.box.Close()
	if l.undo != nil {
		l.undo()
	}
	s.leaveRoom()
	if cause != "" {
		s.m.hooks.Event(s.view(), ActionLost, cause)
	}
	return true
}

// noteLocked has the next reply of each interpreter tell of a loss.
func (s *Session) noteLocked(cause string) {
	for name := range s.data.Interpreters {
		s.data.Interpreters[name] = lossNote(cause)
	}
	if s.data.Unshelved {
		s.notifyLocked(unshelvedNote)
	}
	s.data.Unshelved, s.dirty = false, true
}

// noteCrash is for a session that was just read back. It was running when its server died if it has no saved state, but
// interpreters or unshelved changes.
func (s *Session) noteCrash() {
	s.mu.Lock()
	crashed := s.state == "" && s.data.Unshelved
	for _, note := range s.data.Interpreters {
		crashed = crashed || s.state == "" && note == ""
	}
	if crashed {
		s.noteLocked(lostToCrash)
	}
	s.mu.Unlock()
	if crashed {
		s.m.hooks.Event(s.view(), ActionLost, lostToCrash)
	}
}

// charge reports the CPU that no cell has accounted for, less what the cells under way may yet claim.
func (s *Session) charge(l *life, claimable time.Duration) {
	used := l.box.CPU()
	s.mu.Lock()
	spent := max(0, used-l.charged-claimable)
	l.charged += spent
	s.mu.Unlock()
	if spent > 0 {
		s.m.hooks.Spent(s.view(), spent)
	}
}

// claimableLocked is the most CPU that the cells under way can have used.
func (s *Session) claimableLocked() (cpu time.Duration) {
	for _, t := range s.turns {
		if !t.began.IsZero() {
			cpu = max(cpu, time.Since(t.began)*time.Duration(math.Ceil(s.data.Limits.CPUs)))
		}
	}
	return cpu
}
