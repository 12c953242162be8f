package session

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rung/rung/session/shelf"
	"github.com/rung/rung/tiers"
)

const (
	unshelvedNote = "the session's sandbox was lost soon after files were uploaded or changed, so the last changes may be lost"
	// maxNoticeBytes is the length beyond which older notices give way.
	maxNoticeBytes = 8 << 10
)

// openShelf needs work. A damaged shelf is begun again, which is a loss if it held the only copy.
func (s *Session) openShelf(onlyCopy bool) (_ *shelf.Shelf, err error) {
	if s.shelf != nil {
		return s.shelf, nil
	}
	dir := filepath.Join(s.dir, shelfFolder)
	if s.shelf, err = shelf.Open(dir); !errors.Is(err, shelf.ErrDamaged) {
		return s.shelf, err
	}
	s.m.log.Error("the copy of a session's files is damaged", "session", s.id, "error", err)
	if onlyCopy {
		s.notify("the copy of the workspace's files was damaged, so none could be restored")
	}
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	s.shelf, err = shelf.Open(dir)
	return s.shelf, err
}

// restore fills a fresh Box from the shelf, if there is one. It needs work.
func (s *Session) restore(ctx context.Context, box tiers.Box) error {
	if _, err := os.Stat(filepath.Join(s.dir, shelfFolder)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	source, err := s.openShelf(true)
	if err == nil {
		err = source.Restore(ctx, box.Files())
	}
	if incomplete, ok := errors.AsType[*shelf.Incomplete](err); ok {
		s.notify(incomplete.Error())
		return nil
	}
	return err
}

// notify has the session's next reply tell of a loss, even after a crash.
func (s *Session) notify(notice string) {
	s.mu.Lock()
	s.notifyLocked(notice)
	s.mu.Unlock()
	s.storeOrLog()
}

func (s *Session) notifyLocked(notice string) {
	switch earlier := s.data.Notice; {
	case earlier == "" || len(earlier) > maxNoticeBytes:
		s.data.Notice = notice
	case !strings.Contains(earlier, notice):
		s.data.Notice += "; " + notice
	}
	s.dirty = true
}

// changed comes before a caller is told of a change to the files. The shelf follows behind its back, so
// the record says first that it is behind: a session may have no interpreter whose loss would tell of that.
func (s *Session) changed(l *life) {
	s.mu.Lock()
	if l.changes++; s.life == l {
		s.data.Unshelved = true
	} else if l.note != "" {
		s.notifyLocked(unshelvedNote)
	}
	stored := s.marked && s.life == l
	s.mu.Unlock()
	if !stored {
		s.storeOrLog()
	}
	s.shelveSoon(l)
}

// shelve brings the shelf up to date. After a failure the last copy stands. It needs work.
func (s *Session) shelve(l *life) {
	if l.ctx.Err() != nil {
		return
	}
	s.mu.Lock()
	changes := l.changes
	s.mu.Unlock()
	target, err := s.openShelf(false)
	if err == nil {
		err = target.Sync(l.ctx, l.box.Files(), s.limits().WorkspaceMB<<20)
		s.resize(&s.data.ShelfBytes, target.Bytes())
	}
	if err != nil && !s.bury(l, err) && l.ctx.Err() == nil {
		s.m.log.Warn("a session's files can't be copied", "session", s.id, "error", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if behind := err != nil || l.changes != changes; s.life == l && behind != s.data.Unshelved {
		s.data.Unshelved, s.dirty = behind, true
	}
}

// shelveSoon shelves behind the caller's back. It rests as long as it has worked, so that a stream of changes can't keep it busy.
func (s *Session) shelveSoon(l *life) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l.behind = true; l.shelving {
		return
	}
	l.shelving = true
	go func() {
		for s.takeBacklog(l) {
			s.work.Lock()
			began := time.Now()
			s.shelve(l)
			s.work.Unlock()
			select {
			case <-time.After(time.Since(began)):
			case <-l.ctx.Done():
			}
		}
	}()
}

func (s *Session) takeBacklog(l *life) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	l.shelving, l.behind = l.behind && s.life == l, false
	return l.shelving
}
