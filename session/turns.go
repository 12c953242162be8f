package session

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rung/rung/api"
)

// The bounds on one session's calls, waiting or under way.
const (
	maxTurns     = 1024
	maxCellTurns = 128
)

// turnKind says what a turn waits for, among those that came before it.
type turnKind int

const (
	// callTurn waits for a soleTurn.
	callTurn turnKind = iota
	// cellTurn waits for its interpreter's other turns as well.
	cellTurn
	// soleTurn waits for all but followTurns.
	soleTurn
	// followTurn is a callTurn that gives way to a pause.
	followTurn
)

// turn is one call's place in its session's line, from its arrival to its end.
type turn struct {
	kind        turnKind
	interpreter string
	// unasked marks the Manager's own work, which is no use of the session.
	unasked bool
	// dropping marks a cellTurn that ends its interpreter, and runs nothing.
	dropping bool

	cancel context.CancelCauseFunc
	// ready is closed when it is granted, and done when it has left.
	ready, done chan struct{}
	granted     bool
	// began is when its cell was sent.
	began time.Time
}

// enter waits for a turn. The context that it gives ends when the call must stop.
func (s *Session) enter(ctx context.Context, t *turn) (_ context.Context, leave func(), err error) {
	s.mu.Lock()
	if err := s.admitLocked(t); err != nil {
		s.mu.Unlock()
		return nil, nil, err
	}
	ctx = s.joinLocked(ctx, t, len(s.turns))
	s.mu.Unlock()
	select {
	case <-t.ready:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		defer s.leave(t)
		return nil, nil, whyStopped(ctx)
	}
	return ctx, func() { s.leave(t) }, nil
}

func (s *Session) admitLocked(t *turn) error {
	if err := s.refusalLocked(); err != nil {
		return err
	}
	ahead := 0
	for _, other := range s.turns {
		if t.kind == cellTurn && other.kind == cellTurn && other.interpreter == t.interpreter {
			ahead++
		}
	}
	switch {
	case ahead >= maxCellTurns:
		return overloaded("%d runs are waiting for this interpreter of the session; wait for them, or interrupt the one that is running", ahead)
	case len(s.turns) >= maxTurns:
		return overloaded("the session has %d calls under way; wait for some to end", len(s.turns))
	}
	return nil
}

func (s *Session) joinLocked(ctx context.Context, t *turn, at int) context.Context {
	ctx, t.cancel = context.WithCancelCause(ctx)
	t.ready, t.done = make(chan struct{}), make(chan struct{})
	s.turns = slices.Insert(s.turns, at, t)
	if !t.unasked {
		s.touchLocked()
	}
	s.grantLocked()
	return ctx
}

func (s *Session) leave(t *turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leaveLocked(t)
}

func (s *Session) leaveLocked(t *turn) {
	at := slices.Index(s.turns, t)
	if at < 0 {
		return
	}
	t.cancel(nil)
	close(t.done)
	s.turns = slices.Delete(s.turns, at, at+1)
	if !t.unasked {
		s.touchLocked()
	}
	s.grantLocked()
}

func (s *Session) grantLocked() {
	taken, first := map[string]bool{}, true
	for _, t := range s.turns {
		waits := t.kind == soleTurn && !first || t.kind == cellTurn && taken[t.interpreter]
		if !waits && !t.granted {
			t.granted = true
			close(t.ready)
		}
		switch t.kind {
		case soleTurn:
			return
		case cellTurn:
			taken[t.interpreter], first = true, false
		case callTurn:
			first = false
		}
	}
}

func (s *Session) cancelTurnsLocked(cause error) {
	for _, t := range s.turns {
		t.cancel(cause)
	}
}

// followerGrace is how long a pause waits for a follower that it has cut off, whose reader may be stuck.
const followerGrace = time.Second

// cutFollowers is for the holder of a soleTurn.
func (s *Session) cutFollowers() {
	s.mu.Lock()
	followers := slices.DeleteFunc(slices.Clone(s.turns), func(t *turn) bool { return t.kind != followTurn })
	s.mu.Unlock()
	for _, t := range followers {
		t.cancel(errCut)
	}
	grace, cancel := context.WithTimeout(s.ctx, followerGrace)
	defer cancel()
	for _, t := range followers {
		select {
		case <-t.done:
		case <-grace.Done():
		}
	}
}

// alone runs do when the calls that came before it have ended, and before any that come later.
// Once begun, do doesn't depend on the caller's staying.
func (s *Session) alone(ctx context.Context, verb string, do func() error) error {
	patience := s.limits().QueueTimeout()
	patient, cancel := context.WithTimeoutCause(ctx, patience, overloaded(
		"the session can't %s while a run or a transfer is under way, and one still was after %s (its limits.queue_timeout_ms); wait for that, or interrupt it", verb, patience))
	defer cancel()
	_, leave, err := s.enter(patient, &turn{kind: soleTurn})
	if err != nil {
		return err
	}
	defer leave()
	s.cutFollowers()
	s.work.Lock()
	defer s.work.Unlock()
	return s.explain(do())
}

// whyStopped is the error for a call whose context has ended.
func whyStopped(ctx context.Context) error {
	if cause := context.Cause(ctx); api.CodeOf(cause) != "" || errors.Is(cause, errInterrupted) {
		return cause
	}
	return ctx.Err()
}
