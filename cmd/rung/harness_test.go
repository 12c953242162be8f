package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/internal/child"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/wasm/wasmtest"
)

// binary is the real program, built once for these tests.
var binary string

// longestCommand ends a command that hangs.
var longestCommand = 4 * tiertest.Patience

func TestMain(m *testing.M) {
	// A machine without Go is given the program. It may be emulated, and slower than any other.
	if binary = os.Getenv("RUNG_TEST_SERVER"); binary != "" {
		longestCommand *= 6
		m.Run()
		return
	}
	dir, err := os.MkdirTemp("", "rung-cli-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary = filepath.Join(dir, "rung")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, ".").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %s", err, out))
	}
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// shell is a user's surroundings: a working directory, and settings for Wasm alone on a free port.
type shell struct {
	t         *testing.T
	dir, data string
	env       []string
	stdin     string
}

func newShell(t *testing.T) shell {
	s := shell{t: t, dir: t.TempDir(), data: filepath.Join(t.TempDir(), "it's data")}
	s.env = slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "RUNG_") })
	return s.with("RUNG_DATA_DIR="+s.data, "RUNG_CACHE_DIR="+must(cachedir.Default()), "RUNG_LISTEN=127.0.0.1:0", "RUNG_TIERS=wasm", wasmtest.Setting())
}

func (s shell) with(env ...string) shell {
	s.env = slices.Concat(s.env, env)
	return s
}

func (s shell) piping(stdin string) shell {
	s.stdin = stdin
	return s
}

// in is the same server, seen by a subtest from a fresh working directory.
func (s shell) in(t *testing.T) shell {
	s.t, s.dir = t, t.TempDir()
	return s
}

func (s shell) write(name, content string) {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		s.t.Fatal(err)
	}
}

// holds checks the content of files in the working directory; "" means absent.
func (s shell) holds(files map[string]string) {
	s.t.Helper()
	for name, want := range files {
		if got, _ := os.ReadFile(filepath.Join(s.dir, name)); string(got) != want {
			s.t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
}

func (s shell) command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), longestCommand)
	s.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stdin = s.dir, s.env, strings.NewReader(s.stdin)
	return cmd
}

type result struct {
	t              *testing.T
	stdout, stderr string
	code           int
}

func (s shell) exec(program string, args ...string) result {
	s.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := s.command(program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		s.t.Fatal(err)
	}
	return result{s.t, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (s shell) rung(args ...string) result { return s.exec(binary, args...) }

// patientRun is the arguments of `rung run`, with timeouts that a loaded machine won't reach.
func patientRun(args ...string) []string {
	return append([]string{"run", "--timeout", "10m", "--queue-timeout", "10m"}, args...)
}

func (s shell) run(args ...string) result { return s.rung(patientRun(args...)...) }

// exits checks the exit code, and that each part was said on one stream or the other.
func (r result) exits(code int, parts ...string) result {
	r.t.Helper()
	if r.code != code || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(r.stdout+r.stderr, part) }) {
		r.t.Fatalf("want exit code %d and %q, got %d\nstdout: %s\nstderr: %s", code, parts, r.code, r.stdout, r.stderr)
	}
	return r
}

func (r result) prints(stdout string) {
	r.t.Helper()
	if r.stdout != stdout {
		r.t.Errorf("stdout is %q, want %q\nstderr: %s", r.stdout, stdout, r.stderr)
	}
}

func decode[T any](r result) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), &value); err != nil {
		r.t.Fatalf("%v in %s\nstderr: %s", err, r.stdout, r.stderr)
	}
	return value
}

// process is a command that runs in the background, at most until its test ends.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr child.Tail
	done           chan struct{}
	// log is all of stderr.
	log transcript
}

// transcript keeps all that is written to it.
type transcript struct {
	mu   sync.Mutex
	kept []byte
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p...)
	return len(p), nil
}

func (t *transcript) bytes() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return bytes.Clone(t.kept)
}

func (s shell) start(args ...string) *process {
	s.t.Helper()
	p := &process{t: s.t, cmd: s.command(binary, args...), done: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, io.MultiWriter(&p.log, &p.stderr)
	if err := child.Start(p.cmd); err != nil {
		s.t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait()
		close(p.done)
	}()
	s.t.Cleanup(func() { p.stop(syscall.SIGKILL) })
	return p
}

func (p *process) stop(signal syscall.Signal) result {
	_ = p.cmd.Process.Signal(signal)
	return p.wait()
}

func (p *process) wait() result {
	<-p.done
	return result{p.t, p.stdout.String(), p.stderr.String(), p.cmd.ProcessState.ExitCode()}
}

// until polls a condition, and says whether it came true before the process ended.
func (p *process) until(condition func() bool) bool {
	for !condition() {
		select {
		case <-p.done:
			return false
		case <-time.After(50 * time.Millisecond):
		}
	}
	return true
}

// serve starts a server and waits for its curl line.
func (s shell) serve() *process {
	s.t.Helper()
	p := s.start("serve")
	if !p.until(func() bool { return p.curlLine() != "" }) {
		s.t.Fatalf("the server ended: %s", p.stderr.String())
	}
	return p
}

func (p *process) curlLine() string {
	_, line, found := strings.Cut(p.stdout.String(), "  curl ")
	if !found || !strings.HasSuffix(line, "}'") {
		return ""
	}
	return "curl " + line
}

func (s shell) url() string {
	return strings.TrimSpace(string(must(os.ReadFile(filepath.Join(s.data, "url")))))
}

func (s shell) busy() int {
	return decode[api.Capacity](s.rung("capacity", "--json")).Nodes[0].Tiers[api.Wasm].Busy
}
