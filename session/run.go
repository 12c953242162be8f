package session

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// maxInterpreters bounds the names that a session remembers. A Box runs far fewer at once.
const maxInterpreters = 1024

// Run runs a cell, after all that came before it for the same interpreter, however
// long they take. The cell's queue timeout bounds only the wait for a sandbox.
func (s *Session) Run(ctx context.Context, cell tiers.Cell, sink tiers.Sink) (*Result, error) {
	arrived, t := time.Now(), &turn{kind: cellTurn, interpreter: cell.Interpreter}
	running, leave, err := s.enter(ctx, t)
	if err != nil {
		return unbegun(arrived, err)
	}
	defer leave()
	l, err := s.awake(running, cell.Limits.QueueTimeout())
	if err != nil {
		return unbegun(arrived, err)
	}
	first, err := s.enrol(cell.Interpreter)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	t.began, cell.Env = time.Now(), overlay(s.data.Env, cell.Env)
	s.mu.Unlock()

	outcome, err := l.box.Cell(running, cell, sink)
	result := &Result{Outcome: outcome, Queued: t.began.Sub(arrived), Took: time.Since(t.began), Runtime: runtimeOf(l.box, cell.Language)}
	switch {
	case err == nil:
		if outcome.StateLost {
			s.bury(l, nil) // If the whole Box went, the note mustn't blame the interpreter.
		}
	case !s.bury(l, err):
		if first {
			s.forget(cell.Interpreter)
		}
		if running.Err() != nil {
			return unbegun(arrived, whyStopped(running))
		}
		return nil, err
	case outOfMemory(l.box, err):
		result.Outcome = tiers.Killed(api.StatusMemoryLimit)
	case running.Err() != nil:
		result.Outcome = tiers.Killed(api.StatusCancelled)
	default:
		result.Outcome = tiers.Killed(api.StatusError)
	}
	s.account(l, t, result, ctx.Err() == nil)
	if result.Changed {
		s.shelveSoon(l)
	}
	return result, nil
}

// unbegun answers for a cell that was never sent.
func unbegun(arrived time.Time, err error) (*Result, error) {
	if errors.Is(err, errInterrupted) {
		return &Result{Outcome: tiers.Killed(api.StatusCancelled), Queued: time.Since(arrived)}, nil
	}
	return nil, err
}

// enrol records that an interpreter has state to lose. Only its first cell waits for the disk.
func (s *Session) enrol(interpreter string) (first bool, err error) {
	s.mu.Lock()
	_, known := s.data.Interpreters[interpreter]
	full := len(s.data.Interpreters) >= maxInterpreters
	if !known && !full {
		s.data.Interpreters[interpreter] = ""
	}
	s.mu.Unlock()
	switch {
	case known:
		return false, nil
	case full:
		return false, api.Errorf(api.CodeInvalidRequest, "context: the session has had %d contexts; use one of those, or create another session", maxInterpreters)
	}
	s.storeOrLog()
	return true, nil
}

func (s *Session) forget(interpreter string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.data.Interpreters, interpreter)
	delete(s.data.Cells, interpreter)
	s.dirty = true
}

// account counts a cell's CPU, and has its result tell of what was lost. If the
// caller has left, the interpreter's next reply does the telling.
func (s *Session) account(l *life, t *turn, r *Result, heard bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l.charged += r.CPU
	t.began = time.Time{}
	note, notice := cmp.Or(l.note, s.data.Interpreters[t.interpreter]), s.data.Notice
	switch {
	case s.ended:
		note = "the session was ended"
	case note == "" && r.StateLost:
		note = restartNote(r.Status)
	}
	r.StateNote = cmp.Or(note, notice)
	if note != "" && notice != "" {
		r.StateNote = note + "; " + notice
	}
	r.StateLost = r.StateNote != ""
	if s.data.Cells == nil {
		s.data.Cells = map[string]int{}
	}
	s.data.Cells[t.interpreter]++
	r.Cell = s.data.Cells[t.interpreter]
	switch {
	case !heard:
		s.data.Interpreters[t.interpreter] = note
	case s.life != l:
		delete(s.data.Interpreters, t.interpreter)
		delete(s.data.Cells, t.interpreter)
		s.data.Notice = ""
	default:
		s.data.Interpreters[t.interpreter], s.data.Notice = "", ""
	}
}

// restartNote explains the loss of one interpreter, in a Box that lives on.
func restartNote(status api.Status) string {
	cause := "the interpreter had exited or was killed"
	switch status {
	case api.StatusMemoryLimit:
		cause = "the interpreter ran out of memory"
	case api.StatusTimeout, api.StatusCancelled, api.StatusOutputLimit:
		cause = "the interpreter had to be killed to stop the run"
	}
	return cause + ": its variables are gone, and the files are kept"
}

func runtimeOf(box tiers.Box, language string) string {
	if namer, ok := box.(interface{ Runtime(language string) string }); ok {
		return namer.Runtime(language)
	}
	return box.Info().Runtime
}

func overlay(under, over map[string]string) map[string]string {
	if len(under) == 0 {
		return over
	}
	env := maps.Clone(under)
	maps.Copy(env, over)
	return env
}

// Interrupt cancels an interpreter's running cell, or every one's for "". Those that wait behind them still run.
func (s *Session) Interrupt(interpreter string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.turns {
		if t.kind == cellTurn && t.granted && !t.dropping && (interpreter == "" || t.interpreter == interpreter) {
			t.cancel(errInterrupted)
		}
	}
}

// Drop interrupts an interpreter, and then ends it in its turn. Its next cell starts a new one.
func (s *Session) Drop(ctx context.Context, interpreter string) error {
	s.Interrupt(interpreter)
	ctx, leave, err := s.enter(ctx, &turn{kind: cellTurn, interpreter: interpreter, dropping: true})
	if err != nil {
		return err
	}
	defer leave()
	l, err := s.awake(ctx, s.limits().QueueTimeout())
	if err != nil {
		return err
	}
	if err := l.box.Drop(ctx, interpreter); err != nil && !s.bury(l, err) {
		return err
	}
	s.forget(interpreter)
	return nil
}
