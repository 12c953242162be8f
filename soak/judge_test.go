package soak

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
)

func TestTheJudgeRefusesWrongAnswers(t *testing.T) {
	own := marker(7)
	w := want{stdout: own + "\n", result: "42", files: map[string]string{"out": own}, tiers: []api.Tier{api.Wasm}}
	right := func() *api.RunReply {
		return &api.RunReply{
			Status: api.StatusOK, Stdout: own + "\n", Tier: api.Wasm,
			Results: []api.Bundle{{"text/plain": "42"}}, Files: []api.OutputFile{{Path: "out", Content: own}},
		}
	}
	j := &job{soak: &soak{record: newRecord()}, marker: own}
	if err := j.check(call{}, w, right()); err != nil {
		t.Errorf("the right answer: %v", err)
	}
	for name, spoil := range map[string]func(*api.RunReply){
		"another's output":          func(r *api.RunReply) { r.Stdout = marker(77) + "\n" },
		"another's marker anywhere": func(r *api.RunReply) { r.Route.Reasons = []string{marker(8)} },
		"no output":                 func(r *api.RunReply) { r.Stdout = "" },
		"output twice":              func(r *api.RunReply) { r.Stdout += r.Stdout },
		"stray stderr":              func(r *api.RunReply) { r.Stderr = "x" },
		"a wrong result":            func(r *api.RunReply) { r.Results[0]["text/plain"] = "41" },
		"a wrong file":              func(r *api.RunReply) { r.Files[0].Content = "" },
		"an extra file":             func(r *api.RunReply) { r.Files = append(r.Files, api.OutputFile{Path: "in"}) },
		"a wrong status":            func(r *api.RunReply) { r.Status = api.StatusMemoryLimit },
		"a wrong exit code":         func(r *api.RunReply) { r.ExitCode = 137 },
		"a wrong rung":              func(r *api.RunReply) { r.Tier = api.GVisor },
		"an exception":              func(r *api.RunReply) { r.Exception = &api.Exception{Message: "x"} },
		"truncation":                func(r *api.RunReply) { r.Truncated = true },
		"a loss outside a session":  func(r *api.RunReply) { r.StateLost = true },
	} {
		reply := right()
		spoil(reply)
		if err := j.check(call{}, w, reply); !isFinding(err) {
			t.Errorf("%s gave %v", name, err)
		}
	}
	if w.checkEvents(own+"\n", right()) != nil || w.checkEvents(own[:4], nil) != nil ||
		w.checkEvents("", right()) == nil || w.checkEvents(own+"\n"+own, nil) == nil {
		t.Error("a stream's events are judged wrongly")
	}
	for _, status := range []api.Status{api.StatusOK, api.StatusError, api.StatusTimeout, api.StatusMemoryLimit, api.StatusCancelled} {
		reply := right()
		if reply.Status, w.endless = status, true; !isFinding(j.check(call{}, w, reply)) {
			t.Errorf("a killed program may end with %s", status)
		}
	}
}

func TestAnErrorNeedsTheRightKill(t *testing.T) {
	at := func(second int) time.Time { return time.Unix(int64(second), 0) }
	hit := func(t target, began, over int, names ...string) wave { return wave{{t, names, at(began), at(over)}} }
	died := func(tier, log string) error {
		return api.Errorf(api.CodeInternal, "the %s sandbox died before its program had ended; run it again, and see the server's log for %s", tier, log)
	}
	code := func(code api.Code) error { return api.Errorf(code, "words") }
	lostNode := api.Errorf(api.CodeInternal, "node b died or stopped answering while it had this run")
	plain := call{via: "a", tiers: ladder[:2], sent: at(10), ended: at(20), queueTimeout: time.Minute}
	with := func(change func(*call)) call {
		c := plain
		change(&c)
		return c
	}
	for name, c := range map[string]struct {
		kills     wave
		call      call
		err       error
		explained bool
	}{
		"a killed worker":              {hit("wasm", 15, 16), plain, died("wasm", "the cause"), true},
		"no kill":                      {nil, plain, died("wasm", "the cause"), false},
		"a kill that was over":         {hit("wasm", 8, 9), plain, died("wasm", "the cause"), false},
		"a later kill":                 {hit("wasm", 21, 22), plain, died("wasm", "the cause"), false},
		"another rung's kill":          {hit("gvisor", 15, 16), plain, died("wasm", "the cause"), false},
		"a rung that it can't use":     {hit("microvm", 15, 16), plain, died("microvm", "rung-x-1"), false},
		"its own sandbox":              {hit("gvisor", 15, 16, "rung-x-1"), plain, died("gvisor", "rung-x-1"), true},
		"another sandbox":              {hit("gvisor", 15, 16, "rung-x-1"), plain, died("gvisor", "rung-x-11"), false},
		"no cause named":               {hit("wasm", 15, 16), plain, code(api.CodeInternal), false},
		"its peer":                     {hit(nodeTarget, 15, 30, "b"), plain, lostNode, true},
		"another peer":                 {hit(nodeTarget, 15, 30, "c"), plain, lostNode, false},
		"cut by its node's death":      {hit(nodeTarget, 15, 30, "a"), plain, io.ErrUnexpectedEOF, true},
		"cut by a living node":         {hit(nodeTarget, 15, 30, "b"), plain, io.ErrUnexpectedEOF, false},
		"a hang":                       {hit(nodeTarget, 15, 30, "a"), plain, context.DeadlineExceeded, false},
		"overloaded early":             {nil, plain, code(api.CodeOverloaded), false},
		"overloaded after its wait":    {nil, with(func(c *call) { c.queueTimeout = time.Second }), code(api.CodeOverloaded), true},
		"overloaded by a crowd":        {nil, with(func(c *call) { c.crowd = queueDepth + 1 }), code(api.CodeOverloaded), true},
		"a quota that it lacks":        {nil, plain, code(api.CodeQuotaExceeded), false},
		"a rung missing for no reason": {hit(redisTarget, 5, 30), plain, code(api.CodeTierUnavailable), false},
		"a known key without Redis":    {hit(redisTarget, 5, 30), plain, code(api.CodeStoreUnavailable), false},
		"a write without Redis":        {hit(redisTarget, 5, 30), with(func(c *call) { c.stored = true }), code(api.CodeStoreUnavailable), true},
		"a session that vanished":      {hit(nodeTarget, 5, 30), with(func(c *call) { c.inSession = true }), code(api.CodeNotFound), false},
		"an undocumented code":         {hit("wasm", 15, 16), plain, code("surprise"), false},
	} {
		if _, wrong := c.kills.excuse(c.call, c.err); (wrong == nil) != c.explained {
			t.Errorf("%s: explained should be %v, but got %v", name, c.explained, wrong)
		}
	}

	for note, cause := range map[string]target{
		"the session's sandbox died: variables are gone": "gvisor", "the server stopped without saving the session": nodeTarget,
		"the session ran out of memory": "", "the interpreter had exited or was killed": "", "the saved state can't be resumed": "",
	} {
		for _, killed := range []target{"gvisor", "microvm", nodeTarget, redisTarget} {
			reply := &api.RunReply{Status: api.StatusError, StateLost: true, StateNote: note}
			if err := hit(killed, 5, 6).checkLoss(plain, reply); (err == nil) != (killed == cause) {
				t.Errorf("%q after a kill of %s: %v", note, killed, err)
			}
		}
	}
}

func TestALeakIsWhatPassesItsTolerance(t *testing.T) {
	start := levels{readyWorkers: 5, descriptors: 40, cgroups: 2}
	for leak, end := range map[string]levels{
		"":              {readyWorkers: 6, descriptors: 40 + descriptors.slack + descriptors.each, cgroups: 2},
		"descriptors":   {readyWorkers: 3, descriptors: 41 + descriptors.slack, cgroups: 2},
		"other cgroups": {readyWorkers: 9, descriptors: 40, cgroups: 3},
	} {
		if got, _, _ := strings.Cut(strings.Join(start.leaks(end), ""), ":"); got != leak {
			t.Errorf("%v leaks %q, not %q", end, got, leak)
		}
	}
	if len(start.leaks(levels{readyWorkers: 5})) != 2 {
		t.Error("a gauge that wasn't read counts as back")
	}
}
