package conformance

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/servertest"
	"github.com/rung/rung/tiers/tiertest"
)

var (
	whole = flag.Bool("cpython", false, "run CPython's tests")
	keep  = flag.String("keep", "", "a `folder` for each module's results; of a module that is there, only unexplained differences run again")
	stall = flag.Duration("stall", 2*time.Minute, "how long one test may take")
)

func start(t *testing.T, stall time.Duration) runner {
	t.Helper()
	server := servertest.Start(t, servertest.Options{})
	server.Ready(t, api.Wasm)
	server.Ready(t, api.GVisor)
	key := server.Tenant(t, api.TenantRequest{Name: "cpython"}, api.KeyRequest{})
	return runner{client: server.Client(t, key), stall: stall, compiled: &sync.Map{}}
}

func TestCPython(t *testing.T) {
	if !*whole {
		t.Skip("it takes minutes; run `make test-cpython`")
	}
	r := start(t, *stall)
	reply, err := r.client.Run(t.Context(), api.RunRequest{Code: "pass"})
	if err != nil || !strings.HasPrefix(reply.Route.Runtime, "CPython 3.13.") {
		t.Fatalf("the tuned engine isn't serving; run `rung setup`: %v", err)
	}
	suite := os.DirFS(fetchSuite(t, reply.Route.Runtime))
	known, leftOut := readList(t, "known.txt"), readList(t, "left_out.txt")
	var mu sync.Mutex
	modules, totals := 0, map[string]int{}
	t.Cleanup(func() {
		fmt.Printf("%s, %d modules:\n", reply.Route.Runtime, modules)
		for _, kind := range slices.Sorted(maps.Keys(totals)) {
			fmt.Printf("%7d %s\n", totals[kind], kind)
		}
	})
	for _, line := range readList(t, "modules.txt") {
		for module := range strings.FieldsSeq(line.text) {
			t.Run(module, func(t *testing.T) {
				t.Parallel()
				results := runModule(t, r, suite, module, known, leftOut)
				for _, name := range unexplained(results, known) {
					t.Errorf("%s\non Wasm: %s\non Linux: %s", name, results[name].Wasm, results[name].Linux)
				}
				mu.Lock()
				defer mu.Unlock()
				modules++
				for _, result := range results {
					totals[result.kind()]++
				}
			})
		}
	}
}

func (r result) kind() string {
	switch {
	case r == result{}:
		return "left out"
	case r.differs():
		return r.Wasm.Outcome + " on Wasm alone"
	case r.compared():
		return r.Wasm.Outcome + " on both rungs"
	}
	return r.Wasm.Outcome
}

// runModule returns a result for each test, which is empty for one that is left out.
func runModule(t *testing.T, base runner, suite fs.FS, module string, known, leftOut []entry) map[string]result {
	t.Helper()
	results, kept := map[string]result{}, filepath.Join(*keep, module+".json")
	var names []string
	r, err := base.of(suite, module)
	if text, missing := os.ReadFile(kept); *keep != "" && missing == nil {
		err = cmp.Or(err, json.Unmarshal(text, &results))
		for name := range results {
			if covers(leftOut, name) {
				results[name] = result{}
			}
		}
		names = unexplained(results, known)
	}
	if err == nil && (len(results) == 0 || len(names) > 0) {
		var all []string
		if all, err = r.list(t.Context()); len(results) == 0 {
			names = all
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		results[name] = result{}
	}
	fresh, err := r.compare(t.Context(), slices.DeleteFunc(names, func(name string) bool { return covers(leftOut, name) }))
	if maps.Copy(results, fresh); err == nil && *keep != "" {
		text, _ := json.MarshalIndent(results, "", "\t")
		err = cmp.Or(os.MkdirAll(*keep, 0o755), os.WriteFile(kept, text, 0o644))
	}
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func TestTheRunnerSortsEveryTest(t *testing.T) {
	leftOut := []entry{{patterns: []string{"*.test_left_out"}}}
	results := runModule(t, start(t, tiertest.Patience), os.DirFS("testdata/suite"), "test_sample", nil, leftOut)
	got := map[string]string{}
	for name, result := range results {
		got[strings.TrimPrefix(name, "test_sample.")] = result.kind()
	}
	want := map[string]string{
		"A.test_1_climbs": "climbed", "A.test_2_reads_data": "passed", "A.test_3_exits": "failed on both rungs",
		"A.test_4_needs_64_bits": "failed on Wasm alone", "A.test_5_is_skipped": "skipped on both rungs", "A.test_left_out": "left out",
		"B.test_1": "climbed", "B.test_2": "climbed", "C.test_1": "skipped on Wasm alone",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %q\nwant %q\nfrom %v", got, want, results)
	}
	known := []entry{{patterns: []string{"test_sample.C.*"}}}
	if got := unexplained(results, known); !slices.Equal(got, []string{"test_sample.A.test_4_needs_64_bits"}) {
		t.Errorf("the unexplained differences are %q", got)
	}
}

func TestTheListsAreWellFormed(t *testing.T) {
	for _, name := range []string{"known.txt", "left_out.txt"} {
		for _, e := range readList(t, name) {
			if len(e.patterns) == 0 {
				t.Errorf("%s: no test is under %q", name, e.text)
			}
		}
	}
}
