package session

import (
	"context"
	"io"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// call runs do in a turn, with a living Box.
func (s *Session) call(ctx context.Context, do func(context.Context, *life) error) error {
	ctx, l, leave, err := s.hold(ctx, &turn{})
	if err != nil {
		return err
	}
	defer leave()
	return s.fault(ctx, l, do(ctx, l))
}

// ask is call, for what has an answer.
func ask[T any](ctx context.Context, s *Session, do func(context.Context, *life) (T, error)) (answer T, err error) {
	err = s.call(ctx, func(ctx context.Context, l *life) (err error) {
		answer, err = do(ctx, l)
		return err
	})
	return answer, err
}

// hold takes a turn, and then a living Box.
func (s *Session) hold(ctx context.Context, t *turn) (_ context.Context, l *life, leave func(), err error) {
	if ctx, leave, err = s.enter(ctx, t); err != nil {
		return nil, nil, nil, err
	}
	if l, err = s.awake(ctx, s.limits().QueueTimeout()); err != nil {
		leave()
		return nil, nil, nil, err
	}
	return ctx, l, leave, nil
}

// fault turns the error of a call on a Box into the caller's.
func (s *Session) fault(ctx context.Context, l *life, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return whyStopped(ctx)
	case !s.bury(l, err):
		return err
	case outOfMemory(l.box, err):
		return api.Errorf(api.CodeTierUnavailable, "%s; try again, or use a session with a higher limits.memory_mb", lossNote(lostToMemory))
	}
	return lost(lostToDeath)
}

// Files is the workspace. Each call resumes the session, and keeps it from pausing, as an open reader does.
// If it can't be resumed, Stat, List and Open answer from the shelf.
func (s *Session) Files() tiers.Files { return files{s} }

type files struct{ s *Session }

func (f files) Write(ctx context.Context, path string, content io.Reader, size int64) (api.FileInfo, error) {
	return f.change(ctx, func(ctx context.Context, to tiers.Files) (api.FileInfo, error) {
		return to.Write(ctx, path, content, size)
	})
}

func (f files) Mkdir(ctx context.Context, path string) (api.FileInfo, error) {
	return f.change(ctx, func(ctx context.Context, to tiers.Files) (api.FileInfo, error) { return to.Mkdir(ctx, path) })
}

func (f files) Move(ctx context.Context, from, to string) (api.FileInfo, error) {
	return f.change(ctx, func(ctx context.Context, in tiers.Files) (api.FileInfo, error) { return in.Move(ctx, from, to) })
}

func (f files) Remove(ctx context.Context, path string) error {
	_, err := f.change(ctx, func(ctx context.Context, in tiers.Files) (api.FileInfo, error) {
		return api.FileInfo{}, in.Remove(ctx, path)
	})
	return err
}

// change is a call that the shelf must follow.
func (f files) change(ctx context.Context, do func(context.Context, tiers.Files) (api.FileInfo, error)) (api.FileInfo, error) {
	return ask(ctx, f.s, func(ctx context.Context, l *life) (api.FileInfo, error) {
		info, err := do(ctx, l.box.Files())
		if err == nil {
			f.s.changed(l)
		}
		return info, err
	})
}
