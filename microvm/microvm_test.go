package microvm_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/microvm"
	"github.com/rung/rung/microvm/microvmtest"
	"github.com/rung/rung/microvm/vmm"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/warmpool/linuxtier/linuxtiertest"
)

func TestRung(t *testing.T) {
	tier := microvmtest.New(t)
	status := tier.Status()
	t.Log("on", status.Backend)
	if emulated := strings.Contains(status.Backend, "emulated"); emulated != (status.StandIn == api.StandInEmulated) || !emulated && vmm.CheckKVM() != nil {
		t.Errorf("the status hides what the VMs run on: %+v", status)
	}
	t.Run("machine", func(t *testing.T) { confines(t, tier) })
	t.Run("linux", func(t *testing.T) { tiertest.Linux(t, tier) })
	t.Run("conforms", func(t *testing.T) { tiertest.Conform(t, tier) })
	t.Run("sessions", func(t *testing.T) { tiertest.Sessions(t, tier.(tiers.Keeper)) })
	t.Run("clones", func(t *testing.T) { clonesDiffer(t, tier) })
}

func confines(t *testing.T, tier tiers.Tier) {
	for _, c := range []tiertest.Case{
		{
			Name: "nothing of the machine is in reach",
			Request: api.RunRequest{Language: api.Bash, Code: `echo /dev/*; echo /sys/class/net/* /sys/fs/cgroup/*; cat /proc/self/cgroup
test -e /proc/1 || echo no agent; kill -0 1 2>/dev/null || echo no signals`},
			Want: tiertest.Want{Stdout: "/dev/fd /dev/full /dev/null /dev/ptmx /dev/pts /dev/random /dev/shm /dev/stderr /dev/stdin /dev/stdout /dev/tty /dev/urandom /dev/zero\n" +
				"/sys/class/net/lo /sys/fs/cgroup/*\n0::/\nno agent\nno signals\n"},
		},
		{
			Name: "it has loopback and terminals, but no vsock",
			Request: api.RunRequest{Code: `import os, socket
server = socket.create_server(('localhost', 0))
socket.create_connection(server.getsockname())
print(os.ttyname(os.openpty()[1]), socket.gethostname(), 'cloud' in os.uname().release)
try: socket.socket(socket.AF_VSOCK)
except OSError as e: print(e.errno)`},
			Want: tiertest.Want{Stdout: "/dev/pts/0 sandbox True\n1\n"},
		},
		{
			Name:    "the memory limit is exact, whatever the VM's size",
			Request: api.RunRequest{Code: "a = b'x' * (60 << 20)\nprint('held')\nb = b'y' * (45 << 20)", Limits: api.Limits{MemoryMB: 100}},
			Want:    tiertest.Want{Stdout: "held\n", Status: api.StatusMemoryLimit},
		},
		{
			Name:    "the VM has room for all of the default limit",
			Request: api.RunRequest{Code: "a = b'x' * (480 << 20)\nprint('held')\nb = b'y' * (45 << 20)"},
			Want:    tiertest.Want{Stdout: "held\n", Status: api.StatusMemoryLimit},
		},
	} {
		t.Run(c.Name, func(t *testing.T) { c.Check(t, tiertest.Run(t, tier, c.Request)) })
	}
	_, err := tiertest.Try(t.Context(), tier, api.RunRequest{Code: "1", Limits: api.Limits{MemoryMB: 16385}})
	if api.CodeOf(err) != api.CodeTierUnsuitable || !strings.Contains(err.Error(), "limits.memory_mb") {
		t.Errorf("a limit above the largest VM gave %v", err)
	}
}

// clonesDiffer holds twenty clones to fresh randomness and the host's time.
func clonesDiffer(t *testing.T, tier tiers.Tier) {
	seen := map[string]bool{}
	for _, request := range []api.RunRequest{
		{Code: "import numpy, os, random, time\nprint(time.time(), os.urandom(8).hex(), random.random(), numpy.random.random())"},
		{Language: api.JavaScript, Code: "console.log(Date.now() / 1000, Math.random())"},
	} {
		for range 20 {
			spec, program := tiertest.Prepare(request)
			sandbox, err := tier.Acquire(t.Context(), spec)
			if err != nil {
				t.Fatal(err)
			}
			sink, asked := tiers.NewCollector(1024), time.Now()
			outcome, err := sandbox.Exec(t.Context(), program, sink)
			sandbox.Release()
			if err != nil {
				t.Fatal(err)
			}
			values := strings.Fields(sink.Reply(outcome).Stdout)
			if len(values) < 2 {
				t.Fatalf("got %+v", sink.Reply(outcome))
			}
			seconds, _ := strconv.ParseFloat(values[0], 64)
			if read := time.UnixMilli(int64(seconds * 1000)); read.Before(asked.Add(-time.Second)) || read.After(time.Now().Add(time.Second)) {
				t.Errorf("a clone that ran from %s to %s read %s", asked, time.Now(), read)
			}
			for _, value := range values[1:] {
				if seen[value] {
					t.Errorf("two clones drew %s", value)
				}
				seen[value] = true
			}
		}
	}
}

// setUp returns options on which the rung has come up once, so that the cache has its kernel.
func setUp(t *testing.T) microvm.Options {
	o := microvmtest.Options(t)
	o.MemoryBudgetMB = -1
	if err := linuxtiertest.Ready(t, microvm.New(o)).Close(); err != nil {
		t.Fatal(err)
	}
	return o
}

func TestIdleClonesShareTheirMemory(t *testing.T) {
	figures, err := microvm.Measure(t.Context(), setUp(t), 1, 3)
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("%+v", figures)
	if len(figures.Boots) != 1 || len(figures.Restores) != 3 || figures.IdlePrivate == 0 || figures.IdlePrivate > figures.GuestRAM/5 {
		t.Errorf("got %+v", figures)
	}
}
