package gvisor_test

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gvisor"
	"github.com/rung/rung/gvisor/gvisortest"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
)

func TestConformance(t *testing.T) {
	tier := gvisortest.New(t)
	tiertest.Conform(t, tier)
	tiertest.Linux(t, tier)
}

func TestClonesShareNoRandomState(t *testing.T) {
	tier, seen := gvisortest.New(t), map[string]bool{}
	for range 3 {
		reply := tiertest.Run(t, tier, api.RunRequest{
			Code: "import numpy, os, random, tempfile\nprint(numpy.random.rand(), random.random(), os.urandom(9).hex(), tempfile.mktemp())",
		})
		for value := range strings.FieldsSeq(reply.Stdout) {
			seen[value] = true
		}
	}
	if len(seen) != 12 {
		t.Errorf("three clones drew %v", seen)
	}
}

func TestLimitsAreHeldFromOutside(t *testing.T) {
	tier := gvisortest.New(t)
	const fill = "kept = b'x' * (%d << 20)\nprint('fits')"
	for _, c := range []tiertest.Case{
		{
			Name: "memory within the limit", Want: tiertest.Want{Stdout: "fits\n"},
			Request: api.RunRequest{Code: fmt.Sprintf(fill, 48), Limits: api.Limits{MemoryMB: 64}},
		},
		{
			Name: "memory past the limit", Want: tiertest.Want{Status: api.StatusMemoryLimit},
			Request: api.RunRequest{Code: fmt.Sprintf(fill, 100), Limits: api.Limits{MemoryMB: 64}},
		},
		{Name: "a program's own 137", Request: api.RunRequest{Code: "raise SystemExit(137)"}, Want: tiertest.Want{ExitCode: 137}},
		{
			// A loaded host can only make the share smaller.
			Name: "a share of a CPU", Want: tiertest.Want{Stdout: "True\n"},
			Request: api.RunRequest{Limits: api.Limits{CPUs: 0.2}, Code: "import time\nend = time.monotonic() + 1\nwhile time.monotonic() < end: pass\nprint(True)"},
		},
	} {
		t.Run(c.Name, func(t *testing.T) {
			start := time.Now()
			reply := tiertest.Run(t, tier, c.Request)
			c.Check(t, reply)
			allowed := cmp.Or(c.Request.Limits.CPUs, 1)*float64(time.Since(start).Milliseconds()) + 300
			if reply.Usage.CPUMS <= 0 || reply.Usage.CPUMS > allowed || reply.Usage.PeakMemoryBytes <= 0 {
				t.Errorf("it used %+v, and was allowed %.0f ms", reply.Usage, allowed)
			}
		})
	}
}

func TestWaitingIsBoundedAndFreesItsSlot(t *testing.T) {
	o := lean(t)
	o.Slots = 1
	r := newRig(t, o)
	hasty, _ := tiertest.Prepare(api.RunRequest{})
	hasty.Limits.QueueTimeoutMS = 0
	refused := func(part string) {
		t.Helper()
		if _, err := r.Acquire(t.Context(), hasty); api.CodeOf(err) != api.CodeOverloaded || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, without %q", err, part)
		}
	}
	refused("no sandbox ready")
	held, program := r.acquire(t, sleeper)
	refused("no room")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if outcome, err := held.Exec(ctx, program, tiers.NewCollector(100)); err != nil || outcome.Status != api.StatusCancelled {
		t.Errorf("a run that was cancelled at once gave %+v, %v", outcome, err)
	}
	held.Release()
	if _, err := tiertest.Try(t.Context(), r, api.RunRequest{Language: "cobol"}); api.CodeOf(err) != api.CodeTierUnsuitable {
		t.Errorf("an unknown language gave %v", err)
	}
	if _, err := tiertest.Try(t.Context(), r, api.RunRequest{Image: "absent"}); api.CodeOf(err) != api.CodeNotFound {
		t.Errorf("an unknown image gave %v", err)
	}
	if s := r.Status(); s.Busy != 0 || s.Queued != 0 {
		t.Errorf("the status is %+v", s)
	}
}

func TestACheckAndAColdRunUseWhatIsInstalled(t *testing.T) {
	o := newRig(t, lean(t)).Options
	if s := gvisor.Check(t.Context(), o); !s.Available || !strings.HasPrefix(s.Backend, "runsc ") {
		t.Errorf("the check gave %+v", s)
	}
	cold, err := gvisor.NewCold(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	if out, err := cold.Run(t.Context(), []byte("in"), "sh", "-c", "cat >f; cat $PWD/f; id -u"); err != nil || string(out) != "in1000\n" {
		t.Errorf("a cold run gave %q, %v", out, err)
	}
	o.CacheDir, o.Runsc = t.TempDir(), ""
	if s := gvisor.Check(t.Context(), o); s.Available || !s.Lacking && !strings.Contains(s.Reason, "rung setup") {
		t.Errorf("with an empty cache, the check gave %+v", s)
	}
}

func TestWhatIsTooLargeForAReplyIsMarked(t *testing.T) {
	tier := gvisortest.New(t)
	tiertest.Case{Want: tiertest.Want{Truncated: true}}.Check(t, tiertest.Run(t, tier, api.RunRequest{Code: "'x' * 35_000_000"}))
	if got := tiertest.Run(t, tier, api.RunRequest{Code: "raise ValueError('x' * 20_000_000)"}).Exception; got == nil || got.Name != "ValueError" {
		t.Errorf("got %.100v", got)
	}
}

func TestNodesClocksStartWithTheProgram(t *testing.T) {
	spec, program := tiertest.Prepare(api.RunRequest{Language: api.JavaScript, Code: "console.log(Math.max(performance.now(), process.uptime() * 1000))"})
	sandbox, err := gvisortest.New(t).Acquire(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	defer sandbox.Release()
	time.Sleep(200 * time.Millisecond)
	sink, began := tiers.NewCollector(1024), time.Now()
	outcome, err := sandbox.Exec(t.Context(), program, sink)
	if err != nil {
		t.Fatal(err)
	}
	ms, err := strconv.ParseFloat(strings.TrimSpace(sink.Reply(outcome).Stdout), 64)
	if took := time.Since(began); err != nil || ms > float64(took.Milliseconds()+100) {
		t.Errorf("a run of %v saw %v ms pass (%v)", took, ms, err)
	}
}
