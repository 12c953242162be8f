package microvm_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/child"
	"github.com/rung/rung/microvm"
	"github.com/rung/rung/microvm/microvmtest"
	"github.com/rung/rung/microvm/vmm"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/warmpool/linuxtier"
	"github.com/rung/rung/warmpool/linuxtier/linuxtiertest"
)

// onOutput is a sink that reports each write to stdout.
type onOutput struct {
	*tiers.Collector
	wrote func()
}

func (s onOutput) Stdout(p []byte) error {
	defer s.wrote()
	return s.Collector.Stdout(p)
}

func TestFaultyVMMs(t *testing.T) {
	var log child.Tail
	o := microvmtest.Options(t)
	o.MemoryBudgetMB, o.Log = -1, slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	tier := linuxtiertest.Ready(t, microvm.New(o))

	// interrupt signals the VMM once its program is running.
	interrupt := func(t *testing.T, ctx context.Context, signal syscall.Signal, then func()) (*tiers.Outcome, error) {
		eventually(t, "earlier VMs end", func() bool { return len(vmms(os.Getpid())) == 0 })
		spec, program := tiertest.Prepare(api.RunRequest{Code: "import os, time\nos.write(1, b'up')\ntime.sleep(1000)"})
		sandbox, err := tier.Acquire(ctx, spec)
		if err != nil {
			t.Fatal(err)
		}
		defer sandbox.Release()
		pid := onlyVMM(t, os.Getpid())
		checkConfined(t, pid)
		return sandbox.Exec(ctx, program, onOutput{tiers.NewCollector(1024), func() {
			_ = syscall.Kill(pid, signal)
			then()
		}})
	}
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "crashed": syscall.SIGABRT} {
		t.Run(name, func(t *testing.T) {
			_, _ = log.Write(bytes.Repeat([]byte(" "), 4096))
			_, err := interrupt(t, t.Context(), signal, func() {})
			if api.CodeOf(err) != api.CodeInternal || !strings.Contains(err.Error(), "died") {
				t.Errorf("got %v", err)
			}
			if said := log.String(); !strings.Contains(said, "the VMM") || !strings.Contains(said, "the guest's console") {
				t.Errorf("the log doesn't say how the VMM ended: %s", said)
			}
		})
	}
	t.Run("hung", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if outcome, err := interrupt(t, ctx, syscall.SIGSTOP, cancel); err != nil || outcome.Status != api.StatusCancelled {
			t.Errorf("got %+v, %v", outcome, err)
		}
	})

	tiertest.Case{Want: tiertest.Want{Stdout: "2\n"}}.Check(t, tiertest.Run(t, tier, api.RunRequest{Code: "print(1+1)"}))
	if err := tier.Close(); err != nil {
		t.Error(err)
	}
	if left, sites := vmms(os.Getpid()), sitesIn(o); len(left)+len(sites) > 0 {
		t.Errorf("processes %v and folders %v outlived the rung", left, sites)
	}
}

const stateVariable = "RUNG_TEST_VICTIM_STATE"

// beVictim is the server that is killed. It holds a VM until then.
func beVictim(t *testing.T, stateDir string) {
	o := microvmtest.Options(t)
	o.StateDir, o.MemoryBudgetMB = stateDir, -1
	spec, _ := tiertest.Prepare(api.RunRequest{})
	if _, err := linuxtiertest.Ready(t, microvm.New(o)).Acquire(t.Context(), spec); err != nil {
		t.Fatal(err)
	}
	fmt.Println("holding")
	time.Sleep(time.Hour)
}

func TestNothingOutlivesAKilledServer(t *testing.T) {
	if dir := os.Getenv(stateVariable); dir != "" {
		beVictim(t, dir)
	}
	o := microvmtest.Options(t)
	o.MemoryBudgetMB = -1
	victim := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), stateVariable+"="+o.StateDir, "TMPDIR="+t.TempDir(), "RUNG_TEST_AGENT="+o.AgentPath)
	out, err := victim.StdoutPipe()
	if err == nil {
		err = child.Start(victim)
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = victim.Process.Kill(), victim.Wait() }()
	var said string
	for lines := bufio.NewScanner(out); !strings.HasSuffix(said, "holding\n"); said += lines.Text() + "\n" {
		if lines.Scan() {
			continue
		}
		if strings.Contains(said, "--- SKIP") {
			t.Skip(said)
		}
		t.Fatalf("the server ended: %s", said)
	}
	pid := onlyVMM(t, victim.Process.Pid)
	sites := sitesIn(o)
	if len(sites) != 1 {
		t.Fatalf("the server has the folders %v", sites)
	}
	groups := cgroupsOf(t, sites[0])
	_, _ = victim.Process.Kill(), victim.Wait()
	eventually(t, "the VM dies with its server", func() bool { return !running(pid) })

	linuxtiertest.Ready(t, microvm.New(o))
	for _, path := range append(groups, sites...) {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("%s outlived a restart", path)
		}
	}
}

func sitesIn(o microvm.Options) []string {
	sites, _ := filepath.Glob(filepath.Join(o.StateDir, string(api.MicroVM), "rung-*"))
	return sites
}

func TestAVMThatNeverAnswersIsEndedAndTheRungIsLacking(t *testing.T) {
	o := setUp(t)
	o.BootTimeout = time.Millisecond
	if status := microvm.Check(t.Context(), o); status.Available || !status.Lacking || !strings.Contains(status.Reason, "no answer within 1ms") ||
		!strings.Contains(status.Reason, "the guest's console") {
		t.Errorf("got %+v", status)
	}
	eventually(t, "the VMs end", func() bool { return len(vmms(os.Getpid())) == 0 })
}

func TestNoVMMMeansLackingAndNothingIsFetched(t *testing.T) {
	o := microvmtest.Options(t)
	o.CacheDir, o.VMM, o.AllowEmulated, o.FirecrackerPath = t.TempDir(), microvm.Auto, false, "/missing/firecracker"
	if vmm.CheckKVM() == nil {
		t.Setenv("PATH", "")
	}
	tier := microvm.New(o)
	defer tier.Close()
	if err := tier.Wait(t.Context()); !linuxtier.IsLack(err) {
		t.Fatalf("got %v", err)
	}
	status := tier.Status()
	if status.Available || !status.Lacking || !strings.Contains(status.Reason, "install Firecracker") || !strings.Contains(status.Reason, "QEMU") {
		t.Errorf("got %+v", status)
	}
	if fetched, _ := os.ReadDir(o.CacheDir); len(fetched) > 0 {
		t.Errorf("the cache has %v", fetched)
	}

	o.VMM = "xen"
	if err := microvm.Setup(t.Context(), o, nil); err == nil || linuxtier.IsLack(err) || !strings.Contains(err.Error(), "RUNG_VMM") {
		t.Errorf("an unknown VMM gave %v", err)
	}
}
