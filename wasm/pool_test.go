package wasm

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/tiers/tiertest"
	"go.uber.org/goleak"
)

func start(t *testing.T, options Options) *Tier {
	t.Helper()
	if err := Setup(t.Context(), options, nil); err != nil {
		tiertest.Missing(t, err)
	}
	before := goleak.IgnoreCurrent()
	tier, err := New(t.Context(), options, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = tier.Close()
		if len(tier.pool.all) > 0 {
			t.Errorf("%d workers outlive the rung", len(tier.pool.all))
		}
		goleak.VerifyNone(t, before, goleak.IgnoreAnyFunction("github.com/rung/rung/internal/child.init.func1.1"))
	})
	return tier
}

func hold(t *testing.T, tier *Tier, tenant string) *sandbox {
	t.Helper()
	spec, _ := tiertest.Prepare(api.RunRequest{User: tenant})
	s, err := tier.Acquire(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	return s.(*sandbox)
}

func TestAWorkerServesOneTenantAndThePoolIsBounded(t *testing.T) {
	tier := start(t, Options{Slots: 1, MaxWorkers: 4})
	served := map[*process]string{}
	for i := range 12 {
		tenant := fmt.Sprint(i / 2 % 5)
		s := hold(t, tier, tenant)
		if was, used := served[s.worker]; used && was != tenant || !used && i%2 == 1 {
			t.Errorf("run %d, of tenant %s, got a worker used by %q", i, tenant, was)
		}
		served[s.worker] = tenant
		s.Release()
		if n := tier.Status().Warm; n > 4 {
			t.Errorf("there are %d workers", n)
		}
	}
	tier.pool.tend(time.Now())
	tier.pool.mu.Lock()
	defer tier.pool.mu.Unlock()
	if len(tier.pool.groups) != 0 {
		t.Errorf("%d tenants keep idle workers", len(tier.pool.groups))
	}
}

func TestAWorkerHoldsNothingOfTheHosts(t *testing.T) {
	t.Setenv("RUNG_ADMIN_KEY", "secret")
	s := hold(t, start(t, Options{}), "a")
	defer s.Release()
	proc := fmt.Sprint("/proc/", s.worker.cmd.Process.Pid)
	if env, err := os.ReadFile(proc + "/environ"); err != nil || len(env) > 0 {
		t.Errorf("its environment is %q, %v", env, err)
	}
	threads, _ := filepath.Glob(proc + "/task/*/status")
	for _, path := range append(threads, proc+"/status") {
		if status, _ := os.ReadFile(path); !strings.Contains(string(status), "Seccomp:\t2") {
			t.Errorf("%s has no filter", path)
		}
	}
	fds, _ := filepath.Glob(proc + "/fd/*")
	for _, fd := range fds[min(3, len(fds)):] {
		target, _ := os.Readlink(fd)
		if name := filepath.Base(target); name != "memory" && name != "pagemap" && !strings.HasPrefix(name, "anon_inode:") && !strings.HasPrefix(name, "cpu.") {
			t.Errorf("it holds %s", target)
		}
	}
}

func TestLongRunsDontHoldUpAShortOne(t *testing.T) {
	tier := start(t, Options{Slots: 6})
	for range 5 {
		defer hold(t, tier, "a").Release()
	}
	if got := tiertest.Run(t, tier, api.RunRequest{User: "a", Code: "print(1)"}); got.Stdout != "1\n" {
		t.Errorf("got %+v", got)
	}
	defer hold(t, tier, "a").Release()
	_, err := tiertest.Try(t.Context(), tier, api.RunRequest{User: "a", Limits: api.Limits{QueueTimeoutMS: 1}})
	if api.CodeOf(err) != api.CodeOverloaded {
		t.Errorf("with every slot taken: %v", err)
	}
	if got := tiertest.Run(t, tier, api.RunRequest{User: "b", Code: "print(1)"}); got.Stdout != "1\n" {
		t.Errorf("another tenant got %+v", got)
	}
}

func TestADeadWorkerIsReplacedUnseen(t *testing.T) {
	tier := start(t, Options{})
	s := hold(t, tier, "a")
	worker := s.worker
	s.Release()
	_ = worker.cmd.Process.Kill()
	if got := tiertest.Run(t, tier, api.RunRequest{User: "a", Code: "print(1)"}); got.Stdout != "1\n" {
		t.Errorf("got %+v", got)
	}
}

func TestAStoppedRunKeepsItsWorker(t *testing.T) {
	tier := start(t, Options{})
	for _, code := range []string{"while True: pass", "import time; time.sleep(999)", "10 ** 10 ** 8"} {
		s := hold(t, tier, "a")
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		_, program := tiertest.Prepare(api.RunRequest{Code: code})
		s.grace = tiertest.Patience
		outcome, err := s.Exec(ctx, program, nil)
		cancel()
		if err != nil || outcome.Status != api.StatusCancelled || !s.worker.alive() {
			t.Errorf("%s: got %+v, %v", code, outcome, err)
		}
		s.Release()
	}
}

func TestADamagedSnapshotIsFoundAndRebuilt(t *testing.T) {
	start(t, Options{})
	shared, _ := cachedir.Default()
	options := Options{CacheDir: t.TempDir()}
	if err := os.Mkdir(filepath.Join(options.CacheDir, "wasm"), 0o755); err != nil {
		t.Fatal(err)
	}
	// Borrowing the rest leaves only the snapshots to make.
	entries, _ := filepath.Glob(filepath.Join(shared, "wasm", "*-[cs]o[du]*[^k]"))
	for _, entry := range entries {
		if err := os.Symlink(entry, filepath.Join(options.CacheDir, "wasm", filepath.Base(entry))); err != nil {
			t.Fatal(err)
		}
	}
	if err := Setup(t.Context(), options, nil); err != nil {
		t.Fatal(err)
	}
	if _, err := Check(options); err != nil {
		t.Fatal(err)
	}
	files, _ := filepath.Glob(filepath.Join(options.CacheDir, "wasm", "python-*snapshot-*", "memory"))
	if len(files) != 1 || os.Chmod(files[0], 0o600) != nil || os.Truncate(files[0], 1<<20) != nil {
		t.Fatalf("found %v", files)
	}
	if _, err := Check(options); err == nil || !strings.Contains(err.Error(), "rung setup") {
		t.Errorf("Check says %v", err)
	}
	if got := tiertest.Run(t, start(t, options), api.RunRequest{Code: "print(1)"}); got.Stdout != "1\n" {
		t.Errorf("got %+v", got)
	}
}
