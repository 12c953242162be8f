package session

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

func TestARefusedSessionIsPausedAndReadFromItsShelf(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		s, ctx := n.create(defaults), t.Context()
		running := n.begin(s, "py", "add a; write f; wait")
		stuck, _, err := s.Files().Open(ctx, "f")
		n.ok(err)
		defer stuck.Close()
		n.with(func() { n.refusal = api.Errorf(api.CodeForbidden, "not now") })
		time.Sleep(time.Minute)
		n.is(s, api.SessionRunning)
		n.keeper.release <- struct{}{}
		n.check(<-running, api.StatusOK, "a", "")
		time.Sleep(time.Minute)
		n.reported(ActionPause)

		n.holds(s, "f", "f")
		if size, list := must(s.Files().Stat(ctx, "f")).Size, must(s.Files().List(ctx, ".", 1)); size != 1 || len(list.Files) != 1 {
			t.Errorf("got a size of %d, and %v", size, list)
		}
		_, err = s.Files().Stat(ctx, "/tmp/f")
		for _, err := range []error{err, s.Resume(ctx), s.Files().Remove(ctx, "f"), s.Drop(ctx, "py"), run(ctx, s, "py", "").err} {
			n.refuses(err, api.CodeForbidden, "not now")
		}
		if len(n.keeper.resumes) != 0 {
			t.Error("it was resumed")
		}
		n.with(func() { n.refusal = nil })
		n.gives(s, "py", "", "a", "")
	})
}

func TestFilesAreInReachWithoutASandbox(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		s := n.create(defaults)
		n.gives(s, "py", "add a; write f", "a", "")
		n.ok(s.Pause(t.Context()))
		// The fake clock would stand still while the last sync waited for a lock.
		n.is(s, api.SessionPaused)
		n.keeper.with(func() { n.keeper.down = true })
		n.holds(s, "f", "f")
		n.keeper.with(func() { n.keeper.down, n.keeper.onResume = false, func() error { return io.ErrClosedPipe } })
		n.holds(s, "f", "f")
		n.keeper.with(func() { n.keeper.onResume = nil })
		n.gives(s, "py", "", "a", "")
	})
}

func TestAnUploadIsNeverLostInSilence(t *testing.T) {
	for name, lose := range map[string]func(*node) *node{
		"a crash": (*node).crash,
		"a death": func(n *node) *node { n.keeper.alive()[0].end(tiers.ErrBoxLost); return n },
	} {
		t.Run(name, func(t *testing.T) {
			onNode(t, Options{}, func(t *testing.T, n *node) {
				s := n.create(defaults)
				// With a sync taken to be under way, none begins.
				s.current().shelving = true
				must(s.Files().Write(t.Context(), "f", strings.NewReader("f"), 1))
				n = lose(n)
				s = n.find(s.id)
				_, _, err := s.Files().Open(t.Context(), "f")
				n.refuses(err, api.CodeNotFound, "may be lost")
				n.gives(s, "py", "", "", "may be lost")
				n.gives(s, "py", "", "", "")

				must(s.Files().Write(t.Context(), "f", strings.NewReader("f"), 1))
				time.Sleep(time.Minute)
				n = lose(n)
				s = n.find(s.id)
				n.holds(s, "f", "f")
				n.gives(s, "sh", "", "", "")
			})
		})
	}
}
