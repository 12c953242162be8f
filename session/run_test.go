package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

var defaults api.Lifetimes

func TestRunsOfOneInterpreterGoInOrderHoweverLongTheyWait(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		s := n.create(defaults)
		replies, want := []<-chan reply{n.begin(s, "py", "wait")}, []string{""}
		for i := 1; i < maxCellTurns; i++ {
			replies, want = append(replies, n.begin(s, "py", fmt.Sprint("add ", i))), append(want, fmt.Sprint(want[i-1], i))
		}
		n.refuses(run(t.Context(), s, "py", "").err, api.CodeOverloaded, "interrupt")
		n.gives(s, "sh", "add beside", "beside", "")
		time.Sleep(time.Hour)
		if r := s.Record(); !r.Busy || r.State != api.SessionRunning {
			t.Errorf("a session with a long cell is %+v", r)
		}
		n.keeper.release <- struct{}{}
		for i, done := range replies {
			r := <-done
			if n.check(r, api.StatusOK, want[i], ""); r.Queued+r.Took != time.Hour || (r.Queued == 0) != (i == 0) {
				t.Fatalf("run %d queued for %s and took %s", i, r.Queued, r.Took)
			}
		}
	})
}

func TestAnInterruptStopsOnlyWhatIsRunning(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		s := n.create(defaults)
		first, other := n.begin(s, "py", "add a; wait"), n.begin(s, "sh", "wait")
		ctx, leave := context.WithCancel(t.Context())
		left := behind(func() reply { return run(ctx, s, "py", "add never") })
		next := n.begin(s, "py", "add b")
		if leave(); !errors.Is((<-left).err, context.Canceled) {
			t.Error("a run whose caller left wasn't given up")
		}
		s.Interrupt("py")
		n.check(<-first, api.StatusCancelled, "a", "")
		n.check(<-next, api.StatusOK, "ab", "")
		if len(other) > 0 {
			t.Error("another interpreter was interrupted")
		}
		s.Interrupt("")
		n.check(<-other, api.StatusCancelled, "", "")

		unsent := n.begin(s, "py", "queue")
		s.Interrupt("")
		n.check(<-unsent, api.StatusCancelled, "", "")

		again := n.begin(s, "py", "wait")
		n.ok(s.Drop(t.Context(), "py"))
		n.check(<-again, api.StatusCancelled, "ab", "")
		n.gives(s, "py", "add c", "c", "")
	})
}

func TestALossIsToldOnceToEachInterpreterThatHadState(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		s := n.create(defaults)
		must(s.Files().Write(t.Context(), "upload", strings.NewReader("data"), 4))
		n.gives(s, "py", "add a; write made", "a", "")
		n.gives(s, "sh", "add b", "b", "")
		time.Sleep(time.Second)
		beside := n.begin(s, "js", "wait")

		n.check(run(t.Context(), s, "py", "hog"), api.StatusMemoryLimit, "so far", "out of memory")
		n.check(<-beside, api.StatusMemoryLimit, "", "out of memory")
		n.gives(s, "py", "add c", "c", "")
		n.gives(s, "new", "", "", "")
		n.gives(s, "sh", "", "", "out of memory")
		n.gives(s, "sh", "", "", "")
		n.holds(s, "upload", "data")
		n.holds(s, "made", "made")

		n.keeper.alive()[0].end(tiers.ErrBoxLost)
		n.is(s, api.SessionPaused)
		n = n.restart()
		s = n.find(s.id)
		n.gives(s, "py", "", "", "sandbox died")
		n.gives(s, "js", "", "", "")
		n.holds(s, "made", "made")
		n.reported()
	})
}

func TestALossThatItsCallerMissedIsToldToTheNext(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		s := n.create(defaults)
		n.gives(s, "py", "add a; crash", "", "interpreter had exited")
		ctx, leave := context.WithCancel(t.Context())
		left := behind(func() reply { return run(ctx, s, "py", "add a; wait; crash") })
		leave()
		<-left
		n.gives(s, "py", "", "", "had to be killed")
		n.gives(s, "py", "", "", "")
	})
}

func TestATrivialCellLeavesTheDiskAlone(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		r := record()
		r.Env = map[string]string{"MODE": "kept"}
		s := must(n.Create(t.Context(), r, defaults))
		n.gives(s, "py", "env MODE", "kept", "")
		path := filepath.Join(s.dir, recordFile)
		// The link keeps the file's number from being used again.
		n.ok(os.Link(path, path+".before"))
		time.Sleep(time.Second)
		s.UsedBy("key_2")
		n.gives(s, "py", "add a", "a", "")
		synctest.Wait()
		now := must(os.Stat(path))
		if !os.SameFile(now, must(os.Stat(path+".before"))) || len(must(os.ReadDir(s.dir))) != 2 || now.Mode() != 0o600 {
			t.Errorf("the folder has %v, and the record the mode %s", must(os.ReadDir(s.dir)), now.Mode())
		}
		time.Sleep(flushEvery * sweepPeriod)
		if got, want := n.crash().find(s.id).Record(), s.Record(); !got.LastUsedAt.Equal(want.LastUsedAt) || got.KeyID != "key_2" {
			t.Errorf("the sweep stored %+v, want %+v", got, want)
		}
	})
}

func TestCPUIsCountedOnce(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		s := n.create(defaults)
		done := n.begin(s, "py", "burn; wait")
		time.Sleep(time.Minute)
		n.keeper.release <- struct{}{}
		<-done
		box := n.keeper.alive()[0]
		burn := func() { box.with(func() { box.cpu += 3 * time.Second }) }
		burn()
		time.Sleep(time.Minute)
		if synctest.Wait(); n.spent != 3*time.Second {
			t.Errorf("%s were reported, of 3s outside cells", n.spent)
		}
		burn()
		if n.ok(s.Pause(t.Context())); n.spent != 6*time.Second {
			t.Errorf("%s were reported by the pause, of 6s outside cells", n.spent)
		}
	})
}
