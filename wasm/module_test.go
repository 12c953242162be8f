package wasm_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/wasm/wasmtest"
)

type cancelOnOutput struct {
	*tiers.Collector
	cancel func()
}

func (s cancelOnOutput) Stdout(p []byte) error {
	s.cancel()
	return s.Collector.Stdout(p)
}

func TestACallersOwnModule(t *testing.T) {
	path := filepath.Join(t.TempDir(), "main.wasm")
	build := exec.Command("go", "build", "-o", path, "./testdata/command")
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	module, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	tier := wasmtest.New(t)
	request := api.RunRequest{
		Language: api.WASIModule, Code: string(module), Args: []string{"io"}, Stdin: "in", Env: map[string]string{"A": "b"},
		Files: []api.InputFile{{Path: "d/in.txt", Content: "file"}}, Limits: api.Limits{MemoryMB: 64},
	}
	for _, compiled := range []bool{false, true} {
		reply := tiertest.Run(t, tier, request)
		tiertest.Case{Want: tiertest.Want{Stdout: "io\nin file 1 b true\n", ExitCode: 3, Files: map[string]string{"out.txt": "file"}}}.Check(t, reply)
		if reply.Route.Warm != compiled {
			t.Errorf("warm is %v", reply.Route.Warm)
		}
	}
	request.Args = []string{"hog"}
	tiertest.Case{Want: tiertest.Want{Status: api.StatusMemoryLimit, Stdout: "hog\n"}}.Check(t, tiertest.Run(t, tier, request))

	request.Args = []string{"spin"}
	spec, program := tiertest.Prepare(request)
	sandbox, err := tier.Acquire(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	defer sandbox.Release()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	sink := cancelOnOutput{tiers.NewCollector(1024), cancel}
	outcome, err := sandbox.Exec(ctx, program, sink)
	if err != nil {
		t.Fatal(err)
	}
	tiertest.Case{Want: tiertest.Want{Status: api.StatusCancelled, Stdout: "spin\n"}}.Check(t, sink.Reply(outcome))
}

// assemble makes a command from its import, table and memory sections' contents, and the body of _start.
func assemble(imports, table, memory, body string) string {
	section := func(id byte, content string) string {
		if content == "" {
			return ""
		}
		return string([]byte{id, byte(len(content))}) + content
	}
	start := "\x00"
	if imports != "" {
		start = "\x01"
	}
	return "\x00asm\x01\x00\x00\x00" + section(1, "\x01\x60\x00\x00") + section(2, imports) + section(3, "\x01\x00") + section(4, table) +
		section(5, memory) + section(7, "\x02\x06_start\x00"+start+"\x06memory\x02\x00") +
		section(10, "\x01"+string([]byte{byte(len(body) + 2)})+"\x00"+body+"\x0b")
}

const onePage = "\x01\x00\x01"

func TestAModuleIsHeldToItsLimits(t *testing.T) {
	tier := wasmtest.New(t)
	for _, c := range []tiertest.Case{
		{Name: "a trap", Request: api.RunRequest{Code: assemble("", "", onePage, "\x00")}, Want: tiertest.Want{Exception: "Trap", ExitCode: 134, StderrHas: "unreachable"}},
		{Name: "endless recursion", Request: api.RunRequest{Code: assemble("", "", onePage, "\x10\x00")}, Want: tiertest.Want{Exception: "Trap", ExitCode: 134, StderrHas: "stack overflow"}},
		{Name: "a loop", Request: api.RunRequest{Code: assemble("", "", onePage, "\x03\x40\x0c\x00\x0b"), Limits: api.Limits{TimeoutMS: 100}}, Want: tiertest.Want{Status: api.StatusTimeout}},
		{Name: "a huge memory", Request: api.RunRequest{Code: assemble("", "", "\x01\x00\xff\xff\x03", "")}, Want: tiertest.Want{Status: api.StatusMemoryLimit}},
		{
			Name: "a huge table", Want: tiertest.Want{Status: api.StatusMemoryLimit},
			Request: api.RunRequest{Code: assemble("", "\x01\x70\x00\x00", onePage, "\xd0\x70\x41\xff\xff\xff\xff\x07\xfc\x0f\x00\x1a")},
		},
	} {
		c.Request.Language = api.WASIModule
		t.Run(c.Name, func(t *testing.T) { c.Check(t, tiertest.Run(t, tier, c.Request)) })
	}
}

func TestAnInvalidModuleIsRefusedWithTheCause(t *testing.T) {
	tier := wasmtest.New(t)
	for module, want := range map[string]string{
		"print(1)":                        "not a valid WebAssembly module",
		assemble("", "", onePage, "\x6a"): "not a valid WebAssembly module",
		"\x00asm\x01\x00\x00\x00":         "must export _start",
		assemble("\x01\x03env\x01f\x00\x00", "", onePage, ""):                          `imports "f" from "env"`,
		assemble("\x01\x16wasi_snapshot_preview1\x07fd_read\x00\x00", "", onePage, ""): "signature mismatch",
	} {
		for range 2 {
			_, err := tiertest.Try(t.Context(), tier, api.RunRequest{Language: api.WASIModule, Code: module})
			if api.CodeOf(err) != api.CodeInvalidRequest || !strings.Contains(err.Error(), "code: ") || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v, want %s", module, err, want)
			}
		}
	}
}
