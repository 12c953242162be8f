package quickjs_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/javascript"
	"github.com/rung/rung/guest/node"
	"github.com/rung/rung/tiers/tiertest"
)

// needNode skips on a host whose Node words and prints things differently from the image's.
func needNode(t *testing.T) {
	t.Helper()
	version, err := exec.Command("node", "--version").Output()
	if err != nil {
		tiertest.Missing(t, err)
	}
	if !bytes.HasPrefix(version, []byte("v20.")) {
		t.Skipf("this compares with Node 20, and the host has %s", version)
	}
}

// runNode runs the host's Node in an empty folder. Only this package's own programs are ever given to it.
func runNode(t *testing.T, request api.RunRequest, channel *os.File, args ...string) *api.RunReply {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "node", args...)
	cmd.Dir, cmd.Env = t.TempDir(), []string{"LANG=C.UTF-8", "TZ=UTC"}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(request.Stdin), &stdout, &stderr
	if channel != nil {
		cmd.ExtraFiles = []*os.File{channel}
	}
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return &api.RunReply{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}
}

// onPlainNode runs the code as a file, with nothing of Rung's.
func onPlainNode(t *testing.T, request api.RunRequest) *api.RunReply {
	t.Helper()
	file := filepath.Join(t.TempDir(), "main.js")
	if err := os.WriteFile(file, []byte(request.Code), 0o644); err != nil {
		t.Fatal(err)
	}
	return runNode(t, request, nil, append([]string{file}, request.Args...)...)
}

// onRunner stands in for the agent, and gives the code to the Linux rungs' runner.
func onRunner(t *testing.T, request api.RunRequest) *api.RunReply {
	t.Helper()
	dir := t.TempDir()
	code, err := javascript.Prepare(t.Context(), request.Language, []byte(request.Code))
	for _, files := range node.Files() {
		err = errors.Join(err, os.CopyFS(dir, files))
	}
	stay, pathErr := filepath.Abs("testdata/stay.js")
	pair, pairErr := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err := errors.Join(err, pathErr, pairErr); err != nil {
		t.Fatal(err)
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "agent"), os.NewFile(uintptr(pair[1]), "runner")
	defer ours.Close()

	var results []api.Bundle
	var exception *api.Exception
	var told *int
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = json.NewEncoder(ours).Encode(map[string]any{"type": "run", "code": string(code), "args": request.Args})
		for lines := json.NewDecoder(ours); ; {
			message := struct {
				Bundle    api.Bundle
				Exception **api.Exception
				Code      **int
			}{Exception: &exception, Code: &told}
			if lines.Decode(&message) != nil {
				return
			}
			if message.Bundle != nil {
				results = append(results, message.Bundle)
			}
		}
	}()
	reply := runNode(t, request, theirs, append([]string{"--require", stay}, node.Command(dir)[1:]...)...)
	_ = theirs.Close()
	<-done
	if told == nil || *told != reply.ExitCode {
		t.Errorf("the runner didn't report its exit code, %d", reply.ExitCode)
	}
	reply.Results, reply.Exception = results, exception
	return reply
}
