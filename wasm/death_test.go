package wasm

import (
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
)

// killer is a sink that kills a worker at its first output.
type killer struct {
	tiers.Sink
	worker *process
}

func (k killer) Stdout([]byte) error { return k.worker.cmd.Process.Kill() }

func TestAKilledWorkerIsNamedAsTheCauseOrIsNoLongerReady(t *testing.T) {
	tier := start(t, Options{})
	busy, idle := hold(t, tier, "a"), hold(t, tier, "b")
	defer busy.Release()
	_, program := tiertest.Prepare(api.RunRequest{Code: "import os, time\nos.write(1, b'up')\ntime.sleep(1000)"})
	_, err := busy.Exec(t.Context(), program, killer{tiers.NewCollector(100), busy.worker})
	if api.CodeOf(err) != api.CodeInternal || !strings.Contains(err.Error(), "sandbox died") {
		t.Errorf("its run gave %v", err)
	}

	worker := idle.worker
	idle.Release()
	_ = worker.cmd.Process.Kill()
	kept := func() bool {
		tier.pool.mu.Lock()
		defer tier.pool.mu.Unlock()
		return tier.pool.all[worker]
	}
	// Tending would retire it, if it were left for that long.
	for deadline := time.Now().Add(idleTimeout - time.Second); kept(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a dead worker still counts as ready")
		}
	}
}
