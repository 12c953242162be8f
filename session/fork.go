package session

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/rung/rung/api"
	"github.com/rung/rung/session/shelf"
)

// MaxForks is the most copies that one fork makes.
const MaxForks = 100

// forkWorkers is how many forks are written at once, so that the disk flushes them together.
const forkWorkers = 16

// Fork makes count paused copies, all or none. It waits as Pause does, and a session that was running runs on.
func (s *Session) Fork(ctx context.Context, count int) (list []api.Session, err error) {
	if count < 1 || count > MaxForks {
		return nil, api.Errorf(api.CodeInvalidRequest, "count: it must be from 1 to %d", MaxForks)
	}
	var forks []*Session
	err = s.alone(ctx, "fork", func() (err error) {
		if forks, err = s.draftForks(ctx, count); err != nil {
			return err
		}
		// A caller that has left would never learn their ids.
		if err := cmp.Or(s.copyInto(forks), ctx.Err()); err != nil {
			return err
		}
		return s.m.add(forks...)
	})
	if err != nil {
		for _, fork := range forks {
			fork.End()
		}
		return nil, err
	}
	for _, fork := range forks {
		list = append(list, fork.Record().Session)
	}
	return list, nil
}

// draftForks comes before the save, which a refusal by the quota then doesn't cost. It returns those it made, even with an error.
func (s *Session) draftForks(ctx context.Context, count int) (forks []*Session, err error) {
	r := s.Record()
	r.ForkedFrom, r.Term.Suspended = s.id, r.Term.LengthMS > 0
	lifetime := min(r.ExpiresAt.Sub(r.CreatedAt), millis(s.m.options.Ceilings.LifetimeMS))
	for range count {
		fork, err := s.m.draft(ctx, stored{Record: r, Fork: true}, lifetime)
		if err != nil {
			return forks, err
		}
		forks = append(forks, fork)
	}
	return forks, nil
}

// copyInto saves the session for the forks. It runs again while they are being flushed to the disk.
func (s *Session) copyInto(forks []*Session) error {
	defer func() {
		if s.current() == nil {
			s.shelf = nil
		}
	}()
	running := s.current() != nil
	if running {
		// The second claim keeps its room while it is saved.
		if _, ok := s.m.claim(s); ok {
			defer s.leaveRoom()
		}
	}
	if err := s.save(true); err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(forkWorkers)
	source, err := s.lendTo(forks)
	flushed := make(chan error, 1)
	go func() {
		for _, fork := range forks {
			if err == nil {
				group.Go(func() error { return fork.settleIn(source) })
			}
		}
		flushed <- group.Wait()
	}()
	if running && s.state != "" {
		s.runOn()
	}
	return diskFault(cmp.Or(<-flushed, err))
}

// runOn resumes the session after a fork. If that fails it is paused, and its next call tries again.
func (s *Session) runOn() {
	if err := s.start(s.ctx, s.limits().QueueTimeout()); err != nil && s.ctx.Err() == nil {
		s.m.log.Error("a session can't be resumed after a fork", "session", s.id, "error", errors.Join(err, s.commitState()))
	}
}

// lendTo gives each fork the session's notes, and hard links to its saved state.
func (s *Session) lendTo(forks []*Session) (*shelf.Shelf, error) {
	source, err := s.openShelf(s.state == "")
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	data := s.data
	data.Interpreters, data.Cells = maps.Clone(data.Interpreters), maps.Clone(data.Cells)
	s.mu.Unlock()
	if err := s.m.checkBudgetForNew(int64(len(forks)) * (data.StateBytes + data.ShelfBytes)); err != nil {
		return nil, err
	}
	for _, fork := range forks {
		fork.data.Language, fork.data.Notice, fork.data.Interpreters = data.Language, data.Notice, maps.Clone(data.Interpreters)
		fork.data.Contexts, fork.data.Cells, fork.data.Unshelved = data.Contexts, maps.Clone(data.Cells), data.Unshelved
		fork.resize(&fork.data.StateBytes, data.StateBytes)
		fork.resize(&fork.data.ShelfBytes, data.ShelfBytes)
		if s.state == "" {
			continue
		}
		dir, err := os.MkdirTemp(fork.dir, scratchPrefix)
		if err != nil {
			return nil, err
		}
		fork.state = filepath.Base(dir)
		if err := linkFolder(filepath.Join(s.dir, s.state), dir); err != nil {
			return nil, err
		}
	}
	return source, nil
}

// settleIn gives a fork its shelf, and makes it safe from a crash.
func (s *Session) settleIn(source *shelf.Shelf) error {
	if _, err := source.Clone(filepath.Join(s.dir, shelfFolder)); err != nil {
		return err
	}
	if s.state == "" {
		return s.store()
	}
	return s.commitState()
}
