package session

import (
	"context"
	"errors"
	"io"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

func TestAPauseTakesItsTurn(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		s := n.create(defaults)
		running, queued := n.begin(s, "py", "add a; wait"), n.begin(s, "py", "add b; write f")
		n.refuses(s.Pause(t.Context()), api.CodeOverloaded, "can't pause while a run")
		_, err := s.Fork(t.Context(), 1)
		n.refuses(err, api.CodeOverloaded, "can't fork while a run")

		paused := behind(func() error { return s.Pause(t.Context()) })
		later := n.begin(s, "sh", "add c")
		if len(later)+len(paused) > 0 {
			t.Fatal("a call went out of turn")
		}
		n.keeper.release <- struct{}{}
		n.check(<-running, api.StatusOK, "a", "")
		n.check(<-queued, api.StatusOK, "ab", "")
		n.ok(<-paused)
		n.check(<-later, api.StatusOK, "c", "")

		content, _, err := s.Files().Open(t.Context(), "f")
		n.ok(err)
		n.refuses(s.Pause(t.Context()), api.CodeOverloaded, "transfer")
		n.ok(errors.Join(content.Close(), content.Close(), s.Pause(t.Context()), s.Pause(t.Context())))
		if len(n.keeper.alive()) != 0 || len(n.keeper.resumes) != 1 {
			t.Errorf("%d boxes are alive, after %d resumes", len(n.keeper.alive()), len(n.keeper.resumes))
		}
		n.gives(s, "py", "", "ab", "")
	})
}

func TestCallersShareOneResumeAndMayLeaveIt(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		s := n.create(defaults)
		n.gives(s, "py", "add a", "a", "")
		gate := make(chan error)
		n.keeper.with(func() {
			n.keeper.onSave, n.keeper.onResume = func(*fakeBox) error { return <-gate }, func() error { return <-gate }
		})

		ctx, leave := context.WithCancel(t.Context())
		paused := behind(func() error { return s.Pause(ctx) })
		leave()
		gate <- nil
		n.ok(<-paused)

		ctx, leave = context.WithCancel(t.Context())
		first := behind(func() error { return s.Resume(ctx) })
		second, third := n.begin(s, "py", ""), n.begin(s, "sh", "")
		if leave(); !errors.Is(<-first, context.Canceled) {
			t.Error("a caller couldn't leave")
		}
		close(gate)
		n.check(<-second, api.StatusOK, "a", "")
		n.check(<-third, api.StatusOK, "", "")
		if len(n.keeper.resumes) != 1 {
			t.Errorf("it was resumed %d times", len(n.keeper.resumes))
		}
	})
}

func TestAFailedPauseLosesOnlyWhatItMust(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		s := n.create(defaults)
		n.gives(s, "py", "add a", "a", "")
		plenty := n.freeBytes
		n.freeBytes = func(string) int64 { return 1 << 20 }
		n.refuses(s.Pause(t.Context()), api.CodeOverloaded, "disk lacks")
		n.freeBytes = plenty
		n.keeper.with(func() { n.keeper.onSave = func(*fakeBox) error { return syscall.ENOSPC } })
		n.refuses(s.Pause(t.Context()), api.CodeOverloaded, "disk is full")
		n.gives(s, "py", "write f", "a", "")

		n.keeper.with(func() { n.keeper.onSave = func(b *fakeBox) error { b.Close(); return io.ErrShortWrite } })
		if err := s.Pause(t.Context()); !errors.Is(err, io.ErrShortWrite) || api.CodeOf(err) != api.CodeTierUnavailable {
			t.Errorf("the pause gave %v", err)
		}
		n.keeper.with(func() { n.keeper.onSave = nil })
		n.gives(s, "py", "", "", "while it was being saved")
		n.holds(s, "f", "f")
		n.reported(ActionLost)
	})
}

func TestASandboxsDeathIsNamedWhereverItComes(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		s := n.create(defaults)
		n.gives(s, "py", "add a", "a", "")
		n.ok(s.Pause(t.Context()))
		n.keeper.with(func() { n.keeper.stillborn = true })
		n.refuses(s.Resume(t.Context()), api.CodeTierUnavailable, "sandbox died")
		n.keeper.with(func() { n.keeper.stillborn = false })
		n.gives(s, "py", "", "a", "")
		n.gives(s, "py", "fall", "", "the session's sandbox died")
	})
}

func TestAPassingFaultKeepsTheStateAndAStaleOneKeepsTheFiles(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		s := n.create(defaults)
		n.gives(s, "py", "add a; write f", "a", "")
		n = n.restart()
		s = n.find(s.id)
		n.keeper.with(func() { n.keeper.down = true })
		n.refuses(run(t.Context(), s, "py", "").err, api.CodeTierUnavailable, "being set up")
		n.keeper.with(func() { n.keeper.down, n.keeper.onResume = false, func() error { return io.ErrClosedPipe } })
		if err := s.Resume(t.Context()); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("the resume gave %v", err)
		}
		n.keeper.with(func() { n.keeper.down, n.keeper.onResume = true, nil })
		waiting := n.begin(s, "py", "")
		time.Sleep(5 * time.Second)
		n.keeper.with(func() { n.keeper.down = false })
		n.check(<-waiting, api.StatusOK, "a", "")

		n.ok(s.Pause(t.Context()))
		n.keeper.with(func() { n.keeper.onResume = func() error { return tiers.ErrStale } })
		n.holds(s, "f", "f")
		n.gives(s, "py", "add b", "b", "upgrade")
		n.gives(s, "py", "", "b", "")
		n.reported(ActionLost)
	})
}

func TestAFollowerGoesOnThroughAForkAndGivesWayToAPause(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		s := n.create(defaults)
		follow := func() error {
			code, err := s.Processes().Follow(t.Context(), 1, nil)
			if err == nil && code != 7 {
				t.Errorf("the exit code is %d", code)
			}
			return err
		}
		follower := behind(follow)
		time.Sleep(time.Hour)
		n.is(s, api.SessionRunning)
		must(s.Fork(t.Context(), 1))
		n.keeper.release <- struct{}{}
		n.ok(<-follower)

		follower = behind(follow)
		n.ok(s.Pause(t.Context()))
		n.refuses(<-follower, api.CodeSessionUnavailable, "was paused")
		n.is(s, api.SessionPaused)
		follower = behind(follow)
		n.restart()
		n.refuses(<-follower, api.CodeSessionUnavailable, "shutting down")
	})
}

func TestTheIdlestSessionMakesRoom(t *testing.T) {
	onNode(t, Options{MaxRunning: 2}, func(t *testing.T, n *node) {
		a, b := n.create(defaults), n.create(defaults)
		n.gives(b, "py", "add b", "b", "")
		time.Sleep(time.Second)
		n.gives(a, "py", "add a", "a", "")
		c := n.create(defaults)
		n.is(a, api.SessionRunning)
		n.is(b, api.SessionPaused)
		n.reported(ActionPause)

		first, second := n.begin(a, "py", "wait"), n.begin(c, "py", "wait")
		_, err := n.Create(t.Context(), record(), defaults)
		n.refuses(err, api.CodeOverloaded, "as many sessions as it may (2)")
		waiting := n.begin(b, "py", "")
		a.Interrupt("")
		<-first
		n.check(<-waiting, api.StatusOK, "b", "")
		n.is(a, api.SessionPaused)
		c.Interrupt("")
		<-second
		if n.held != 3 || len(n.keeper.alive()) != 2 {
			t.Errorf("%d sessions have %d boxes", n.held, len(n.keeper.alive()))
		}
	})
}

func TestTheDiskBudgetRefusesNewSessionsFirstAndNeverAShutdown(t *testing.T) {
	onNode(t, Options{DiskMB: 1}, func(t *testing.T, n *node) {
		a, b := n.create(defaults), n.create(defaults)
		n.gives(b, "py", "add b", "b", "")
		_, err := a.Fork(t.Context(), MaxForks)
		n.refuses(err, api.CodeOverloaded, "RUNG_SESSION_DISK_MB")
		must(a.Files().Write(t.Context(), "big", strings.NewReader(strings.Repeat("x", 1<<20)), -1))
		time.Sleep(time.Second)
		_, err = n.Create(t.Context(), record(), defaults)
		n.refuses(err, api.CodeOverloaded, "RUNG_SESSION_DISK_MB")
		n.refuses(b.Pause(t.Context()), api.CodeOverloaded, "runs on")
		n = n.restart()
		n.gives(n.find(b.id), "py", "", "b", "")
		n.find(a.id).End()
		n.ok(n.find(b.id).Pause(t.Context()))
	})
}
