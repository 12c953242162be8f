package session

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/session/shelf"
)

// Session is a sandbox that keeps its state. Once it has ended, its methods give CodeNotFound.
//
// It is in one of three conditions. Running, it has a life. Paused, it has a
// saved state. With neither, it has only its shelf, and notes on what was lost.
// Its locks are taken in the order in which they stand here.
type Session struct {
	m       *Manager
	id, dir string
	// ctx ends with the session, or the Manager.
	ctx    context.Context
	cancel context.CancelFunc
	// release gives up its place in the quota, and may be nil.
	release func()
	// stranger is true from a start at which its tenant was unknown, until that is found. It is the sweep's.
	stranger bool
	// tending is true while one of the sweep's chores is at work on it.
	tending atomic.Bool
	// vetting is true while the sweep asks whether it may run, or pauses it for that.
	vetting atomic.Bool

	// work is held to start, save, copy or remove it.
	work sync.Mutex
	// shelf is nil until it is needed, and while the session is paused.
	shelf *shelf.Shelf
	// state names the saved state's folder, or is empty.
	state string

	// storing is held to write its record.
	storing sync.Mutex
	// listed is true once its folder is sure to be found after a crash.
	listed bool

	mu   sync.Mutex
	data stored
	// dirty is true while data has changes that can wait to be written.
	dirty bool
	// marked is true while the record on the disk is sure to have Unshelved set.
	marked bool
	ended  bool
	turns  []*turn
	life   *life
	waking *waking
	// pauseAgainAt puts off the Manager's own pauses, after one has failed.
	pauseAgainAt time.Time
}

func (m *Manager) newSession(data stored) *Session {
	data.Format = format
	if data.Interpreters == nil {
		data.Interpreters = map[string]string{}
	}
	if m.options.Node != "" {
		data.Route.Node = m.options.Node
	}
	s := &Session{m: m, id: data.ID, dir: filepath.Join(m.options.Dir, data.ID), data: data}
	s.ctx, s.cancel = context.WithCancel(m.ctx)
	m.diskBytes.Add(data.bytes())
	return s
}

// Record describes the session as it is. It never waits for a pause or a resume.
func (s *Session) Record() Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.recordLocked()
}

// view is a copy of the record for the Hooks.
func (s *Session) view() *Record { return new(s.Record()) }

func (s *Session) recordLocked() Record {
	r := s.data.Record
	r.State = api.SessionPaused
	if s.life != nil {
		r.State = api.SessionRunning
	}
	r.Busy = slices.ContainsFunc(s.turns, func(t *turn) bool { return t.kind != followTurn })
	r.CreatedAt, r.LastUsedAt, r.ExpiresAt = r.CreatedAt.UTC(), r.LastUsedAt.UTC(), r.ExpiresAt.UTC()
	r.Term.EndsAt = r.Term.EndsAt.UTC()
	return r
}

func (s *Session) limits() api.Limits {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.data.Limits
}

// Update changes the lifetimes that are set, and counts as a use. The whole
// lifetime is counted from now, and is cut to the ceiling, counted from creation.
func (s *Session) Update(l api.Lifetimes) error {
	if err := s.m.checkLifetimes(l); err != nil {
		return err
	}
	s.mu.Lock()
	if err := s.refusalLocked(); err != nil {
		s.mu.Unlock()
		return err
	}
	s.touchLocked()
	d := &s.data
	l = orLifetimes(l, api.Lifetimes{PauseAfterMS: d.PauseAfterMS, IdleTimeoutMS: d.IdleTimeoutMS})
	d.PauseAfterMS, d.IdleTimeoutMS = l.PauseAfterMS, l.IdleTimeoutMS
	if l.LifetimeMS != 0 {
		left := time.Until(d.CreatedAt.Add(millis(s.m.options.Ceilings.LifetimeMS)))
		d.ExpiresAt = time.Now().Add(min(millis(l.LifetimeMS), left))
	}
	s.mu.Unlock()
	return diskFault(s.store())
}

// UsedBy sets Record.KeyID.
func (s *Session) UsedBy(keyID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.data.KeyID != keyID {
		s.data.KeyID, s.dirty = keyID, true
	}
}

func (s *Session) touchLocked() { s.data.LastUsedAt, s.dirty = time.Now(), true }

// refusalLocked says why no call may begin, if that is so.
func (s *Session) refusalLocked() error {
	switch {
	case s.ended || s.expiryLocked(time.Now()) != "":
		return hasEnded()
	case s.m.closing.Err() != nil:
		return shuttingDown()
	}
	return nil
}

// End stops what runs, and removes all that is stored.
func (s *Session) End() {
	if s.stop() {
		s.erase()
	}
}

// stop is the part of End that waits for nothing. Only its first call gives true.
func (s *Session) stop() bool {
	s.mu.Lock()
	ended, l := s.ended, s.life
	if !ended {
		s.ended = true
		s.cancelTurnsLocked(hasEnded())
		s.m.diskBytes.Add(-s.data.bytes())
	}
	s.mu.Unlock()
	if ended {
		return false
	}
	s.cancel()
	s.m.mu.Lock()
	delete(s.m.sessions, s.id)
	s.m.mu.Unlock()
	if l != nil {
		s.retire(l, "")
	}
	if s.release != nil {
		s.release()
	}
	return true
}
