package main

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
)

func TestOnlyTheRightReplyCounts(t *testing.T) {
	p := sum(python)
	if again := sum(python); again.code == p.code || again.stdout == p.stdout {
		t.Errorf("%+v came twice", p)
	}
	right := api.RunReply{Status: api.StatusOK, Stdout: p.stdout, Tier: api.Wasm}
	quoted, _ := json.Marshal(right)
	for i, reply := range []api.RunReply{
		right,
		{Status: api.StatusTimeout, Stdout: p.stdout, Tier: api.Wasm},
		{Status: api.StatusOK, Stdout: "1" + p.stdout, Tier: api.Wasm},
		{Status: api.StatusOK, Stdout: p.stdout, Tier: api.GVisor},
		{Stderr: string(quoted)},
	} {
		body, _ := json.Marshal(reply)
		if err := p.check(body, api.Wasm); (err == nil) != (i == 0) {
			t.Errorf("%s gave %v", body, err)
		}
	}
}

func TestPercentilesAndVerdicts(t *testing.T) {
	var s samples
	for i := range 20 {
		s = append(s, time.Duration(20-i))
	}
	if s.percentile(50) != 10 || s.percentile(95) != 19 || s.percentile(99) != 20 {
		t.Errorf("got %d, %d and %d", s.percentile(50), s.percentile(95), s.percentile(99))
	}
	var out strings.Builder
	r := &report{w: &out}
	r.add(row{"slow", count(1), count(8), "at most 1/15", false}, row{name: "plain", got: count(3)})
	r.summary()
	if got := strings.Join(strings.Fields(out.String()), " "); got != "slow 1 8 1/8.0 at most 1/15 MISSED plain 3 Targets: 0 met, 1 missed" {
		t.Errorf("got %s", got)
	}
}

func TestAShimIsNoBaseline(t *testing.T) {
	shim := filepath.Join(t.TempDir(), "python3")
	if err := os.WriteFile(shim, []byte("#!/bin/sh\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := binary(shim); err == nil || !strings.Contains(err.Error(), "shim") {
		t.Errorf("got %v", err)
	}
}

func TestARaceComparesOnlyWhatBothPass(t *testing.T) {
	tasks := make([]task, turn+3)
	for i := range tasks {
		tasks[i] = task{Name: fmt.Sprint(i), Prompt: fmt.Sprintf("# %d.", i)}
	}
	seen := map[string]int{}
	// Its laps take 9, 1 and 2 times its pace, and what it does with one task goes wrong in the first.
	runner := func(pace time.Duration, odd string, wrong outcome) contender {
		calls := 0
		return contender{run: func(p program) (outcome, error) {
			lap := calls / len(tasks)
			calls++
			seen[p.code]++
			if lap == 0 && strings.HasPrefix(p.code, odd) {
				return wrong, nil
			}
			return outcome{Took: pace * []time.Duration{9, 1, 2}[lap], Stdout: "more\n" + p.stdout}, nil
		}}
	}
	scores, err := race([]contender{runner(1, "# 2.", outcome{Fault: "no"}), runner(10, "# 21.", outcome{Stdout: "2\n"})}, python, tasks, 3)
	if err != nil {
		t.Fatal(err)
	}
	ours, theirs := scores[0].both(scores[1])
	if n := time.Duration(len(tasks) - 2); ours.total() != 2*n || theirs.total() != 20*n || scores[1][21].Fault == "" || scores[0].passed() != len(tasks)-1 {
		t.Errorf("got %v", scores)
	}
	if len(seen) != 3*len(tasks) || slices.Min(slices.Collect(maps.Values(seen))) != 2 {
		t.Errorf("each text should be new, and go to both: %v", seen)
	}
}

func TestAProcessIsJudgedByItsExitAndItsOutput(t *testing.T) {
	shell := (&bench{scratch: t.TempDir()}).process(t.Context(), "sh", "/bin/sh", "-c")
	for _, c := range []struct {
		language, code string
		passes         bool
	}{
		{api.Python, "echo 2", true},
		{api.Python, "echo 2; echo a warning >&2", true},
		{api.JavaScript, "echo 2; echo Assertion failed >&2", false},
		{api.Python, "echo 2; exit 1", false},
		{api.Python, "echo 12", false},
		{api.Python, "exit 0", false},
	} {
		p := program{language: c.language, code: c.code, stdout: "2\n"}
		if o, err := shell.run(p); err != nil || (o.judged(p).Fault == "") != c.passes {
			t.Errorf("%+v gave %+v, %v", c, o.judged(p), err)
		}
	}
}

func TestTheChartIsLogarithmic(t *testing.T) {
	c := chart{hardware: "R&D <1>"}
	c.add("Nothing ran", dot{"Rung", perSecond(0)})
	if c.save(filepath.Join(t.TempDir(), "empty.svg")) == nil {
		t.Error("an empty chart was saved")
	}
	c.add("Times", dot{"Rung", quantity{1, "ms"}}, dot{"slower", quantity{100, "ms"}}, dot{"faster", quantity{0.1, "ms"}})
	var svg struct {
		Dots []struct {
			X    float64 `xml:"cx,attr"`
			Fill string  `xml:"fill,attr"`
		} `xml:"circle"`
	}
	if err := xml.Unmarshal([]byte(c.svg()), &svg); err != nil || len(svg.Dots) != 3 {
		t.Fatalf("%v in %s", err, c.svg())
	}
	faster, rung, slower := svg.Dots[0], svg.Dots[1], svg.Dots[2]
	if decade := rung.X - faster.X; decade < 50 || math.Abs(slower.X-rung.X-2*decade) > 1 || rung.Fill != accent || faster.Fill != ink {
		t.Errorf("got %+v", svg.Dots)
	}
}
