package tiertest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// Conform holds an available tier to the contract.
func Conform(t *testing.T, tier tiers.Tier) {
	for _, c := range Cases() {
		t.Run(c.Name, func(t *testing.T) {
			if c.Request.Language == api.Bash && tier.Name() == api.Wasm {
				if _, err := Try(t.Context(), tier, c.Request); api.CodeOf(err) != api.CodeTierUnsuitable {
					t.Errorf("a shell on Wasm: %v", err)
				}
				return
			}
			reply, err := Try(t.Context(), tier, c.Request)
			if need, ok := errors.AsType[*tiers.NeedError](err); ok && c.Linux && tier.Name() == api.Wasm && need.Need != "" {
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			c.Check(t, reply)
		})
	}
	t.Run("a run leaves no trace", func(t *testing.T) { leavesNoTrace(t, tier) })
	t.Run("randomness and the clock are live", func(t *testing.T) { isFresh(t, tier) })
	t.Run("a stopped run keeps its output", func(t *testing.T) { keepsOutputWhenStopped(t, tier) })
	t.Run("runs at once stay apart", func(t *testing.T) { staysApart(t, tier) })
}

func leavesNoTrace(t *testing.T, tier tiers.Tier) {
	const probe = `import builtins, json, os, sys
print(len('ab'), json.dumps(1), hasattr(builtins, 'mark'), 'MARK' in os.environ, sys.getrecursionlimit(),
      os.getcwd(), os.listdir(), os.path.exists('/tmp/mark'), sys.stdin.read())`
	const vandal = `import builtins, json, os, sys
for path in 'mark', '/tmp/mark': open(path, 'w').close()
os.environ['MARK'] = json.dumps = builtins.mark = 'x'
sys.setrecursionlimit(500)
os.chdir('/tmp')
builtins.len = lambda _: 0
for fd in 0, 1, 2: os.close(fd)
`
	for ending, status := range map[string]api.Status{
		"": api.StatusOK, "kept = []\nwhile True: kept.append(b'y' * 8_000_000 + b'z')": api.StatusMemoryLimit,
	} {
		if got := Run(t, tier, within(api.Limits{MemoryMB: 128}, python(vandal+ending))); got.Status != status {
			t.Errorf("the vandal ended with %s, not %s: %s", got.Status, status, got.Stderr)
		}
		after := Run(t, tier, api.RunRequest{Code: probe, Stdin: "in"})
		Case{Want: Want{Stdout: "2 1 False False 1000 /workspace [] False in\n"}}.Check(t, after)
	}
	Run(t, tier, javaScript("globalThis.mark = Array.prototype.mark = 1"))
	Case{Want: Want{Stdout: "undefined undefined\n"}}.Check(t, Run(t, tier, javaScript("console.log(globalThis.mark, [].mark)")))
}

func isFresh(t *testing.T, tier tiers.Tier) {
	seen := map[string]bool{}
	for range 2 {
		for _, request := range []api.RunRequest{
			python("import os, random, time, uuid\nprint(time.time(), random.random(), os.urandom(9).hex(), uuid.uuid4())"),
			javaScript("console.log(Date.now() / 1000, Math.random())"),
		} {
			before := time.Now()
			reply := Run(t, tier, request)
			values := strings.Fields(reply.Stdout)
			if len(values) < 2 {
				t.Fatalf("got %+v", reply)
			}
			now, _ := strconv.ParseFloat(values[0], 64)
			// An emulated guest's clock is set once, and a loaded host may be late in doing it.
			if off := now - float64(before.UnixMilli())/1000; math.Abs(off) > time.Since(before).Seconds()+30 {
				t.Errorf("the clock is off by %.1f s", off)
			}
			for _, value := range values[1:] {
				if seen[value] {
					t.Errorf("two runs drew %s", value)
				}
				seen[value] = true
			}
		}
	}
}

// onOutput is a sink that reports each write to stdout.
type onOutput struct {
	*tiers.Collector
	wrote func()
}

func (s onOutput) Stdout(p []byte) error {
	defer s.wrote()
	return s.Collector.Stdout(p)
}

func keepsOutputWhenStopped(t *testing.T, tier tiers.Tier) {
	for _, request := range []api.RunRequest{python("print('early', end='')\nwhile True: pass"), javaScript("process.stdout.write('early')\nfor (;;) {}")} {
		spec, program := Prepare(request)
		sandbox, err := tier.Acquire(t.Context(), spec)
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		sink := onOutput{tiers.NewCollector(1024), cancel}
		outcome, err := sandbox.Exec(ctx, program, sink)
		cancel()
		sandbox.Release()
		if err != nil {
			t.Fatal(err)
		}
		Case{Want: Want{Status: api.StatusCancelled, Stdout: "early"}}.Check(t, sink.Reply(outcome))
	}
	// The timeout doubles until the program has had the time to start.
	var reply *api.RunReply
	for ms := int64(500); ms < Patience.Milliseconds() && (reply == nil || reply.Stdout == ""); ms *= 2 {
		reply = Run(t, tier, within(api.Limits{TimeoutMS: ms}, python("print('early')\nwhile True: pass")))
	}
	Case{Want: Want{Status: api.StatusTimeout, Stdout: "early\n"}}.Check(t, reply)
}

func staysApart(t *testing.T, tier tiers.Tier) {
	var wg sync.WaitGroup
	for i := range 4 {
		wg.Go(func() {
			name := fmt.Sprint("file", i)
			request := given(python("import os, time\ntime.sleep(0.05)\nprint(*os.listdir())"), api.InputFile{Path: name})
			request.User = fmt.Sprint("tenant", i%2)
			reply, err := Try(t.Context(), tier, request)
			if err != nil {
				t.Error(err)
				return
			}
			Case{Want: Want{Stdout: name + "\n"}}.Check(t, reply)
		})
	}
	wg.Wait()
}
