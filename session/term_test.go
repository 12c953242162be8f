package session

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/rung/rung/api"
)

func (n *node) createFor(length time.Duration, thenPause bool, l api.Lifetimes) *Session {
	r := record()
	r.Term = api.Term{LengthMS: length.Milliseconds(), ThenPause: thenPause}
	return must(n.Create(n.t.Context(), r, l))
}

func TestATermKeepsASessionRunningAndThenEndsIt(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		s := n.createFor(time.Minute, false, api.Lifetimes{PauseAfterMS: 1000, IdleTimeoutMS: 2000})
		time.Sleep(59 * time.Second)
		n.is(s, api.SessionRunning)
		n.ok(s.Renew(10_000))
		n.refuses(s.Renew(dayMS+1), api.CodeInvalidRequest, "at most 24h")
		running := n.begin(s, "py", "wait")
		time.Sleep(9 * time.Second)
		n.find(s.id)
		time.Sleep(2 * time.Second)
		n.check(<-running, api.StatusCancelled, "", "was ended")
		n.reported(ActionExpire)
		n.refuses(n.create(defaults).Renew(1000), api.CodeInvalidRequest, "wasn't made with a term")
	})
}

func TestOnlyAPauseOnRequestStopsATerm(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		asked, unasked := n.createFor(time.Minute, false, defaults), n.createFor(time.Minute, false, defaults)
		n.gives(asked, "py", "add a", "a", "")
		n.ok(asked.Pause(t.Context()))
		n = n.restart()
		n.find(unasked.id)
		time.Sleep(2 * time.Minute)
		if _, alive := n.Get(unasked.id); alive {
			t.Error("a restart stopped a term")
		}
		asked = n.find(asked.id)
		n.gives(asked, "py", "add b", "ab", "")
		if term := asked.Record().Term; term.Suspended || time.Until(term.EndsAt) != time.Minute {
			t.Errorf("resuming left the term %+v", term)
		}
	})
}

func TestATermCanEndInAPause(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		s := n.createFor(time.Minute, true, defaults)
		for _, want := range []string{"a", "aa"} {
			n.gives(s, "py", "add a", want, "")
			time.Sleep(59 * time.Second)
			n.is(s, api.SessionRunning)
			time.Sleep(3 * time.Second)
			n.is(s, api.SessionPaused)
			if !s.Record().Term.Suspended {
				t.Error("the term runs on")
			}
		}
	})
}

func TestContextsAndCountsOutliveARestartAndGoToForks(t *testing.T) {
	onNode(t, Options{}, func(t *testing.T, n *node) {
		s, kept := n.create(defaults), api.Context{Name: "kept", Language: api.Bash, Dir: "/tmp"}
		counts := func(s *Session, want int) {
			t.Helper()
			if got := run(t.Context(), s, "py", ""); got.err != nil || got.Cell != want {
				t.Errorf("got %+v, want cell %d", got, want)
			}
		}
		n.ok(s.AddContext(api.Context{Name: "removed"}))
		n.ok(s.AddContext(kept))
		n.ok(s.RemoveContext("removed"))
		counts(s, 1)
		n = n.restart()
		s = n.find(s.id)
		fork := n.find(must(s.Fork(t.Context(), 1))[0].ID)
		counts(s, 2)
		counts(fork, 2)
		n.ok(s.Drop(t.Context(), "py"))
		counts(s, 1)
		for i := 1; i < maxContexts; i++ {
			n.ok(s.AddContext(api.Context{Name: strconv.Itoa(i)}))
		}
		n.refuses(s.AddContext(api.Context{Name: "more"}), api.CodeInvalidRequest, "remove some")
		if got := fork.Contexts(); !slices.Equal(got, []api.Context{kept}) {
			t.Errorf("the fork has the contexts %v", got)
		}
	})
}
