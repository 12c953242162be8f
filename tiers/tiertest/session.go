package tiertest

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// Session is a Box with what a test needs to use it. Its methods fail the test on any error.
type Session struct {
	tiers.Box
	Keeper tiers.Keeper
	Spec   tiers.Spec
}

// OpenSession opens a Box, with patient timeouts, that is closed when the test ends.
func OpenSession(t testing.TB, keeper tiers.Keeper, limits api.Limits, imports ...string) *Session {
	t.Helper()
	spec, _ := Prepare(api.RunRequest{Limits: limits})
	spec.Language, spec.Imports = "", imports
	box, err := keeper.Open(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(box.Close)
	return &Session{box, keeper, spec}
}

// Try runs a request's program in the interpreter of its language.
func (s *Session) Try(ctx context.Context, request api.RunRequest) (*api.RunReply, *tiers.Outcome, error) {
	_, program := Prepare(request)
	sink := tiers.NewCollector(s.Spec.Limits.OutputBytes)
	outcome, err := s.Cell(ctx, tiers.Cell{Program: *program, Interpreter: program.Language, Limits: s.Spec.Limits}, sink)
	if err != nil {
		return nil, nil, err
	}
	return sink.Reply(outcome), outcome, nil
}

// Print runs a request that must end well and keep its state, and returns its output.
func (s *Session) Print(t testing.TB, request api.RunRequest) string {
	t.Helper()
	reply, outcome, err := s.Try(t.Context(), request)
	if err != nil || reply.Status != api.StatusOK || outcome.StateLost {
		t.Fatalf("%s\ngave %+v, %+v, %v", request.Code, reply, outcome, err)
	}
	return strings.TrimSpace(reply.Stdout)
}

// Expect is Print for output that is known.
func (s *Session) Expect(t testing.TB, request api.RunRequest, want string) {
	t.Helper()
	if got := s.Print(t, request); got != want {
		t.Errorf("%s\nprinted %q, not %q", request.Code, got, want)
	}
}

// Pause saves the Box in a new folder.
func (s *Session) Pause(t testing.TB) (dir string) {
	t.Helper()
	dir = t.TempDir()
	if err := s.Save(t.Context(), dir); err != nil {
		t.Fatal(err)
	}
	return dir
}

// Resume starts another Box from hard links to a saved one, and removes them at once.
func (s *Session) Resume(t testing.TB, dir string, fork bool) *Session {
	t.Helper()
	links := linked(t, dir)
	box, err := s.Keeper.Resume(t.Context(), s.Spec, links, fork)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(box.Close)
	if err := os.RemoveAll(links); err != nil {
		t.Fatal(err)
	}
	return &Session{box, s.Keeper, s.Spec}
}

func linked(t testing.TB, dir string) string {
	t.Helper()
	links := t.TempDir()
	entries, err := os.ReadDir(dir)
	for i := 0; err == nil && i < len(entries); i++ {
		err = os.Link(filepath.Join(dir, entries[i].Name()), filepath.Join(links, entries[i].Name()))
	}
	if err != nil {
		t.Fatal(err)
	}
	return links
}
