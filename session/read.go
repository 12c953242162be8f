package session

import (
	"context"
	"errors"
	"io"
	"path"
	"path/filepath"

	"github.com/rung/rung/api"
	"github.com/rung/rung/session/shelf"
)

// source is what a Box's files and a shelf have in common.
type source interface {
	Stat(ctx context.Context, path string) (api.FileInfo, error)
	List(ctx context.Context, path string, depth int) (*api.FileList, error)
}

func (f files) Stat(ctx context.Context, path string) (info api.FileInfo, err error) {
	err = f.s.look(ctx, path, func(ctx context.Context, in source) (err error) {
		info, err = in.Stat(ctx, path)
		return err
	})
	return info, err
}

func (f files) List(ctx context.Context, path string, depth int) (list *api.FileList, err error) {
	err = f.s.look(ctx, path, func(ctx context.Context, in source) (err error) {
		list, err = in.List(ctx, path, depth)
		return err
	})
	return list, err
}

// look runs do on the workspace, or on the shelf if the session can't be resumed.
func (s *Session) look(ctx context.Context, path string, do func(context.Context, source) error) error {
	held, l, leave, err := s.hold(ctx, &turn{})
	if err != nil {
		return s.fromShelf(ctx, path, err, func(kept *shelf.Shelf) error { return do(ctx, kept) })
	}
	defer leave()
	return s.explainAbsence(s.fault(held, l, do(held, l.box.Files())))
}

func (f files) Open(ctx context.Context, path string) (content io.ReadCloser, info api.FileInfo, err error) {
	held, l, leave, err := f.s.hold(ctx, &turn{})
	if err != nil {
		err = f.s.fromShelf(ctx, path, err, func(kept *shelf.Shelf) (err error) {
			content, info, err = kept.Open(ctx, path)
			return err
		})
		return content, info, err
	}
	if content, info, err = l.box.Files().Open(held, path); err != nil {
		defer leave()
		return nil, info, f.s.explainAbsence(f.s.fault(held, l, err))
	}
	// A reader whose context has ended holds nothing up, closed or not.
	context.AfterFunc(held, leave)
	return &download{content, func(err error) error { return f.s.fault(held, l, err) }, leave}, info, nil
}

// fromShelf reads for a call that got no Box. Its error is why, if the shelf can't stand in.
func (s *Session) fromShelf(ctx context.Context, name string, why error, do func(*shelf.Shelf) error) (err error) {
	// An absolute path is in /tmp, which a shelf doesn't keep.
	if ctx.Err() != nil || path.IsAbs(name) {
		return why
	}
	s.work.Lock()
	defer s.work.Unlock()
	s.mu.Lock()
	out := s.life != nil || s.refusalLocked() != nil
	s.mu.Unlock()
	if out {
		return why
	}
	kept := s.shelf
	if kept == nil {
		if kept, err = shelf.Open(filepath.Join(s.dir, shelfFolder)); err != nil {
			return errors.Join(why, err)
		}
	}
	return s.explainAbsence(do(kept))
}

// explainAbsence adds to the error for a missing file any loss of files that no run has told of.
func (s *Session) explainAbsence(err error) error {
	missing, ok := errors.AsType[*api.Error](err)
	if !ok || missing.Code != api.CodeNotFound {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.ended:
	case s.data.Notice != "":
		return api.Errorf(api.CodeNotFound, "%s; %s", missing.Message, s.data.Notice)
	case s.data.Unshelved && s.life == nil:
		return api.Errorf(api.CodeNotFound, "%s; the session can't be resumed, and the host's copy of its files may lack the last changes", missing.Message)
	}
	return err
}

// download is a file's reader, which holds a turn.
type download struct {
	content io.ReadCloser
	fault   func(error) error
	leave   func()
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.content.Read(p)
	if errors.Is(err, io.EOF) {
		return n, err
	}
	return n, d.fault(err)
}

func (d *download) Close() error {
	defer d.leave()
	return d.content.Close()
}
