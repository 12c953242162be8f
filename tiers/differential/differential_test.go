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
	low, linux := wasmtest.On(t, wasm.Tuned), gvisortest.New(t)
	for _, p := range corpus(t) {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			want := tiertest.Run(t, linux, p.request)
			if failed := want.Status != api.StatusOK; failed != p.fails {
				t.Fatalf("on Linux it ended with %s\n%s", want.Status, want.Stderr)
			}
			got, err := tiertest.Try(t.Context(), low, p.request)
			switch _, climbed := errors.AsType[*tiers.NeedError](err); {
			case climbed && p.climbs:
			case err != nil:
				t.Errorf("it should stay on Wasm: %v", err)
			case p.differs:
				if slices.Equal(answer(got), answer(want)) {
					t.Error("it no longer differs: take off its mark, and its entry in docs/python.md")
				}
			default:
				compare(t, answer(got), answer(want))
				if p.climbs {
					t.Error("it is marked as climbing, but stayed on Wasm")
				}
			}
		})
	}
}

// Marking programs as climbing or differing would otherwise be a way to pass.
func TestMostOfTheCorpusStaysOnWasm(t *testing.T) {
	stay, programs := 0, corpus(t)
	for _, p := range programs {
		if !p.climbs && !p.differs {
			stay++
		}
	}
	if stay < 310 || stay*10 < len(programs)*7 {
		t.Errorf("%d of %d programs agree on Wasm; want at least 310, and 70%%", stay, len(programs))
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
