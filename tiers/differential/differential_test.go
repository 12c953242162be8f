package differential

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gvisor/gvisortest"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/wasm"
	"github.com/rung/rung/wasm/wasmtest"
)

func TestMain(m *testing.M) {
	wasm.ServeIfWorker()
	os.Exit(m.Run())
}

func TestWasmGivesLinuxsAnswerOrClimbs(t *testing.T) {
	linux := gvisortest.New(t)
	engines := map[wasm.PythonEngine]tiers.Tier{wasm.Stock: wasmtest.On(t, wasm.Stock), wasm.Tuned: wasmtest.On(t, wasm.Tuned)}
	for _, p := range corpus(t) {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			want := tiertest.Run(t, linux, p.request)
			if failed := want.Status != api.StatusOK; failed != p.fails {
				t.Fatalf("on Linux it ended with %s\n%s", want.Status, want.Stderr)
			}
			for engine, low := range engines {
				t.Run(string(engine), func(t *testing.T) { check(t, low, p.request, p.marks[engine], want) })
			}
		})
	}
}

func check(t *testing.T, low tiers.Tier, request api.RunRequest, mark string, want *api.RunReply) {
	got, err := tiertest.Try(t.Context(), low, request)
	switch _, climbed := errors.AsType[*tiers.NeedError](err); {
	case climbed && mark == climbs:
	case err != nil:
		t.Errorf("it should stay on Wasm: %v", err)
	case mark == differs:
		if slices.Equal(answer(got), answer(want)) {
			t.Error("it no longer differs: take off its mark, and its entry in docs/python.md")
		}
	default:
		compare(t, answer(got), answer(want))
		if mark == climbs {
			t.Error("it is marked as climbing, but stayed on Wasm")
		}
	}
}

// Marking programs as climbing or differing would otherwise be a way to pass.
func TestMostOfTheCorpusStaysOnWasm(t *testing.T) {
	programs := corpus(t)
	for engine, least := range map[wasm.PythonEngine]int{wasm.Stock: 310, wasm.Tuned: 350} {
		stay := 0
		for _, p := range programs {
			if p.marks[engine] == agrees {
				stay++
			}
		}
		if stay < least || stay*10 < len(programs)*7 {
			t.Errorf("%d of %d programs agree on the %s engine; want at least %d, and 70%%", stay, len(programs), engine, least)
		}
	}
}

// answer lists all of a reply that rungs must agree on. Tracebacks, and so stderr, differ by Python's version.
func answer(reply *api.RunReply) []string {
	var lines []string
	for line := range strings.Lines(reply.Stdout) {
		lines = append(lines, "stdout "+line)
	}
	lines = append(lines, fmt.Sprintf("status %s, exit code %d", reply.Status, reply.ExitCode))
	if reply.Exception != nil {
		lines = append(lines, "exception "+reply.Exception.Name+": "+reply.Exception.Message)
	}
	for _, result := range reply.Results {
		lines = append(lines, fmt.Sprint("result ", result))
	}
	for _, file := range reply.Files {
		lines = append(lines, fmt.Sprint("file ", file))
	}
	for _, file := range reply.FilesSkipped {
		lines = append(lines, fmt.Sprint("skipped ", file))
	}
	return lines
}

func compare(t *testing.T, got, want []string) {
	t.Helper()
	for i := range max(len(got), len(want)) {
		if g, w := lineAt(got, i), lineAt(want, i); g != w {
			t.Errorf("\nWasm:  %.600q\nLinux: %.600q", g, w)
			if len(got) != len(want) {
				return // The rest would only be out of step.
			}
		}
	}
}

func lineAt(lines []string, i int) string {
	if i < len(lines) {
		return lines[i]
	}
	return "nothing more"
}
