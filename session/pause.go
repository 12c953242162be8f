package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/rung/rung/api"
)

const (
	// saveTimeout bounds one save, which a guest could otherwise hold up for ever.
	saveTimeout = 10 * time.Minute
	// pauseRetry is the wait after one of the Manager's own pauses has failed.
	pauseRetry = time.Minute
	// stopTimeout is how long a shutdown waits for calls that it has cancelled.
	stopTimeout = 30 * time.Second
	// sandboxOverheadMB is what a saved state may hold besides the programs' memory and files.
	sandboxOverheadMB = 128
)

// Pause saves the session and frees its memory. It waits for the calls that came
// before it, for at most the session's queue timeout. A paused session stays so.
func (s *Session) Pause(ctx context.Context) error {
	return s.alone(ctx, "pause", s.suspend)
}

// pauseUnasked pauses the session if it has been unused for so long, and says whether it did.
func (s *Session) pauseUnasked(unused time.Duration, why string) bool {
	t := &turn{kind: soleTurn, unasked: true}
	s.mu.Lock()
	idle := s.idleLocked(unused) && s.refusalLocked() == nil
	if idle {
		s.joinLocked(s.ctx, t, 0)
	}
	s.mu.Unlock()
	if !idle {
		return false
	}
	defer s.leave(t)
	return s.pauseOwn(why)
}

// pauseOwn is a pause that the Manager chose, and says whether it succeeded. It needs a soleTurn.
func (s *Session) pauseOwn(why string) bool {
	s.work.Lock()
	defer s.work.Unlock()
	if err := s.pause(true); err != nil {
		if s.ctx.Err() == nil {
			s.m.log.Error("a session can't be paused", "session", s.id, "error", err)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.pauseAgainAt = time.Now().Add(pauseRetry)
		return false
	}
	s.m.hooks.Event(s.view(), ActionPause, why)
	return true
}

// shutDown pauses a session whose calls were cancelled, and to which no more can come.
func (s *Session) shutDown() error {
	t := &turn{kind: soleTurn, unasked: true}
	s.mu.Lock()
	s.joinLocked(s.ctx, t, len(s.turns))
	s.mu.Unlock()
	defer s.leave(t)
	select {
	case <-t.ready:
	case <-time.After(stopTimeout):
	case <-s.ctx.Done():
	}
	s.cutFollowers()
	s.work.Lock()
	defer s.work.Unlock()
	running := s.current() != nil
	err := s.pause(false)
	if l := s.current(); l != nil {
		s.retire(l, lostToCrash)
	}
	if running && err == nil {
		s.m.hooks.Event(s.view(), ActionPause, "the server was shutting down")
	}
	if api.CodeOf(s.explain(err)) == api.CodeNotFound {
		return nil
	}
	return errors.Join(err, s.flush())
}

// pause needs work, as the rest of this file does. If careful, it refuses a save that might not fit.
func (s *Session) pause(careful bool) error {
	defer func() { s.shelf = nil }()
	if err := s.save(careful); err != nil {
		return err
	}
	return diskFault(s.commitState())
}

// save turns the session's life, if it has one, into a saved state that isn't yet safe from a crash.
func (s *Session) save(careful bool) error {
	l := s.current()
	if l == nil {
		return nil
	}
	s.shelve(l)
	if s.bury(l, nil) {
		return nil
	}
	s.mu.Lock()
	need := (s.data.Limits.MemoryMB+sandboxOverheadMB)<<20 + s.data.ShelfBytes + s.data.LayerBytes
	s.mu.Unlock()
	if err := s.m.checkDisk(need); careful && err != nil {
		return err
	}
	dir, err := os.MkdirTemp(s.dir, scratchPrefix)
	if err != nil {
		return diskFault(err)
	}
	ctx, cancel := context.WithTimeout(s.ctx, saveTimeout)
	defer cancel()
	s.markSaving(l, true)
	if err := l.box.Save(ctx, dir); err != nil {
		_ = os.RemoveAll(dir)
		fault := diskFault(fmt.Errorf("saving %s: %w", s.id, err))
		if s.salvage(l, err) && api.CodeOf(fault) == "" {
			return fmt.Errorf("%w: %w", lost(lostToSave), fault)
		}
		return fault
	}
	s.state = filepath.Base(dir)
	s.mu.Lock()
	s.data.Fork = false
	s.mu.Unlock()
	s.resize(&s.data.StateBytes, folderBytes(dir))
	s.retire(l, "")
	return nil
}

func (s *Session) markSaving(l *life, saving bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l.saving = saving
}

// salvage follows a failed save, which the Box may have lived through. It says whether the Box died.
func (s *Session) salvage(l *life, fault error) (died bool) {
	if hasDied(l.box, fault) {
		s.retire(l, lostToSave)
	}
	s.markSaving(l, false)
	return s.bury(l, nil) // Its watcher passes over a death during a save.
}
