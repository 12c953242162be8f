package conformance

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
)

//go:embed driver.py
var driver string

// The ways that a test ends.
const passed, climbed, skipped, failed = "passed", "climbed", "skipped", "failed"

type outcome struct{ Outcome, Detail string }

// result is a test's outcome on Wasm and, if it failed or was skipped there, on Linux.
type result struct{ Wasm, Linux outcome }

func (r result) compared() bool { return r.Wasm.Outcome == failed || r.Wasm.Outcome == skipped }
func (r result) differs() bool  { return r.compared() && r.Wasm.Outcome != r.Linux.Outcome }

// step is one line from driver.py.
type step struct {
	Listed, Running, Ended []string
	Broken                 string
	outcome
}

// runner sends a module's tests to a server.
type runner struct {
	client *client.Client
	// stall is how long one test may take.
	stall time.Duration
	// compiled holds what Wasm has compiled, by path, so that starting again after a need is cheap.
	compiled *sync.Map
	module   string
	files    map[string][]byte
}

// of returns a runner for one module of a suite.
func (r runner) of(suite fs.FS, module string) (_ *runner, err error) {
	r.module = module
	r.files, err = filesOf(suite, module)
	return &r, err
}

// list names the module's tests.
func (r *runner) list(ctx context.Context) ([]string, error) {
	var names []string
	end, err := r.send(ctx, api.Wasm, nil, func(s step) { names = s.Listed })
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("it has no tests on Wasm: loading it %s: %s", end.Outcome, end.Detail)
	}
	return names, err
}

// compare runs tests on Wasm, and then on Linux those that neither passed nor climbed.
func (r *runner) compare(ctx context.Context, names []string) (map[string]result, error) {
	low, err := r.run(ctx, api.Wasm, names)
	if err != nil {
		return nil, err
	}
	doubtful := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !result{Wasm: low[name]}.compared() })
	linux, err := r.run(ctx, api.GVisor, doubtful)
	results := map[string]result{}
	for _, name := range names {
		results[name] = result{low[name], linux[name]}
	}
	return results, err
}

// run gives each test an outcome. A need or a crash ends a whole request, so the next one goes on from there.
func (r *runner) run(ctx context.Context, tier api.Tier, names []string) (map[string]outcome, error) {
	outcomes := map[string]outcome{}
	settle := func(names []string, o outcome) {
		for _, name := range names {
			outcomes[name] = o
		}
	}
	for names = slices.Clone(names); len(names) > 0; {
		var running []string
		end, err := r.send(ctx, tier, names, func(s step) {
			running = s.Running
			settle(s.Ended, s.outcome)
		})
		if err != nil {
			return nil, err
		}
		settle(running, end)
		before := len(names)
		if names = slices.DeleteFunc(names, func(name string) bool { return outcomes[name] != outcome{} }); len(names) == before {
			return nil, fmt.Errorf("%s didn't start on %s, where it %s: %s", names[0], tier, end.Outcome, end.Detail)
		}
	}
	return outcomes, nil
}

// send makes one request, and returns the outcome of whatever was running as it ended.
// It takes a stream, since a reply that reports a need holds no output.
func (r *runner) send(ctx context.Context, tier api.Tier, names []string, each func(step)) (outcome, error) {
	request := r.request(tier, names)
	watched, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(request.Limits.Timeout(), cancel)
	defer watchdog.Stop()
	var partial, broken string
	reply, err := r.client.Stream(watched, request, func(event api.Event) error {
		if event.Kind != api.EventStdout {
			return nil
		}
		lines := strings.Split(partial+event.Text, "\n")
		partial = lines[len(lines)-1]
		for _, line := range lines[:len(lines)-1] {
			var s step
			if text, ok := strings.CutPrefix(line, "@step "); ok && json.Unmarshal([]byte(text), &s) == nil {
				watchdog.Reset(r.stall)
				broken += s.Broken
				each(s)
			}
		}
		return nil
	}, client.Pin(tier))
	switch {
	case api.CodeOf(err) == api.CodeTierUnsuitable:
		return outcome{climbed, err.Error()}, nil
	case err != nil && ctx.Err() == nil && watched.Err() != nil:
		return outcome{failed, fmt.Sprint("it took more than ", r.stall)}, nil
	case err != nil:
		return outcome{}, err
	}
	for _, file := range reply.Files {
		r.compiled.Store(file.Path, api.InputFile{Path: file.Path, Content: file.Content, Encoding: file.Encoding})
	}
	return outcome{failed, fmt.Sprintf("the run ended with %s: %s%s", reply.Status, broken, reply.Stderr[max(0, len(reply.Stderr)-500):])}, nil
}

func (r *runner) request(tier api.Tier, names []string) api.RunRequest {
	request := api.RunRequest{
		Code: driver, Args: []string{r.module}, Stdin: strings.Join(names, "\n"),
		Limits: api.Limits{TimeoutMS: (10 * time.Minute).Milliseconds(), MemoryMB: 1024, OutputBytes: 64 << 20},
	}
	for _, path := range slices.Sorted(maps.Keys(r.files)) {
		request.Files = append(request.Files, client.File(path, r.files[path]))
		// Linux compiles for itself, or a fault in Wasm's compiler would show on both.
		if code, ok := r.compiled.Load(path + ".code"); ok && tier == api.Wasm {
			request.Files = append(request.Files, code.(api.InputFile))
		}
	}
	return request
}
