package soak

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
	"github.com/rung/rung/internal/servertest"
)

// kind is one sort of traffic. Its weights are its shares of the jobs on Wasm and on a Linux rung.
type kind struct {
	name        string
	wasm, linux int
	do          func(*job) error
}

// allKinds has first those that a lane with only a few should have.
var allKinds = []kind{
	{"plain", 400, 6, func(j *job) error { return j.run(j.sum()) }},
	{"streamed", 150, 3, (*job).streamed},
	{"session", 0, 2, (*job).converse},
	{"batch", 10, 1, (*job).batch},
	{"JavaScript", 150, 1, (*job).javaScript},
	{"bash", 0, 2, (*job).bash},
	{"files", 100, 2, (*job).files},
	{"exception", 80, 1, (*job).exception},
	{"timeout", 10, 1, (*job).timeout},
	{"memory limit", 4, 1, (*job).hog},
	{"output limit", 20, 1, (*job).flood},
	{"leaves a stream", 10, 1, (*job).leaveStream},
	{"leaves unanswered", 10, 1, (*job).leaveEarly},
	{"tight quota", 40, 0, (*job).rationed},
	{"new tenant", 2, 0, (*job).newTenant},
	{"climbs for a need", 1, 0, (*job).climb},
	{"outruns the budget", 1, 0, (*job).outrun},
}

func (k kind) weight(tier api.Tier) int {
	if tier == api.Wasm {
		return k.wasm
	}
	return k.linux
}

func (l lane) mix() []kind {
	mix := slices.DeleteFunc(slices.Clone(allKinds), func(k kind) bool { return k.weight(l.tier) == 0 })
	return mix[:min(l.kinds, len(mix))]
}

func (j *job) python(code string) api.RunRequest {
	return api.RunRequest{Code: "mark = '" + j.marker + "'\n" + code}
}

// sum leaves its marker in memory and in a file, and shows whatever an earlier run left there.
func (j *job) sum() order {
	n := j.random.IntN(2000)
	request := j.python(`import builtins
builtins.left = getattr(builtins, 'left', '') + mark
with open('/tmp/left', 'a') as f: f.write(mark)
print(builtins.left, open('/tmp/left').read())
sum(range(int(input())))`)
	request.Stdin = fmt.Sprintln(n)
	return order{request: request, want: want{stdout: j.marker + " " + j.marker + "\n", result: fmt.Sprint(n * (n - 1) / 2)}}
}

func (j *job) streamed() error {
	var lines strings.Builder
	n := 1 + j.random.IntN(20)
	for i := range n {
		fmt.Fprintln(&lines, j.marker, i)
	}
	code := fmt.Sprintf("import sys\nfor i in range(%d): print(mark, i, flush=True)\nprint(mark, file=sys.stderr)", n)
	return j.run(order{request: j.python(code), streamed: true, want: want{stdout: lines.String(), stderr: j.marker + "\n"}})
}

func (j *job) javaScript() error {
	code := "globalThis.left = (globalThis.left ?? '') + process.env.MARK; console.log(left)"
	return j.run(order{
		request: api.RunRequest{Language: api.JavaScript, Code: code, Env: map[string]string{"MARK": j.marker}},
		want:    want{stdout: j.marker + "\n"},
	})
}

func (j *job) bash() error {
	return j.run(order{
		request: api.RunRequest{Language: api.Bash, Code: `echo "$1" >>/tmp/left; cat /tmp/left; exit 3`, Args: []string{j.marker}},
		want:    want{status: api.StatusError, exitCode: 3, stdout: j.marker + "\n"},
	})
}

func (j *job) files() error {
	content := strings.Repeat(j.marker+"\n", 1+j.random.IntN(500))
	request := j.python("import os\nprint(os.listdir())\nwith open('out', 'w') as f: f.write(open('in').read() + mark)")
	request.Files = []api.InputFile{{Path: "in", Content: content}}
	return j.run(order{request: request, want: want{stdout: "['in']\n", files: map[string]string{"out": content + j.marker}}})
}

func (j *job) exception() error {
	return j.run(order{request: j.python("raise ValueError(mark)"), want: want{status: api.StatusError, exitCode: 1, exception: j.marker}})
}

// limited prints the marker, and then runs into a limit.
func (j *job) limited(code string, limits api.Limits, status api.Status) error {
	request := j.python("print(mark, flush=True)\n" + code)
	request.Limits = limits
	return j.run(order{request: request, streamed: j.random.IntN(2) == 0, want: want{status: status, stdout: j.marker + "\n"}})
}

func (j *job) timeout() error {
	code := []string{"while True: pass", "import time\ntime.sleep(3600)"}[j.random.IntN(2)]
	return j.limited(code, api.Limits{TimeoutMS: 50}, api.StatusTimeout)
}

func (j *job) hog() error {
	limits := api.Limits{MemoryMB: 192}
	if j.tier == api.Wasm {
		limits.MemoryMB = 32
	}
	return j.limited("kept = []\nwhile True: kept.append(b'y' * 8_000_000 + b'z')", limits, api.StatusMemoryLimit)
}

func (j *job) flood() error {
	return j.limited("while True: print(mark * 100)", api.Limits{OutputBytes: 4096}, api.StatusOutputLimit)
}

// endless prints the marker, and then outlasts every wait of the soak.
func (j *job) endless() order {
	request := j.python("print(mark, flush=True)\nimport time\ntime.sleep(3600)")
	request.Limits.TimeoutMS = time.Hour.Milliseconds()
	return order{request: request, streamed: true, want: want{stdout: j.marker + "\n", endless: true}}
}

func (j *job) leaveStream() error {
	o := j.endless()
	o.begun = func(string) bool { return true }
	return j.run(o)
}

// leaveEarly hangs up at any point: as it sends, in a queue, or during the run.
func (j *job) leaveEarly() error {
	o, stay := j.endless(), time.Duration(j.random.Int64N(int64(time.Millisecond)<<j.random.IntN(10)))
	o.request.Limits = j.limits(o.request.Limits)
	var reply *api.RunReply
	err := j.send(&o.call, j.key, func(ctx context.Context, c *client.Client) (err error) {
		ctx, leave := context.WithCancel(ctx)
		defer time.AfterFunc(stay, leave).Stop()
		if reply, err = c.Run(ctx, o.request, client.Pin(j.tier)); errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	})
	if reply != nil {
		return j.check(o.call, o.want, reply)
	}
	return err
}

func (j *job) rationed() error {
	o := j.sum()
	j.key, o.call.rationed = j.rationedKey, true
	return j.run(o)
}

// newTenant makes a tenant, uses it and deletes it, each through either node.
func (j *job) newTenant() error {
	for _, step := range []func(context.Context, *client.Client) error{
		func(ctx context.Context, c *client.Client) error {
			_, err := c.CreateTenant(ctx, api.TenantRequest{Name: j.marker, Tenancy: api.TenancyMulti, Quotas: &api.Quotas{ConcurrentRuns: 100}})
			return err
		},
		func(ctx context.Context, c *client.Client) error {
			key, err := c.CreateKey(ctx, j.marker, api.KeyRequest{})
			if err == nil {
				j.key = key.Key
			}
			return err
		},
	} {
		if err := j.send(&call{stored: true}, servertest.AdminKey, step); err != nil {
			return err
		}
	}
	o := j.sum()
	o.call.stored = true
	if err := j.run(o); err != nil {
		return err
	}
	return j.send(&call{stored: true}, servertest.AdminKey, func(ctx context.Context, c *client.Client) error { return c.DeleteTenant(ctx, j.marker) })
}

// climb hides its need from the classifier, and must show its first line only once.
func (j *job) climb() error {
	return j.run(order{
		request:  j.python("print(mark, flush=True)\n_ = __import__('sub' + 'process').run(['echo', mark])"),
		unpinned: true, streamed: j.random.IntN(2) == 0, want: want{stdout: j.marker + "\n" + j.marker + "\n", tiers: ladder[1:]},
	})
}

// outrun climbs if the next rung has room in time, and otherwise ends on Wasm.
func (j *job) outrun() error {
	return j.run(order{
		request:  j.python("print(mark, flush=True)\nimport time\ntime.sleep(0.6)\nprint(mark)"),
		unpinned: true, streamed: j.random.IntN(2) == 0, want: want{stdout: j.marker + "\n" + j.marker + "\n", tiers: ladder},
	})
}
