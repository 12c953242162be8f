package quickjs_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/wasm"
	"github.com/rung/rung/wasm/wasmtest"
)

func TestMain(m *testing.M) {
	wasm.ServeIfWorker()
	os.Exit(m.Run())
}

// Each file in testdata holds programs, and each of those follows a line of "//// " and its name.
func TestWasmAnswersAsNodeDoes(t *testing.T) {
	needNode(t)
	tier := wasmtest.New(t)
	for _, suite := range []struct {
		file, language string
		// plain is true where Node would print the same with nothing of Rung's.
		plain bool
	}{
		{"printing.txt", api.JavaScript, true},
		{"library.txt", api.JavaScript, true},
		{"ordering.txt", api.JavaScript, true},
		{"endings.txt", api.JavaScript, false},
		{"typescript.txt", api.TypeScript, false},
	} {
		text, err := os.ReadFile("testdata/" + suite.file)
		if err != nil {
			t.Fatal(err)
		}
		for _, program := range strings.Split("\n"+string(text), "\n//// ")[1:] {
			name, code, _ := strings.Cut(program, "\n")
			request := api.RunRequest{Language: suite.language, Code: code, Stdin: "3 4\r\né\n\nlast", Args: []string{"a b", "-c"}}
			t.Run(name, func(t *testing.T) {
				got := tiertest.Run(t, tier, request)
				if got.Stdout+got.Stderr == "" && len(got.Results) == 0 || suite.plain && got.Exception != nil {
					t.Fatalf("the program didn't get to show anything: %s", got.Stderr)
				}
				compare(t, "the runner", summary(got), summary(onRunner(t, request)))
				if suite.plain {
					want := onPlainNode(t, request)
					compare(t, "plain Node", fmt.Sprintln(got.Stdout, got.ExitCode), fmt.Sprintln(want.Stdout, want.ExitCode))
				}
			})
		}
	}
}

func summary(r *api.RunReply) string {
	return fmt.Sprintf("%s\nstderr: %s\nexit code: %d\nresults: %v\nexception: %+v", r.Stdout, r.Stderr, r.ExitCode, r.Results, r.Exception)
}

func compare(t *testing.T, other, got, want string) {
	t.Helper()
	gotLines, wantLines := strings.Split(got+"\n(end)", "\n"), strings.Split(want+"\n(end)", "\n")
	for i, faults := 0, 0; i < min(len(gotLines), len(wantLines)) && faults < 6; i++ {
		if gotLines[i] != wantLines[i] {
			t.Errorf("line %d:\n%12s: %s\n%12s: %s", i+1, "Wasm", gotLines[i], other, wantLines[i])
			faults++
		}
	}
	if t.Failed() {
		t.FailNow()
	}
}
