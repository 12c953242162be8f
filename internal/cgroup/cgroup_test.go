package cgroup

import (
	"bufio"
	"crypto/rand"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/rung/rung/internal/child"
)

// made returns a new group in this host's hierarchy, whichever version that is.
func made(t *testing.T) Group {
	g := Find().Child("rung-test-" + rand.Text())
	if !g.Has(Memory) || !g.Has(CPU) || !g.Has(PIDs) {
		if os.Getenv("CI") != "" {
			t.Fatalf("this process may make only the cgroups %v", g.Dirs)
		}
		t.Skipf("this process may make only the cgroups %v", g.Dirs)
	}
	if err := g.Make(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := g.Remove(); err != nil {
			t.Error(err)
		}
	})
	return g
}

func shell(g Group, script string, args ...string) *exec.Cmd {
	cmd := exec.Command("sh", append([]string{"-c", script, "sh"}, args...)...)
	g.Enclose(cmd)
	return cmd
}

func TestMemoryIsLimitedAndMeasured(t *testing.T) {
	g := made(t)
	for _, mb := range []int64{8, 64, 16} {
		if err := g.Set(Limits{MemoryBytes: mb << 20, CPUs: 1.5}); err != nil {
			t.Fatal(err)
		}
	}
	meter := g.Meter()
	defer meter.Close()
	idle := meter.CPUTime()
	if err := child.Run(shell(g, "exit 0")); err != nil || g.OOMKilled() {
		t.Fatalf("a small program: %v, killed %v", err, g.OOMKilled())
	}
	err := child.Run(shell(g, "exec dd if=/dev/zero of=/dev/null bs=64M count=1"))
	if err == nil || !g.OOMKilled() || g.CPUTime() <= 0 || g.Memory() > 17<<20 || g.PeakMemory() > 17<<20 {
		t.Errorf("a hog: %v, killed %v, CPU %v, memory %d, peak %d", err, g.OOMKilled(), g.CPUTime(), g.Memory(), g.PeakMemory())
	}
	if meter.CPUTime() <= idle || meter.PeakMemory() != g.PeakMemory() || g.Unreclaimable() > 17<<20 {
		t.Errorf("a meter reads %v and %d, and %d is held", meter.CPUTime(), meter.PeakMemory(), g.Unreclaimable())
	}
}

func TestProcessesAreLimited(t *testing.T) {
	g := made(t)
	if err := g.Set(Limits{PIDs: 1}); err != nil {
		t.Fatal(err)
	}
	if err := child.Run(shell(g, "true & wait")); err == nil || !strings.Contains(err.Error(), "fork") {
		t.Errorf("a second process: %v", err)
	}
}

func TestRemovalKillsAllBelow(t *testing.T) {
	parent := made(t)
	g := parent.Child("below")
	if err := g.Make(); err != nil {
		t.Fatal(err)
	}
	cmd := shell(g, `sleep 1000 & echo "$@"; wait`, "a  b", "--", "$HOME")
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = child.Start(cmd)
	}
	if err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(out).ReadString('\n')
	if pids := processes(g.Dirs[PIDs]); line != "a  b -- $HOME\n" || len(pids) != 2 || !slices.Contains(pids, cmd.Process.Pid) {
		t.Errorf("it said %q, and the group holds %v", line, pids)
	}
	if err := parent.Remove(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(parent.Dirs[Memory]); cmd.Wait() == nil || err == nil {
		t.Error("the process or the group is still there")
	}
	if err := child.Run(shell(g, "exit 0")); err == nil {
		t.Error("a command ran outside its group")
	}
}

func TestTheZeroGroupDoesNothing(t *testing.T) {
	g := Group{}.Child("x")
	for _, err := range []error{g.Make(), g.Set(Limits{1, 1, 1}), child.Run(shell(g, "exit 0")), g.Remove()} {
		if err != nil {
			t.Error(err)
		}
	}
	if g.Has(Memory) || g.Memory() != 0 || g.CPUTime() != 0 || g.OOMKilled() {
		t.Error("it claims to measure")
	}
}
