package session

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

func TestForksDivergeAndOnlyTheyGetNewRandomness(t *testing.T) {
	onNode(t, Options{MaxRunning: 1}, func(t *testing.T, n *node) {
		s := n.create(api.Lifetimes{LifetimeMS: 60_000})
		n.gives(s, "py", "add a; write f", "a", "")
		time.Sleep(30 * time.Second)
		forks := must(s.Fork(t.Context(), 2))
		n.is(s, api.SessionRunning)
		if f := forks[1]; f.ForkedFrom != s.id || f.State != api.SessionPaused || f.Busy || time.Until(f.ExpiresAt) != time.Minute || n.held != 3 {
			t.Errorf("a fork is %+v, with %d in the quota", f, n.held)
		}
		n.gives(s, "py", "add p", "ap", "")
		s.End()

		n = n.crash()
		one, two := n.find(forks[0].ID), n.find(forks[1].ID)
		three := n.find(must(two.Fork(t.Context(), 1))[0].ID)
		n.is(two, api.SessionPaused)
		n.gives(one, "py", "add 1", "a1", "")
		n.gives(two, "py", "add 2", "a2", "")
		n.gives(three, "py", "add 3", "a3", "")
		n.gives(one, "py", "", "a1", "")
		if want := []bool{true, true, true, false}; !slices.Equal(n.keeper.resumes, want) {
			t.Errorf("the resumes' fork flags are %v, want %v", n.keeper.resumes, want)
		}
		n.keeper.with(func() { n.keeper.onResume = func() error { return tiers.ErrStale } })
		n.holds(three, "f", "f")
		one.End()
		two.End()
		three.End()
		n.leftNothing()
	})
}

func TestAForkMakesAllOrNone(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		s := n.create(defaults)
		n.gives(s, "py", "add a", "a", "")
		for _, count := range []int{0, MaxForks + 1} {
			_, err := s.Fork(t.Context(), count)
			n.refuses(err, api.CodeInvalidRequest, "count")
		}
		n.with(func() { n.quota = 3 })
		_, err := s.Fork(t.Context(), 3)
		n.refuses(err, api.CodeQuotaExceeded, "")

		ctx, leave := context.WithCancel(t.Context())
		n.keeper.with(func() { n.keeper.onSave = func(*fakeBox) error { leave(); return nil } })
		if _, err := s.Fork(ctx, 2); !errors.Is(err, context.Canceled) || len(n.List("")) != 1 {
			t.Errorf("a fork whose caller left gave %v, and %d sessions", err, len(n.List("")))
		}
		n.gives(s, "py", "", "a", "")
		s.End()
		n.leftNothing()
	})
}

func TestAParentThatCannotRunOnIsPaused(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		s := n.create(defaults)
		n.gives(s, "py", "add a", "a", "")
		n.keeper.with(func() { n.keeper.onResume = func() error { return errors.New("no memory just now") } })
		must(s.Fork(t.Context(), 1))
		n = n.crash()
		n.gives(n.find(s.id), "py", "", "a", "")
	})
}

func TestAForkOfALostStateHasItsFilesAndSaysSo(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		s := n.create(defaults)
		n.gives(s, "py", "add a; write f", "a", "")
		n = n.crash()
		fork := n.find(must(n.find(s.id).Fork(t.Context(), 1))[0].ID)
		n.gives(fork, "py", "", "", "without saving")
		n.holds(fork, "f", "f")
	})
}
