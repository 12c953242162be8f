// Package gvisortest gives tests the gVisor rung, on real runsc.
package gvisortest

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/rung/rung/gvisor"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/warmpool/linuxtier/linuxtiertest"
)

// Options uses the shared cache, and the runsc that RUNG_RUNSC names, if any.
func Options(t testing.TB) gvisor.Options {
	t.Helper()
	return gvisor.Options{Options: linuxtiertest.Options(t), Runsc: os.Getenv("RUNG_RUNSC")}
}

// New returns an available rung that is closed when the test ends. It keeps
// no sandboxes ready, since refills would take CPU from the other tests.
func New(t testing.TB) tiers.Tier {
	t.Helper()
	o := Options(t)
	o.MemoryBudgetMB = -1
	tier := linuxtiertest.Ready(t, gvisor.New(o))
	// Tests run memory hogs, which would take the whole host's.
	if unenforced := tier.Status().Unenforced; slices.Contains(unenforced, "memory_mb") {
		tiertest.Missing(t, fmt.Errorf("without root or a delegated cgroup, gVisor can't enforce %v", unenforced))
	}
	return tier
}
