package gvisor_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gvisor"
	"github.com/rung/rung/gvisor/gvisortest"
	"github.com/rung/rung/gvisor/runsc"
	"github.com/rung/rung/internal/child"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/warmpool/linuxtier/linuxtiertest"
)

// rig is a rung whose log and processes a test can look at.
type rig struct {
	tiers.Tier
	gvisor.Options
	said *child.Tail
}

// lean returns options that keep no sandboxes ready.
func lean(t *testing.T) gvisor.Options {
	o := gvisortest.Options(t)
	o.MemoryBudgetMB = -1
	return o
}

// private gives the options a cache of their own for snapshots. The pinned runsc then serves as the operator's.
func private(t *testing.T, o gvisor.Options) gvisor.Options {
	if o.Runsc == "" {
		binary, err := runsc.Build(t.Context(), o.CacheDir, func(step string) { t.Log(step) })
		if err != nil {
			tiertest.Missing(t, err)
		}
		o.Runsc = binary.Path
	}
	o.CacheDir = t.TempDir()
	return o
}

func newRig(t *testing.T, o gvisor.Options) *rig {
	r := &rig{said: &child.Tail{}}
	o.Log = slog.New(slog.NewTextHandler(r.said, &slog.HandlerOptions{Level: slog.LevelWarn}))
	r.Options, r.Tier = o, linuxtiertest.Ready(t, gvisor.New(o))
	return r
}

// print returns the value of a Python expression in a fresh sandbox.
func (r *rig) print(t *testing.T, expression string) string {
	t.Helper()
	reply := tiertest.Run(t, r, api.RunRequest{Code: "print(" + expression + ")"})
	if reply.Status != api.StatusOK {
		t.Fatalf("%s: %+v", expression, reply)
	}
	return strings.TrimSpace(reply.Stdout)
}

// seed tells snapshots apart: the clones of one share a hash seed, and booted sandboxes don't.
func (r *rig) seed(t *testing.T) string { return r.print(t, "hash('seed')") }

func (r *rig) acquire(t *testing.T, request api.RunRequest) (tiers.Sandbox, *tiers.Program) {
	t.Helper()
	spec, program := tiertest.Prepare(request)
	sandbox, err := r.Acquire(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(sandbox.Release)
	return sandbox, program
}

// sites lists the folders of the servers, living or dead, that share a state folder.
func sites(stateDir string) []string {
	dirs, _ := filepath.Glob(filepath.Join(stateDir, "gvisor", "rung-*"))
	return dirs
}

// sentries counts one site's sandboxes, and kills them if asked to.
func sentries(site string, kill bool) (n int) {
	all, _ := os.ReadDir("/proc")
	for _, entry := range all {
		runsc.KillSentry(entry.Name(), func(id string) bool {
			ours := strings.HasPrefix(id, filepath.Base(site)+"-")
			if ours {
				n++
			}
			return ours && kill
		})
	}
	return n
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(tiertest.Patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never came to pass that %s", what)
		}
	}
}

// onOutput is a sink that reports each write to stdout.
type onOutput struct {
	tiers.Sink
	wrote func()
}

func (s onOutput) Stdout([]byte) error {
	s.wrote()
	return nil
}

// sleeper says that it has begun, and then never ends.
var sleeper = api.RunRequest{Code: "import os, time\nos.write(1, b'up')\ntime.sleep(1000)"}
