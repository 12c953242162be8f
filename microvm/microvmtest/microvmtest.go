// Package microvmtest gives tests the microVM rung, on real VMs.
package microvmtest

import (
	"cmp"
	"os"
	"testing"

	"github.com/rung/rung/microvm"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/warmpool/linuxtier/linuxtiertest"
)

// Options uses the shared cache, and QEMU, emulated if need be. RUNG_VMM,
// RUNG_FIRECRACKER and RUNG_JAILER choose otherwise.
func Options(t testing.TB) microvm.Options {
	t.Helper()
	return microvm.Options{
		Options: linuxtiertest.Options(t), VMM: cmp.Or(os.Getenv("RUNG_VMM"), microvm.QEMU), AllowEmulated: true,
		FirecrackerPath: os.Getenv("RUNG_FIRECRACKER"), JailerPath: os.Getenv("RUNG_JAILER"), BootTimeout: tiertest.Patience,
	}
}

// New returns an available rung that is closed when the test ends. It keeps
// no VMs ready, since refills would take CPU from the other tests.
func New(t testing.TB) tiers.Tier {
	t.Helper()
	o := Options(t)
	o.MemoryBudgetMB = -1
	return linuxtiertest.Ready(t, microvm.New(o))
}
