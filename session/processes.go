package session

import (
	"context"
	"errors"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// Processes runs commands. Each call resumes the session. A follower keeps it
// from being idle, carries on through a fork, and gets an error at a pause.
func (s *Session) Processes() tiers.Processes { return processes{s} }

type processes struct{ s *Session }

func (p processes) Start(ctx context.Context, command tiers.Command) (tiers.Process, error) {
	command.Env = overlay(p.s.Record().Env, command.Env)
	return ask(ctx, p.s, func(ctx context.Context, l *life) (tiers.Process, error) {
		return l.box.Processes().Start(ctx, command)
	})
}

func (p processes) List(ctx context.Context) ([]tiers.Process, error) {
	return ask(ctx, p.s, func(ctx context.Context, l *life) ([]tiers.Process, error) { return l.box.Processes().List(ctx) })
}

func (p processes) Input(ctx context.Context, pid int, data []byte, last bool) error {
	return p.s.call(ctx, func(ctx context.Context, l *life) error { return l.box.Processes().Input(ctx, pid, data, last) })
}

func (p processes) Signal(ctx context.Context, pid, signal int) error {
	return p.s.call(ctx, func(ctx context.Context, l *life) error { return l.box.Processes().Signal(ctx, pid, signal) })
}

func (p processes) Follow(ctx context.Context, pid int, sink tiers.Sink) (exitCode int, err error) {
	for again := false; ; again = true {
		if exitCode, err = p.follow(ctx, pid, sink, again); !errors.Is(err, errCut) {
			return exitCode, err
		}
	}
}

// follow gives errCut if it had to give way. A follower that comes again doesn't undo the pause that cut it off.
func (p processes) follow(ctx context.Context, pid int, sink tiers.Sink, again bool) (int, error) {
	s, t := p.s, &turn{}
	ctx, leave, err := s.enter(ctx, t)
	if err != nil {
		return 0, err
	}
	defer leave()
	if again && s.current() == nil {
		return 0, api.Errorf(api.CodeSessionUnavailable, "the session was paused, with the process in it; follow it again to resume both")
	}
	l, err := s.awake(ctx, s.limits().QueueTimeout())
	if err != nil {
		return 0, err
	}
	s.mu.Lock()
	t.kind = followTurn
	s.grantLocked()
	s.mu.Unlock()

	exitCode, err := l.box.Processes().Follow(ctx, pid, sink)
	switch {
	case err == nil:
		s.changed(l)
	case errors.Is(context.Cause(ctx), errCut):
		return 0, errCut
	}
	return exitCode, s.fault(ctx, l, err)
}
